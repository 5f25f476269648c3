package ui

import (
	"fmt"
	"slices"
	"strings"
)

// Executions are in the inventory's order. It is also the JSON form.
type Executions struct {
	Hosts []Execution `json:"hosts"`
}

// Execution is a command's outcome on one host. It has an Error in place of an ExitCode if that is not known.
type Execution struct {
	Host     string `json:"host"`
	ExitCode *int   `json:"exit_code"`
	Output   string `json:"output"`
	Error    string `json:"error,omitempty"`
}

func (e Executions) OK() bool {
	return !slices.ContainsFunc(e.Hosts, func(one Execution) bool { return one.ExitCode == nil || *one.ExitCode != 0 })
}

// text shows like outcomes once, in the order of their first hosts.
func (e Executions) text(style styles) string {
	type outcome struct{ end, output string }
	var order []outcome
	hosts := map[outcome][]string{}
	for _, one := range e.Hosts {
		key := outcome{one.Error, one.Output}
		if one.ExitCode != nil {
			key.end = fmt.Sprint("exit ", *one.ExitCode)
		}
		if hosts[key] == nil {
			order = append(order, key)
		}
		hosts[key] = append(hosts[key], one.Host)
	}
	var out strings.Builder
	for _, key := range order {
		paint := map[bool]func(...string) string{true: style.good.Render, false: style.bad.Render}[key.end == "exit 0"]
		fmt.Fprintf(&out, "%s %s\n", style.strong.Render(Printable(strings.Join(hosts[key], ", "))+":"), paint(Printable(key.end)))
		for line := range strings.Lines(key.output) {
			out.WriteString("  " + Printable(strings.TrimRight(line, "\r\n")) + "\n")
		}
	}
	return out.String()
}
