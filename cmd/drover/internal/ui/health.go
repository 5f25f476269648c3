package ui

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/doctor"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/words"
)

type Health cluster.HealthReport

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

const mostSymptoms = 6

type Diagnosis struct{ doctor.Report }

func (d Diagnosis) text(style styles) string {
	var out strings.Builder
	rows := func(label string, lines ...string) {
		for _, line := range lines {
			fmt.Fprintf(&out, "   %s %s\n", style.faint.Render(fmt.Sprintf("%-9s", label)), indent(Printable(line), strings.Repeat(" ", 13)))
			label = ""
		}
	}
	for i, f := range d.Findings {
		fmt.Fprintf(&out, "%d. %s %s\n", i+1, style.strong.Render(Printable(f.Subject)), style.bad.Render("["+string(f.Code)+"]"))
		rows("cause:", f.Cause)
		rows("evidence:", f.Evidence...)
		rows("explains:", words.Cap(f.Explains, mostSymptoms)...)
		rows("remedy:", f.Remedy)
		if f.Next.Host == "" {
			rows("next:", f.Next.Line)
		} else {
			rows("next:", "as root on "+f.Next.Host+":", f.Next.Line)
		}
		out.WriteString("\n")
	}
	for _, note := range d.Notes {
		fmt.Fprintln(&out, style.warning.Render("note:"), indent(Printable(note), "  "))
	}
	switch len(d.Findings) {
	case 0:
		fmt.Fprintln(&out, style.good.Render("No findings in cluster "+d.ClusterID+"."))
	case 1:
		fmt.Fprintln(&out, style.bad.Render("1 finding."))
	default:
		fmt.Fprintln(&out, style.bad.Render(words.Count(len(d.Findings), "finding")+". Causes come first, so begin at the top."))
	}
	return out.String()
}
