// Package engine runs a graph of tasks in parallel.
//
// A task starts as soon as the tasks it needs have succeeded and the limits allow. A failure skips only
// the tasks that depend on it. The engine knows nothing of what the tasks do.
package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Task is one unit of work.
type Task struct {
	// ID is unique within a graph.
	ID string
	// Host is the machine that the task occupies, or empty.
	Host string
	// Title says in a few words what the task does.
	Title string
	// Needs lists the IDs of the tasks that must succeed first.
	Needs []string
	// Group names an entry of Options.Groups, or is empty.
	Group string
	// Gates make the task destructive: the graph does not start without their phrases.
	Gates []Gate
	// Interruptible says that the task is safe to end anywhere, so Options.Stop cancels its context.
	Interruptible bool
	// Run does the work. It may call report from any goroutine until it returns.
	Run func(ctx context.Context, report func(Progress)) error
}

// Graph is a validated set of tasks: IDs are unique, every need exists, and there is no cycle.
type Graph struct {
	tasks      []Task
	needs      [][]int
	dependants [][]int
}

// NewGraph validates tasks. Among those that could start, earlier ones go first.
func NewGraph(tasks []Task) (*Graph, error) {
	g := &Graph{tasks: slices.Clone(tasks), needs: make([][]int, len(tasks)), dependants: make([][]int, len(tasks))}
	var problems []error
	index := make(map[string]int, len(tasks))
	for i, task := range tasks {
		if _, taken := index[task.ID]; taken {
			problems = append(problems, fmt.Errorf("two tasks have the ID %q", task.ID))
		}
		if task.ID == "" {
			problems = append(problems, fmt.Errorf("task %d has no ID", i))
		}
		if task.Run == nil {
			problems = append(problems, fmt.Errorf("task %q has nothing to run", task.ID))
		}
		index[task.ID] = i
	}
	for i, task := range tasks {
		for _, id := range task.Needs {
			need, found := index[id]
			if !found {
				problems = append(problems, fmt.Errorf("task %q needs %q, which does not exist", task.ID, id))
				continue
			}
			g.needs[i] = append(g.needs[i], need)
			g.dependants[need] = append(g.dependants[need], i)
		}
	}
	if cycle := g.findCycle(); cycle != nil {
		problems = append(problems, fmt.Errorf("tasks need each other in a cycle: %s", strings.Join(cycle, " -> ")))
	}
	if len(problems) > 0 {
		return nil, errors.Join(problems...)
	}
	return g, nil
}

// Tasks returns the tasks in the order they were given.
func (g *Graph) Tasks() []Task { return slices.Clone(g.tasks) }

// findCycle returns the IDs along one cycle, the first repeated at the end, or nil.
func (g *Graph) findCycle() []string {
	const (
		unseen = iota
		onPath
		cleared
	)
	marks := make([]int, len(g.tasks))
	var path []string
	var visit func(int) []string
	visit = func(i int) []string {
		id := g.tasks[i].ID
		switch marks[i] {
		case cleared:
			return nil
		case onPath:
			return append(path[slices.Index(path, id):], id)
		}
		marks[i] = onPath
		path = append(path, id)
		for _, need := range g.needs[i] {
			if cycle := visit(need); cycle != nil {
				return cycle
			}
		}
		path = path[:len(path)-1]
		marks[i] = cleared
		return nil
	}
	for i := range g.tasks {
		if cycle := visit(i); cycle != nil {
			return cycle
		}
	}
	return nil
}
