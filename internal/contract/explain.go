package contract

import (
	"fmt"
	"path"
	"strings"

	"github.com/drover-rke2/drover/internal/contract/table"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/internal/words"
)

// Answer says what drover does with one of Kubespray's variables, tags, playbooks or roles.
type Answer struct {
	Name string `json:"name"`
	// Kind is variable, tag, playbook or role.
	Kind    string      `json:"kind"`
	Class   table.Class `json:"class"`
	Effect  string      `json:"effect"`
	Instead string      `json:"instead,omitempty"`

	// The rest of a variable's answer.
	Handling   table.Handling `json:"handling,omitempty"`
	Topic      string         `json:"topic,omitempty"`
	Type       table.Type     `json:"type,omitempty"`
	Scope      table.Scope    `json:"scope,omitempty"`
	Choices    []string       `json:"choices,omitempty"`
	ActiveWhen string         `json:"active_when,omitempty"`
	Default    any            `json:"default,omitempty"`
	// Unset says whose default counts, for a variable that goes straight to a setting.
	Unset string `json:"unset,omitempty"`
	// Protects names what the cluster loses with the variable, which then needs the phrase weaken:ID.
	Protects string `json:"protects,omitempty"`
	// Until is the last Kubespray release that had a retired variable.
	Until string `json:"until,omitempty"`

	// Steps are what a tag selects, and Command is the drover command for a playbook.
	Steps   []string `json:"steps,omitempty"`
	Command string   `json:"command,omitempty"`
}

// Explain answers for a name in each of its kinds: etcd is a tag and a role. Its error suggests another name.
func Explain(name string) ([]Answer, error) {
	var answers []Answer
	if variable := table.Lookup(name); variable != nil {
		answers = append(answers, variableAnswer(variable))
	}
	if tag := table.LookupTag(name); tag != nil {
		answers = append(answers, tagAnswer(name, *tag))
	}
	if playbook := table.LookupPlaybook(name); playbook != nil && (answers == nil || path.Ext(name) != "") {
		answers = append(answers, playbookAnswer(*playbook))
	}
	if role := table.LookupRole(name); role != nil {
		answers = append(answers, roleAnswer(name, *role))
	}
	if answers == nil {
		names := pick.Map(ExplainAll(), func(answer Answer) string { return answer.Name })
		return nil, fmt.Errorf("%q is no variable, tag, playbook or role of Kubespray's or drover's\n%s", name,
			Suggest(name, names, "In an inventory it would be a variable of your own. 'drover explain --all' lists every name."))
	}
	return answers, nil
}

func ExplainAll() []Answer {
	answers := pick.Map(table.Variables(), variableAnswer)
	for _, name := range tagNames() {
		answers = append(answers, tagAnswer(name, *table.LookupTag(name)))
	}
	answers = append(answers, pick.Map(table.Playbooks, playbookAnswer)...)
	for _, role := range table.Roles {
		for _, name := range role.Names {
			answers = append(answers, roleAnswer(name, role))
		}
	}
	return answers
}

func variableAnswer(v *table.Variable) Answer {
	answer := Answer{
		Name: v.Name, Kind: "variable", Class: v.Class, Effect: v.Description(), Instead: v.Instead,
		Handling: v.Handling, Topic: v.Topic, Choices: v.Choices, ActiveWhen: v.Condition(), Default: v.Default, Until: v.Until,
	}
	if v.Handling == table.Translate {
		answer.Type, answer.Scope, answer.Protects = v.Type, v.Scope, v.Protects()
	}
	switch {
	case len(v.Targets) == 0:
	case v.Always:
		answer.Unset = "Kubespray's default is written."
	case !strings.Contains(v.Effect, "Unset"):
		answer.Unset = "Nothing is written, so the default of RKE2 or its chart counts."
	}
	return answer
}

func tagAnswer(name string, tag table.Tag) Answer {
	answer := Answer{Name: name, Kind: "tag", Class: tag.Class, Effect: tag.Effect}
	if tag.Class != table.Unsupported {
		answer.Steps = pick.Map(tag.Steps, func(step spec.Step) string { return string(step) })
	}
	if tag.Part {
		answer.Instead = "It cannot be skipped alone. " + skipWhole(&tag)
	}
	return answer
}

func playbookAnswer(p table.Playbook) Answer {
	return Answer{Name: p.Name, Kind: "playbook", Class: p.Class, Effect: p.Effect, Command: p.Command}
}

func roleAnswer(name string, role table.Role) Answer {
	return Answer{Name: name, Kind: "role", Class: role.Class, Effect: role.Effect}
}

// nearestVariable returns the known variable that a name seems to be a misspelling of, or nothing.
func nearestVariable(name string) string {
	if variable := table.Lookup(strings.ToLower(name)); variable != nil && variable.Handling == table.Translate {
		return variable.Name
	}
	var names []string
	for _, variable := range table.Variables() {
		if (variable.Handling != table.Ignore || variable.Class != table.Unsupported) && table.OfRKE2Role(variable.Name) == nil {
			names = append(names, variable.Name)
		}
	}
	return nearest(name, names)
}

// nearest returns the name that is a slip or two away, or nothing. Short names get less leeway.
func nearest(name string, names []string) string {
	return words.Nearest(name, names, min(2, len(name)/6))
}

// Suggest asks whether a near name was meant or, without one, says something else.
func Suggest(name string, names []string, otherwise string) string {
	if near := nearest(name, names); near != "" {
		return "Did you mean " + near + "?"
	}
	return otherwise
}
