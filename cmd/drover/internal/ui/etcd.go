package ui

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/words"
)

type EtcdStatus cluster.EtcdStatus

func (status EtcdStatus) text(style styles) string {
	rows, problems := []string{"HOST\tMEMBER\tROLE\tVERSION\tSIZE\tIN USE\tQUOTA\tALARMS"}, ""
	for _, m := range status.Members {
		role, sizes := "follower", fmt.Sprintf("%d MiB\t%d MiB\t%d MiB", m.Size>>20, m.InUse>>20, m.Quota>>20)
		switch {
		case m.Size == 0:
			role, sizes = "-", "-\t-\t-"
		case m.Leader:
			role = "leader"
		case m.Learner:
			role = "learner"
		}
		cell := func(text string) string { return cmp.Or(Printable(text), "-") }
		rows = append(rows,
			strings.Join([]string{cell(m.Host), cell(m.Name), role, cell(m.Version), sizes, cell(strings.Join(m.Alarms, ","))}, "\t"))
		if m.Problem != "" {
			problems += fmt.Sprintln(style.bad.Render("problem:"), indent(Printable(cmp.Or(m.Host, m.Name)+": "+m.Problem), "  "))
		}
	}
	return words.Table(rows) + problems
}
