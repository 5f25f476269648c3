// Package bench measures bin/drover in the lab, each time beside what it is held against. make bench runs it.
package bench

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
	"text/tabwriter"
)

var (
	rolePath      = flag.String("role", "", "a checkout of lablabs/ansible-role-rke2")
	installerPath = flag.String("installer", "", "RKE2's install.sh, which that role runs")
)

// table holds the figures, which a benchmark's single line has no room for.
var table []string

func TestMain(m *testing.M) {
	code := m.Run()
	if len(table) > 0 {
		w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
		fmt.Fprintf(w, "\nMEASURE\tFIGURE\tTARGET\t\n%s\n", strings.Join(table, "\n"))
		_ = w.Flush()
	}
	os.Exit(code)
}

// note adds a figure that has no target.
func note(measure, format string, args ...any) {
	table = append(table, measure+"\t"+fmt.Sprintf(format, args...)+"\t\t")
}

// hold adds a figure with its target. A miss fails nothing: on a busy machine it says little.
func hold(measure, target string, met bool, format string, args ...any) {
	verdict := "met"
	if !met {
		verdict = "MISSED"
	}
	table = append(table, strings.Join([]string{measure, fmt.Sprintf(format, args...), target, verdict}, "\t"))
}
