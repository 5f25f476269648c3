package ui

import (
	"fmt"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/addon"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/words"
	"github.com/drover-rke2/drover/tasks/plan"
)

// entry is one thing that a plan says, once for all the hosts that it concerns. Text and Markdown spell the same entries.
type entry struct {
	text   string
	diff   []string
	causes []string
	parts  []entry
}

// nameHosts fits on a line, however many there are.
func nameHosts(hosts []string) string {
	if len(hosts) > 5 {
		return fmt.Sprintf("%s and %d more", strings.Join(hosts[:3], ", "), len(hosts)-3)
	}
	return words.List(hosts)
}

func hostsOf[T any](items []T, hostOf func(T) string) []string {
	hosts := pick.Map(groupBy(items, hostOf), func(same []T) string { return hostOf(same[0]) })
	return pick.Where(hosts, func(host string) bool { return host != "" })
}

func taskHost(task PlannedTask) string { return task.Host }

// joining holds the hosts that are not in the cluster yet. A new cluster has the empty name among them.
func (p Plan) joining() map[string]bool {
	hosts := map[string]bool{}
	for _, task := range p.Tasks {
		if kind := plan.Kind(task.Kind); kind == plan.KindJoin || kind == plan.KindBootstrap {
			hosts[task.Host], hosts[""] = true, hosts[""] || kind == plan.KindBootstrap
		}
	}
	return hosts
}

// disturbances has an entry for each way in which running nodes are interrupted.
func (p Plan) disturbances() []entry {
	tasks := pick.Where(p.Tasks, func(task PlannedTask) bool { return plan.Kind(task.Kind).Disturbs() })
	return pick.Map(groupBy(tasks, func(task PlannedTask) string { return task.Kind }), func(same []PlannedTask) entry {
		hosts := hostsOf(same, taskHost)
		e := entry{text: fmt.Sprintf("%s %s: %s", same[0].Kind, words.Count(len(hosts), "host"), nameHosts(hosts))}
		var reasons []change
		var causes []Cause
		for _, task := range same {
			causes = append(causes, task.Causes...)
			reasons = append(reasons, reasonsOf(task, func(reason string) bool {
				return !slices.ContainsFunc(task.Causes, func(c Cause) bool { return isAbout(reason, c.Subject) })
			})...)
		}
		e.parts, e.causes = mergeChanges(reasons, len(hosts)), spellCauses(causes, false)
		for i, of := range groupBy(causes, func(c Cause) string { return c.Variable }) {
			concerned := hostsOf(pick.Where(same, func(task PlannedTask) bool {
				return slices.ContainsFunc(task.Causes, func(c Cause) bool { return c.Variable == of[0].Variable })
			}), taskHost)
			if len(concerned) < len(hosts) {
				e.causes[i] += "  (on " + nameHosts(concerned) + ")"
			}
		}
		return e
	})
}

// losses has an entry for each phrase.
func (p Plan) losses() []Gate {
	return pick.Map(groupBy(p.Gates, func(g Gate) string { return g.Phrase }), func(same []Gate) Gate {
		return Gate{same[0].Phrase, strings.Join(pick.Map(same, func(g Gate) string { return g.Loss }), "\n")}
	})
}

func (p Plan) leftOut() []string {
	return pick.Map(groupBy(p.Held, func(h Hold) string { return h.Reason }), func(same []Hold) string {
		return nameHosts(hostsOf(same, func(h Hold) string { return h.Host })) + ": " + same[0].Reason
	})
}

// assurance is for a plan without gates. A drain evicts pods, so a plan with one promises nothing.
func (p Plan) assurance() string {
	switch {
	case len(p.Tasks) == 0 || len(p.Gates) > 0:
	case len(p.disturbances()) == 0:
		return "Nothing is destructive, and no node restarts."
	case !slices.ContainsFunc(p.Tasks, func(task PlannedTask) bool { return plan.Kind(task.Kind) == plan.KindDrain }):
		return "Nothing is destructive."
	}
	return ""
}

// steps has an entry for the tasks of each title. The waits are left out, unless they are all there is.
func (p Plan) steps(withObjects bool) []entry {
	tasks := pick.Where(p.Tasks, func(task PlannedTask) bool {
		kind := plan.Kind(task.Kind)
		return !p.Changes || !kind.OnlyWaits() || kind == plan.KindPause
	})
	joining := p.joining()
	return pick.Map(inHostsOrder(tasks), func(same []PlannedTask) entry { return stepOf(same, joining, withObjects) })
}

// inHostsOrder groups tasks by title. A title that only later hosts have goes ahead of what those hosts do next.
func inHostsOrder(tasks []PlannedTask) [][]PlannedTask {
	var titles []string
	for i, task := range tasks {
		if slices.Contains(titles, task.Title) {
			continue
		}
		at, done := len(titles), -1
		for j, other := range tasks {
			if other.Host != task.Host || task.Host == "" {
				continue
			}
			if place := slices.Index(titles, other.Title); j < i {
				done = max(done, place)
			} else if place > done {
				at = min(at, place)
			}
		}
		titles = slices.Insert(titles, at, task.Title)
	}
	groups := groupBy(tasks, func(task PlannedTask) string { return task.Title })
	slices.SortFunc(groups, func(a, b []PlannedTask) int {
		return slices.Index(titles, a[0].Title) - slices.Index(titles, b[0].Title)
	})
	return groups
}

// stepOf gives only the causes of what every new node gets, and the details of all else.
func stepOf(tasks []PlannedTask, joining map[string]bool, withObjects bool) entry {
	hosts := hostsOf(tasks, taskHost)
	e := entry{text: tasks[0].Title}
	if len(hosts) > 0 {
		e.text += ": " + nameHosts(hosts)
	}
	var changes []change
	var causes []Cause
	for _, task := range tasks {
		kind := plan.Kind(task.Kind)
		if kind.Disturbs() {
			continue // its reasons head the plan
		}
		causes = append(causes, task.causesOf("")...)
		routine := joining[task.Host] && kind != plan.KindBootstrap && task.Addon == "" && !kind.OnlyWaits()
		for _, file := range task.Files {
			if routine && file.Action == "create" {
				causes = append(causes, task.causesOf(file.Path)...)
			} else {
				changes = append(changes, changeOf(task.Host, file.head(), file.Diff, task.causesOf(file.Path)))
			}
		}
		for _, reason := range reasonsOf(task, func(reason string) bool { return !task.fileSays(reason) }) {
			if routine {
				causes = append(causes, reason.causes...)
			} else {
				changes = append(changes, reason)
			}
		}
		if withObjects {
			changes = append(changes, objectChanges(task.Objects)...)
		}
	}
	e.parts, e.causes = mergeChanges(changes, len(hosts)), spellCauses(causes, false)
	return e
}

// objectChanges gives the new objects one line.
func objectChanges(objects []addon.Change) (changes []change) {
	var created []string
	for _, object := range objects {
		switch {
		case object.Action == addon.Create && object.Note == "":
			created = append(created, object.String())
		case object.Action == addon.Create || object.Action == addon.Delete:
			changes = append(changes, change{head: objectHead(object)})
		default:
			changes = append(changes, changeOf("", objectHead(object), object.Diff, nil))
		}
	}
	if created != nil {
		changes = append(changes, change{head: string(addon.Create) + " " + words.List(created)})
	}
	return changes
}
