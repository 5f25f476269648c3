package savedplan

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/drover-rke2/drover/cmd/drover/internal/ui"
	"github.com/drover-rke2/drover/internal/addon"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/secret"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/internal/words"
	"github.com/drover-rke2/drover/tasks/plan"
)

// Subject is a plan with all that it rests on.
type Subject struct {
	Drover        string
	Scope         Scope
	InventoryDirs []string
	Cluster       *spec.Cluster
	State         *observe.State
	Plan          *plan.Plan
	// Shown is Plan, masked.
	Shown ui.Plan
	// MadeUpToken is the token that this run would give a new cluster, where each run makes up another.
	MadeUpToken string
	// Host returns the way to a host that was reached.
	Host func(name string) Host
}

func New(ctx context.Context, s Subject) (*File, error) {
	servers := s.Cluster.Servers()
	i := slices.IndexFunc(servers, func(n *spec.Node) bool { return s.State.Hosts[n.Host].Reached() })
	if i < 0 {
		return nil, errors.New("a plan cannot be saved while no server answers")
	}
	f := &File{
		header: header{formatName, formatVersion}, Drover: s.Drover, Created: time.Now().UTC().Truncate(time.Second),
		Scope: s.Scope, Plan: s.Shown, Key: keyNote{Server: servers[i].Host, Salt: rand.Text()},
	}
	k, err := deriveKey(ctx, s.Host(f.Key.Server), servers[i], f.Key.Salt)
	if err != nil {
		return nil, err
	}
	if f.Digests, err = s.digests(k); err != nil {
		return nil, err
	}
	f.Key.Check = k.check()
	f.Seal, err = f.seal(k)
	return f, err
}

func (f File) seal(k key) (string, error) {
	f.Seal = ""
	content, err := json.Marshal(f)
	if err != nil {
		return "", err
	}
	// Text that is not UTF-8 is spelled otherwise once it has been read back.
	var readBack any
	if err := json.Unmarshal(content, &readBack); err != nil {
		return "", err
	}
	content, err = json.Marshal(readBack)
	return k.digest(content), err
}

// Differences says, a sentence each, how a new plan differs from the saved one.
func (f *File) Differences(ctx context.Context, now Subject) ([]string, error) {
	var found []string
	differs := func(what, was, is string) {
		if was != is {
			found = append(found, fmt.Sprintf("%s was %s and is %s", what, was, is))
		}
	}
	differs("the release", f.Plan.Version, now.Shown.Version)
	differs("the cluster's ID", f.Plan.ClusterID, now.Shown.ClusterID)
	server := now.Cluster.Node(f.Key.Server)
	switch {
	case f.Plan.ClusterID != now.Shown.ClusterID:
		return found, nil
	case server == nil:
		return append(found, "in the inventory, host "+f.Key.Server+" is gone"), nil
	case !now.State.Hosts[server.Host].Reached():
		return append(found, server.Host+" answered then, and does not now"), nil
	}
	k, err := deriveKey(ctx, now.Host(server.Host), server, f.Key.Salt)
	if err != nil {
		return nil, err
	}
	if k.check() != f.Key.Check {
		return append(found, server.Host+" is another machine, or has other keys"), nil
	}
	if seal, err := f.seal(k); err != nil || seal != f.Seal {
		return append(found, "the file was edited after it was written"), err
	}
	digests, err := now.digests(k)
	if err != nil {
		return nil, err
	}
	differs("what is left out", heldHosts(f.Plan), heldHosts(now.Shown))
	inventory := "in the inventory"
	if f.Version != formatVersion || f.Drover != now.Drover {
		digests.Tasks = f.acrossVersions(now)
		inventory += " or in what this drover makes of it (the plan is from drover " + f.Drover + ")"
	}
	return slices.Concat(found,
		compare(inventory, f.Digests.Inventory, digests.Inventory, nil),
		compare("in the cluster", f.Digests.Cluster, digests.Cluster, nil),
		compare("in the plan", f.Digests.Tasks, digests.Tasks, func(id string) string {
			return taskDetail(taskOf(f.Plan, id), taskOf(now.Shown, id))
		}),
	), nil
}

// acrossVersions stands in for the digests of the tasks when another drover made the plan. That one words and orders its tasks
// in its own way, and may lack some of this one's safeguards. A task counts as the same if it makes the changes that were
// shown; the other digests vouch for the values that were not.
func (f *File) acrossVersions(now Subject) map[string]string {
	digests := map[string]string{}
	for i, task := range now.Shown.Tasks {
		switch saved, known := f.Digests.Tasks[task.ID]; {
		case known && sameChanges(taskOf(f.Plan, task.ID), task):
			digests[task.ID] = saved
		case known || !now.Plan.Tasks[i].Kind.Guards():
			digests[task.ID] = "another"
		}
	}
	return digests
}

func sameChanges(was, is ui.PlannedTask) bool {
	// Which values are hidden is each drover's own choice.
	sameDiff := func(a, b string) bool {
		return slices.EqualFunc(strings.Split(a, "\n"), strings.Split(b, "\n"), func(a, b string) bool {
			return a == b || strings.Contains(a+b, secret.Hidden)
		})
	}
	return slices.EqualFunc(was.Files, is.Files, func(a, b ui.FileDiff) bool {
		return a.Path == b.Path && a.Action == b.Action && a.Mode == b.Mode && sameDiff(a.Diff, b.Diff)
	}) && slices.EqualFunc(was.Objects, is.Objects, func(a, b addon.Change) bool {
		return a.Ref == b.Ref && a.Action == b.Action && sameDiff(a.Diff, b.Diff)
	})
}

func heldHosts(plan ui.Plan) string {
	return cmp.Or(strings.Join(pick.Map(plan.Held, func(hold ui.Hold) string { return hold.Host }), ", "), "no host")
}

// compare gives one sentence to all the parts that differ in the same way. detail may be nil.
func compare(where string, was, is map[string]string, detail func(part string) string) []string {
	byVerdict := map[string][]string{}
	all := maps.Clone(is)
	maps.Copy(all, was)
	for _, part := range slices.Sorted(maps.Keys(all)) {
		verdict := "changed"
		switch {
		case was[part] == is[part]:
			continue
		case was[part] == "":
			verdict = "new"
		case is[part] == "":
			verdict = "gone"
		case detail != nil:
			verdict += detail(part)
		}
		byVerdict[verdict] = append(byVerdict[verdict], part)
	}
	var sentences []string
	for _, verdict := range slices.Sorted(maps.Keys(byVerdict)) {
		sentences = append(sentences, fmt.Sprintf("%s, %s: %s", where, verdict, words.List(byVerdict[verdict])))
	}
	return sentences
}

func taskOf(plan ui.Plan, id string) ui.PlannedTask {
	return plan.Tasks[slices.IndexFunc(plan.Tasks, func(task ui.PlannedTask) bool { return task.ID == id })]
}

// taskDetail names the files whose diffs differ.
func taskDetail(was, is ui.PlannedTask) string {
	var paths []string
	for _, file := range slices.Concat(was.Files, is.Files) {
		if slices.Contains(was.Files, file) != slices.Contains(is.Files, file) && !slices.Contains(paths, file.Path) {
			paths = append(paths, file.Path)
		}
	}
	switch {
	case len(paths) > 0:
		return " in " + words.List(paths)
	case len(is.Files) > 0 && was.Title == is.Title && slices.Equal(was.Reasons, is.Reasons) && slices.Equal(was.Needs, is.Needs):
		return " in a value that is not shown"
	}
	return ""
}
