package ui

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/words"
)

type Health cluster.HealthReport

// text has a row for each host, then etcd's quorum and the problems.
func (health Health) text(style styles) string {
	var out strings.Builder
	rows := []string{"HOST\tROLE\tUNIT\tETCD\tAPI\tNODE\tVERSION"}
	for _, host := range health.Hosts {
		cells := []string{host.Host, host.Role, host.Unit, host.Etcd, host.API, host.Node, host.Version}
		rows = append(rows, strings.Join(pick.Map(cells, func(cell string) string { return cmp.Or(Printable(cell), "-") }), "\t"))
	}
	fmt.Fprintln(&out, words.Table(rows))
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
	return out.String()
}
