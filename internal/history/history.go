// Package history keeps the list of the runs that changed a cluster. Every server has a copy, and the copies are merged.
package history

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

const (
	formatVersion = 1
	// mostBytes bounds a merged history: about 500 runs on a small cluster.
	mostBytes = 256 << 10
	// mostNames and longestCommand keep one run from pushing out all the others.
	mostNames, longestCommand = 500, 2000
)

type Outcome string

const (
	Succeeded   Outcome = "succeeded"
	Failed      Outcome = "failed"
	Interrupted Outcome = "interrupted"
	// Unfinished is stored until a run ends. Running is never stored: it is an unfinished run that holds the lease.
	Unfinished Outcome = "unfinished"
	Running    Outcome = "running"
)

// Run is one changing run. It is the stored form and the JSON form. It has no field for a variable's value or an error's text.
type Run struct {
	Format int    `json:"format"`
	ID     string `json:"id"`
	// Revision counts the run's writes. The highest one stands.
	Revision int    `json:"revision"`
	User     string `json:"user"`
	Machine  string `json:"machine"`
	// PipelineUser is the account that set off a pipeline's job.
	PipelineUser string `json:"pipeline_user,omitempty"`
	// Started and Ended are by the servers' clocks.
	Started time.Time `json:"started"`
	Ended   time.Time `json:"ended,omitzero"`
	Command string    `json:"command"`
	// Flags names all that were given, without their values.
	Flags  []string `json:"flags,omitempty"`
	Drover string   `json:"drover"`
	// Git is nil for an inventory that is in no repository.
	Git       *Git   `json:"git"`
	ClusterID string `json:"cluster_id"`
	Version   string `json:"version,omitempty"`
	// Hosts and Addons are those that it began to change or, until it has ended, planned to.
	Hosts  []string `json:"hosts"`
	Addons []string `json:"addons,omitempty"`
	Gates  []string `json:"gates"`
	// Routine says that the run left the cluster as it was, as a snapshot does.
	Routine     bool     `json:"routine,omitempty"`
	Outcome     Outcome  `json:"outcome"`
	FailedTasks []string `json:"failed_tasks,omitempty"`
}

func (r Run) Who() string {
	if r.PipelineUser != "" {
		return fmt.Sprintf("%s (%s@%s)", r.PipelineUser, r.User, r.Machine)
	}
	return r.User + "@" + r.Machine
}

// Line is the run as it is stored.
func (r Run) Line() []byte {
	r.Format = formatVersion
	if len(r.Command) > longestCommand {
		r.Command = strings.ToValidUTF8(r.Command[:longestCommand], "") + "..."
	}
	for _, names := range []*[]string{&r.Hosts, &r.Addons, &r.Gates, &r.FailedTasks} {
		if *names = append([]string{}, *names...); len(*names) > mostNames {
			*names = append((*names)[:mostNames], fmt.Sprintf("(%d more)", len(*names)-mostNames))
		}
	}
	line, _ := json.Marshal(r) // the type holds nothing that JSON cannot
	return append(line, '\n')
}

// entry keeps a run's own line, so that the fields of a later drover outlast a merge.
type entry struct {
	Run
	line []byte
}

// Log is a merged history, the oldest run first.
type Log struct{ entries []entry }

// Merge joins copies, and keeps the newest runs that fit. It passes over a damaged line, as a full disk leaves one.
func Merge(copies ...[]byte) Log {
	latest := map[string]entry{}
	for _, content := range copies {
		for line := range bytes.Lines(content) {
			e := entry{line: slices.Concat(bytes.TrimSpace(line), []byte("\n"))}
			if json.Unmarshal(line, &e.Run) == nil && e.Format == formatVersion && e.Revision > latest[e.ID].Revision {
				latest[e.ID] = e
			}
		}
	}
	all := slices.SortedFunc(maps.Values(latest), func(a, b entry) int {
		return cmp.Or(a.Started.Compare(b.Started), cmp.Compare(a.ID, b.ID))
	})
	size := 0
	for i, e := range slices.Backward(all) {
		if size += len(e.line); size > mostBytes {
			return Log{all[i+1:]}
		}
	}
	return Log{all}
}

func (l Log) Bytes() (content []byte) {
	for _, e := range l.entries {
		content = append(content, e.line...)
	}
	return content
}

// Outdates reports whether a copy lacks any of the log, or has grown too far beyond it.
func (l Log) Outdates(content []byte) bool {
	lines := map[string]bool{}
	for line := range bytes.Lines(content) {
		lines[string(line)] = true
	}
	return len(content) > mostBytes*3/2 || slices.ContainsFunc(l.entries, func(e entry) bool { return !lines[string(e.line)] })
}

// Runs lists the runs, the oldest first. live has the IDs of those that hold the lease.
func (l Log) Runs(live ...string) []Run {
	runs := make([]Run, len(l.entries))
	for i, e := range l.entries {
		if runs[i] = e.Run; e.Outcome == Unfinished && slices.Contains(live, e.ID) {
			runs[i].Outcome = Running
		}
	}
	return runs
}
