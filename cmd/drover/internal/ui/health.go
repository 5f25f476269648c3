package ui

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/words"
)

// Health is the report of health as a result.
type Health cluster.HealthReport

// WriteText prints a row for each host, then etcd's quorum and the problems.
func (health Health) WriteText(w io.Writer) error {
	style := stylesFor(w)
	var out strings.Builder
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "HOST\tROLE\tUNIT\tETCD\tAPI\tNODE\tVERSION")
	for _, host := range health.Hosts {
		cells := each([]string{host.Host, host.Role, host.Unit, host.Etcd, host.API, host.Node, host.Version}, func(cell string) string {
			return cmp.Or(Printable(cell), "-")
		})
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	if err := table.Flush(); err != nil {
		return err
	}
	out.WriteString("\n")
	if etcd := health.Etcd; etcd != nil {
		fmt.Fprintf(&out, "etcd: %d of %s healthy; quorum needs %d\n", etcd.Healthy, words.Count(etcd.Voters, "voter"), etcd.Needed)
	}
	for _, note := range health.Notes {
		fmt.Fprintln(&out, style.warning.Render("note:"), indent(Printable(note), "  "))
	}
	for _, problem := range health.Problems {
		fmt.Fprintln(&out, style.bad.Render("problem:"), indent(Printable(problem), "  "))
	}
	if health.Healthy {
		fmt.Fprintln(&out, style.good.Render("Cluster "+health.ClusterID+" is healthy."))
	} else {
		fmt.Fprintln(&out, style.bad.Render("Not healthy: "+words.Count(len(health.Problems), "problem")+"."))
	}
	_, err := io.WriteString(w, out.String())
	return err
}
