package tasks

import (
	"maps"
	"slices"
)

// inGroup puts the last task, which has that ID, into a group.
func (p *Plan) inGroup(group, id string) string {
	p.Tasks[len(p.Tasks)-1].Group = group
	return id
}

// ends returns the IDs of the tasks that no other needs.
func (p *Plan) ends() []string {
	ends := map[string]bool{}
	for _, task := range p.Tasks {
		ends[task.ID()] = true
		for _, need := range task.Needs {
			delete(ends, need)
		}
	}
	return slices.Collect(maps.Keys(ends))
}

// behind makes all that add plans wait for needs, and returns the IDs of the tasks in which that ends.
func (p *Plan) behind(needs []string, add func()) []string {
	from := len(p.Tasks)
	add()
	added := slices.Clone(p.Tasks[from:])
	p.Tasks = p.Tasks[:from]
	ends := slices.Clone(needs)
	for _, task := range added {
		if len(task.Needs) == 0 {
			task.Needs = slices.Clone(needs)
		}
		ends = append(slices.DeleteFunc(ends, func(id string) bool { return slices.Contains(task.Needs, id) }), task.ID())
		task.Needs = slices.DeleteFunc(task.Needs, func(id string) bool { return id == "" })
		p.add(task)
	}
	return ends
}

// afterStaging puts the tasks that add plans between the downloads and everything else. add is given the downloads' IDs,
// and returns that of its last task.
func (p *Plan) afterStaging(add func(downloads ...string) string) {
	staging := map[string]bool{}
	for _, task := range slices.Backward(p.Tasks) {
		if task.Kind.stages() || staging[task.ID()] {
			for _, id := range append([]string{task.ID()}, task.Needs...) {
				staging[id] = true
			}
		}
	}
	all := p.Tasks
	p.Tasks = nil
	var downloads []string
	for _, task := range all {
		if staging[task.ID()] {
			downloads = append(downloads, p.add(task))
		}
	}
	last := add(downloads...)
	for _, task := range all {
		switch {
		case staging[task.ID()]:
		case slices.ContainsFunc(task.Needs, func(id string) bool { return !staging[id] }):
			p.add(task)
		default:
			p.add(task, last)
		}
	}
}

// lastOn returns the ID of a host's last task, or nothing.
func (p *Plan) lastOn(host string) string {
	for _, task := range slices.Backward(p.Tasks) {
		if task.Host == host {
			return task.ID()
		}
	}
	return ""
}

// chain strings tasks together, of which any may turn out not to be planned.
type chain struct {
	// needs is what the next task must follow. last is empty until a task has been planned.
	needs []string
	last  string
}

func (c *chain) then(id string) {
	if id != "" {
		c.last, c.needs = id, []string{id}
	}
}
