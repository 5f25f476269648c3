// Package markdown keeps users' text as text in Markdown.
package markdown

import "strings"

// The HTML comment after @ keeps GitHub from notifying whoever has that name.
var escaper = strings.NewReplacer(
	`\`, `\\`, "`", "\\`", "*", `\*`, "_", `\_`, "[", `\[`, "]", `\]`, "|", `\|`, "~", `\~`, "#", `\#`, "$", `\$`,
	"<", "&lt;", ">", "&gt;", "&", "&amp;", "@", "@<!-- -->", "\r", "", "\n", "<br>",
)

// Text escapes text for one line, a table's cell included.
func Text(text string) string { return escaper.Replace(text) }

// Code makes text a code span on one line, outside a table.
func Code(text string) string {
	text = strings.NewReplacer("\r", "", "\n", " ").Replace(text)
	marks := backticks(text, 1)
	if len(marks) > 1 {
		text = " " + text + " "
	}
	return marks + text + marks
}

// Block makes text a fenced block. It returns nothing for no text.
func Block(language, text string) string {
	if text == "" {
		return ""
	}
	fence := backticks(text, 3)
	return fence + language + "\n" + strings.TrimSuffix(text, "\n") + "\n" + fence + "\n"
}

// backticks returns the shortest run, of at least that length, that text does not hold.
func backticks(text string, least int) string {
	run := strings.Repeat("`", least)
	for strings.Contains(text, run) {
		run += "`"
	}
	return run
}
