package soak

import (
	"fmt"
	"io"
	"text/tabwriter"
)

// count is one row of the tally.
type count struct {
	// trials are those in which a fault was injected; in the missed ones drover had ended before it.
	faults, trials, missed, failures, refusals, writes int
}

func (c *count) add(other count) {
	c.faults += other.faults
	c.trials += other.trials
	c.missed += other.missed
	c.failures += other.failures
	c.refusals += other.refusals
	c.writes += other.writes
}

// pairing is an operation and a fault, by name.
type pairing struct{ operation, fault string }

type tally struct {
	counts map[pairing]count
	// killedAt holds, by operation, the boundaries at which drover was killed.
	killedAt map[string]map[boundary]bool
	// repeats holds the command that repeats each failed trial.
	repeats []string
}

func (y *tally) record(p pairing, t *trial, writes int, passed bool) {
	one := count{faults: len(t.struck), trials: 1, refusals: t.refusals, writes: writes}
	if !passed {
		one.failures = 1
	} else if one.faults == 0 {
		one = count{missed: 1}
	}
	one.add(y.counts[p])
	y.counts[p] = one
	if y.killedAt[p.operation] == nil {
		y.killedAt[p.operation] = map[boundary]bool{}
	}
	for _, b := range t.hit {
		y.killedAt[p.operation][b] = true
	}
}

func (y *tally) print(out io.Writer, references map[string]reference) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	row := func(operation, fault string, c count) {
		fmt.Fprintf(table, "%s\t%s\t%d\t%d\t%d\t%d\t%d\t%d\n", operation, fault, c.faults, c.trials, c.failures, c.missed, c.refusals, c.writes)
	}
	fmt.Fprintln(table, "\nOPERATION\tFAULT\tINJECTED\tTRIALS\tFAILED\tMISSED\tREFUSED RERUNS\tWRITES")
	var total count
	for _, o := range operations {
		for _, f := range faults {
			if c, ok := y.counts[pairing{o.name, f.name}]; ok {
				row(o.name, f.name, c)
				total.add(c)
			}
		}
	}
	row("all", "all", total)
	fmt.Fprintln(table, "\nOPERATION\tBOUNDARIES\tKILLED AT\tAND AT BOUNDARIES OF RERUNS ALONE")
	for _, o := range operations {
		if len(y.killedAt[o.name]) == 0 {
			continue
		}
		all, hit := 0, 0
		for b := range references[o.name].timeline {
			if isTaskEdge(b) {
				all++
			}
			if y.killedAt[o.name][b] {
				hit++
			}
		}
		fmt.Fprintf(table, "%s\t%d\t%d\t%d\n", o.name, all, hit, len(y.killedAt[o.name])-hit)
	}
	table.Flush()
	for _, repeat := range y.repeats {
		fmt.Fprintln(out, "failed; to repeat it:", repeat)
	}
}
