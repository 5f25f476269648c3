package ui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/drover-rke2/drover/engine"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/words"
)

const (
	widestName = 28
	barWidth   = 16
)

var spinner = []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")

// view is the screen that a frame is drawn for.
type view struct {
	styles
	clean         func(string) string
	now           time.Time
	width, height int
}

// frame gives each host a line while they fit, and otherwise one line to all hosts that do the same.
func (b *board) frame(v view, title string) []string {
	rows := pick.Map(b.hosts, b.rowOf)
	room := max(v.height-1, 2)
	if len(rows) > room {
		rows = mergeAlike(rows)
	}
	hidden := 0
	if len(rows) > room {
		slices.SortStableFunc(rows, func(a, b row) int { return cmp.Compare(a.activity, b.activity) })
		for _, r := range rows[room-1:] {
			hidden += len(r.hosts)
		}
		rows = rows[:room-1]
	}

	head := fmt.Sprintf("%s  %d/%d tasks  %s", v.strong.Render(v.clean(title)), b.ended, len(b.tasks), v.now.Sub(b.began).Round(time.Second))
	if b.failed > 0 {
		head += "  " + v.bad.Render(fmt.Sprintf("%d failed", b.failed))
	}
	lines := []string{head}
	nameWidth := 0
	for _, r := range rows {
		nameWidth = max(nameWidth, ansi.StringWidth(r.name()))
	}
	for _, r := range rows {
		lines = append(lines, v.line(r, nameWidth))
	}
	if hidden > 0 {
		lines = append(lines, v.faint.Render("  and "+words.Count(hidden, "more host")))
	}
	return lines
}

// mergeAlike keeps, of each merged row, the host that has been at it longest: the one most likely to be stuck.
func mergeAlike(rows []row) []row {
	type likeness struct {
		activity
		text string
	}
	var merged []row
	index := map[likeness]int{}
	for _, r := range rows {
		i, seen := index[likeness{r.activity, r.text}]
		if !seen || r.hosts[0] == "" {
			index[likeness{r.activity, r.text}] = len(merged)
			merged = append(merged, r)
			continue
		}
		into := &merged[i]
		into.hosts = append(into.hosts, r.hosts[0])
		into.progress.Done += r.progress.Done
		into.progress.Total += r.progress.Total
		if r.since.Before(into.since) {
			last := len(into.hosts) - 1
			into.hosts[0], into.hosts[last] = into.hosts[last], into.hosts[0]
			into.since, into.progress.Message = r.since, r.progress.Message
		}
	}
	return merged
}

func (r row) name() string {
	name := ansi.Truncate(Printable(cmp.Or(r.hosts[0], "cluster")), widestName, "…")
	if len(r.hosts) > 1 {
		name += fmt.Sprintf(" +%d", len(r.hosts)-1)
	}
	return name
}

func (v view) line(r row, nameWidth int) string {
	name := r.name()
	name += strings.Repeat(" ", nameWidth-ansi.StringWidth(name))
	text := v.clean(r.text)
	switch r.activity {
	case failed:
		return v.bad.Render("✗") + " " + name + "  " + v.bad.Render(text)
	case finished:
		return v.good.Render("✓") + " " + name + "  " + v.faint.Render(text)
	case waiting, abandoned:
		return v.faint.Render("·") + " " + name + "  " + v.faint.Render(text)
	}
	mark := string(spinner[v.now.UnixMilli()/frameInterval.Milliseconds()%int64(len(spinner))])
	detail := strings.TrimSpace(v.now.Sub(r.since).Round(time.Second).String() + "  " + v.clean(describeProgress(r.progress)))
	return v.busy.Render(mark) + " " + name + "  " + text + v.bar(r.progress) + "  " + v.faint.Render(detail)
}

func (v view) bar(progress engine.Progress) string {
	if progress.Total <= 0 {
		return ""
	}
	width := min(barWidth, v.width/8)
	full := min(width, int(int64(width)*progress.Done/progress.Total))
	return "  " + v.busy.Render(strings.Repeat("█", full)) + v.faint.Render(strings.Repeat("░", width-full))
}
