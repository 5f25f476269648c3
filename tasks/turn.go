package tasks

import "slices"

// step plans some tasks of a node's turn, in that group and after needs. It returns the ID of the last, or nothing.
type step func(group string, needs ...string) string

// after returns what the next task must follow. The step may be nil.
func (s step) after(group string, needs ...string) []string {
	if s != nil {
		if id := s(group, needs...); id != "" {
			return []string{id}
		}
	}
	return slices.Clone(needs)
}

// turnSteps are what an operation adds to the turn of a node that moves. The whole turn is:
// opening, the check of the other servers, configure, install, beforeMove, the move, closing.
type turnSteps struct {
	// opening is left out for a server that is down, which does not wait for a turn.
	opening, beforeMove, closing step
	// installs keeps the install for the turn, since the release is new to the node.
	installs bool
	// begun says that an earlier run stopped in the middle of this turn, so it goes first.
	begun bool
	// together says that the server cannot come up without others that restart too, so it waits for no turn.
	together bool
	// whileStopped is shell text to run between the unit's stop and its start.
	whileStopped string
}

// stages reports whether a task of this kind only fetches what a later one needs.
func (k Kind) stages() bool { return k == KindDownload || k == KindPull }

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
