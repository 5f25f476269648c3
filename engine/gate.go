package engine

import (
	"fmt"
	"slices"
	"strings"
)

// Gate guards a destructive task.
type Gate struct {
	// Phrase names the action and its target, such as remove:agent2.
	Phrase string
	// Loss says what will be lost.
	Loss string
}

// GateError reports the gates that stayed shut. No task has run.
type GateError struct {
	Shut []Gate
	// Wrong holds the phrases that were given but open no gate.
	Wrong []string
}

func (e *GateError) Error() string {
	var lines []string
	for _, phrase := range e.Wrong {
		lines = append(lines, fmt.Sprintf("%q is not the phrase for this run", phrase))
	}
	for _, gate := range e.Shut {
		lines = append(lines, fmt.Sprintf("%s is not confirmed: %s", gate.Phrase, gate.Loss))
	}
	return strings.Join(lines, "\n")
}

// Gates lists the graph's gates, one per phrase, with the losses of all its tasks.
func (g *Graph) Gates() []Gate {
	var gates []Gate
	seen := map[Gate]bool{}
	for _, task := range g.tasks {
		for _, gate := range task.Gates {
			if seen[gate] {
				continue
			}
			seen[gate] = true
			if i := slices.IndexFunc(gates, func(other Gate) bool { return other.Phrase == gate.Phrase }); i >= 0 {
				gates[i].Loss += "\n" + gate.Loss
			} else {
				gates = append(gates, gate)
			}
		}
	}
	return gates
}

// openGates asks for a missing phrase only when none that was given is wrong:
// a wrong phrase suggests a command meant for another target.
func openGates(gates []Gate, given []string, ask func(Gate) (string, error)) error {
	refusal := &GateError{Wrong: slices.DeleteFunc(slices.Clone(given), func(phrase string) bool {
		return slices.ContainsFunc(gates, func(gate Gate) bool { return gate.Phrase == phrase })
	})}
	for _, gate := range gates {
		if slices.Contains(given, gate.Phrase) {
			continue
		}
		if ask != nil && len(refusal.Wrong) == 0 && len(refusal.Shut) == 0 {
			typed, err := ask(gate)
			if err != nil {
				return err
			}
			if typed == gate.Phrase {
				continue
			}
			if typed != "" {
				refusal.Wrong = append(refusal.Wrong, typed)
			}
		}
		refusal.Shut = append(refusal.Shut, gate)
	}
	if len(refusal.Shut) > 0 {
		return refusal
	}
	return nil
}
