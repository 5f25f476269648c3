package plan

import (
	"fmt"
	"maps"
	"slices"

	"github.com/drover-rke2/drover/engine"
	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/cluster/identity"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/rke2"
)

// New begins a plan for a cluster.
func New(clusterID string, version rke2.Version) *Plan {
	return &Plan{ClusterID: clusterID, Version: version, Groups: map[string]engine.Group{}, places: map[string]int{}}
}

// Build takes an operation's steps in order. The first that refuses ends it, with all of that step's causes.
func (p *Plan) Build(steps ...func()) (*Plan, error) {
	for _, step := range steps {
		if step(); len(p.refusals) == 1 {
			return nil, p.refusals[0]
		} else if len(p.refusals) > 1 {
			return nil, cluster.Refusal(p.refusals...)
		}
	}
	return p, nil
}

// Refuse passes over nil.
func (p *Plan) Refuse(causes ...error) {
	p.refusals = append(p.refusals, pick.Where(causes, func(err error) bool { return err != nil })...)
}

func (p *Plan) Refusef(format string, args ...any) { p.Refuse(fmt.Errorf(format, args...)) }

// Add appends a task and returns its ID. An empty need stands for a task that was not planned.
func (p *Plan) Add(task Task, needs ...string) string {
	task.Needs = pick.Where(needs, func(id string) bool { return id != "" && p.places[id] >= p.fenced })
	if len(task.Needs) == 0 {
		task.Needs = slices.Clone(p.floor)
	}
	slices.Sort(task.Needs)
	task.Needs = slices.Compact(task.Needs)
	for _, taken := p.places[task.ID()]; taken; _, taken = p.places[task.ID()] {
		task.repeat++
	}
	p.places[task.ID()], p.Tasks = len(p.Tasks), append(p.Tasks, task)
	return task.ID()
}

// Barrier makes every later task wait for all that are planned so far.
func (p *Plan) Barrier() {
	if len(p.Tasks) == p.fenced {
		return
	}
	ends := map[string]bool{}
	for _, task := range p.Tasks[p.fenced:] {
		ends[task.ID()] = true
		for _, need := range task.Needs {
			delete(ends, need)
		}
	}
	p.floor, p.fenced = slices.Collect(maps.Keys(ends)), len(p.Tasks)
}

// AddBarrier adds a task, and a barrier after it.
func (p *Plan) AddBarrier(task Task, needs ...string) {
	p.Add(task, needs...)
	p.Barrier()
}

// LastOn returns the ID of a host's last task, or nothing.
func (p *Plan) LastOn(host string) string {
	for _, task := range slices.Backward(p.Tasks) {
		if task.Host == host {
			return task.ID()
		}
	}
	return ""
}

// Chain adds one host's tasks to a plan, each after the one before.
type Chain struct {
	plan        *Plan
	host, group string
	// needs is what the next task must follow. Last is empty until a task has been added.
	needs []string
	Last  string
}

// ChainOn begins a chain after needs. group may be empty.
func (p *Plan) ChainOn(host, group string, needs ...string) *Chain {
	return &Chain{plan: p, host: host, group: group, needs: slices.Clone(needs)}
}

// Then adds the next task.
func (c *Chain) Then(task Task) string {
	task.Host, task.Group = c.host, c.group
	return c.ThenOnCluster(task)
}

// ThenOnCluster is Then for a task that concerns no one host.
func (c *Chain) ThenOnCluster(task Task) string {
	c.Last = c.plan.Add(task, c.needs...)
	c.needs = []string{c.Last}
	return c.Last
}

// Ahead adds a task that need not wait for the chain. The chain's next task waits for it.
func (c *Chain) Ahead(task Task, needs ...string) string {
	task.Host = c.host
	id := c.plan.Add(task, needs...)
	c.needs = append(slices.DeleteFunc(c.needs, func(need string) bool { return slices.Contains(needs, need) }), id)
	return id
}

const WeakenVerb = "weaken"

// Weakening makes a gate of each protection that is lost. A cluster that does not exist yet has none.
func Weakening(s *cluster.View, losses ...string) (gates []engine.Gate) {
	for _, loss := range losses {
		if id := s.ID(); id != identity.Blank {
			gates = append(gates, engine.Gate{Phrase: WeakenVerb + ":" + id, Loss: loss})
		}
	}
	return gates
}
