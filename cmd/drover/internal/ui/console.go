// Package ui shows plans, runs and reports to the operator. It masks secrets in all that it prints.
package ui

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/charmbracelet/lipgloss"
	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"

	"github.com/drover-rke2/drover/internal/secret"
)

// Console is standard error: lines that stay and, on a terminal, a block below them that is redrawn.
type Console struct {
	// Timeline is told of each status.
	Timeline Timeline

	out    io.Writer
	masker *secret.Masker
	styles styles
	// size is nil unless out is a terminal that can redraw.
	size func() (width, height int)

	mu    sync.Mutex
	block []string
	// holds counts the prompts that are open, and held has the lines that wait for them to end.
	holds int
	held  string
}

func NewConsole(out io.Writer, masker *secret.Masker) *Console {
	c := &Console{out: out, masker: masker, styles: stylesFor(out)}
	if file, ok := out.(*os.File); ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" {
		c.size = func() (int, int) {
			width, height, err := term.GetSize(int(file.Fd()))
			if err != nil || width == 0 || height == 0 {
				return 80, 24
			}
			return width, height
		}
	}
	return c
}

// Printf prints lines that stay.
func (c *Console) Printf(format string, args ...any) { c.print(c.clean(fmt.Sprintf(format, args...))) }

// Warn prints a warning, with its further lines indented.
func (c *Console) Warn(message string) {
	c.print(c.styles.warning.Render("warning:") + " " + indent(c.clean(message), "  "))
}

// Status says what drover is busy with, until it is called again. It shows only on a terminal.
func (c *Console) Status(text string) {
	c.Timeline.begin(text, time.Now())
	if text == "" {
		c.show(nil)
		return
	}
	c.show([]string{c.styles.faint.Render(c.clean(text))})
}

// Hold keeps the console still for a prompt in the middle of a run, until release is called.
func (c *Console) Hold() (release func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.redraw("", nil)
	c.holds++
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.holds--
		c.redraw("", nil)
	}
}

func (c *Console) print(text string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.redraw(text+"\n", c.block)
}

func (c *Console) show(block []string) {
	if c.size == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.redraw("", block)
}

// redraw is one write, so the block does not flicker. No line of it may wrap, or the way back up would be too short.
func (c *Console) redraw(above string, block []string) {
	if c.held += above; c.holds > 0 {
		return
	}
	above, c.held = c.held, ""
	var frame strings.Builder
	if len(c.block) > 0 {
		frame.WriteString("\r" + ansi.CursorUp(len(c.block)) + ansi.EraseScreenBelow)
	}
	frame.WriteString(above)
	for _, line := range block {
		width, _ := c.size()
		frame.WriteString(ansi.Truncate(line, width-1, "…") + "\n")
	}
	c.block = block
	if frame.Len() > 0 {
		fmt.Fprint(c.out, frame.String())
	}
}

func (c *Console) clean(text string) string { return Printable(c.masker.Mask(text)) }

// Printable takes out the control characters by which a host's output could steer the terminal.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}, text)
}

// indent indents all lines but the first.
func indent(text, by string) string {
	return strings.ReplaceAll(strings.TrimSpace(text), "\n", "\n"+by)
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}

type styles struct {
	strong, faint, good, bad, warning, busy lipgloss.Style
}

// stylesFor gives plain text unless out is a terminal with colours and NO_COLOR is unset.
func stylesFor(out io.Writer) styles {
	plain := lipgloss.NewRenderer(out).NewStyle().TabWidth(lipgloss.NoTabConversion)
	colour := func(number string) lipgloss.Style { return plain.Foreground(lipgloss.Color(number)) }
	return styles{
		strong: plain.Bold(true), faint: plain.Faint(true), good: colour("2"), bad: colour("1"), warning: colour("3"), busy: colour("6"),
	}
}
