package contract

import (
	"cmp"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/contract/table"
	"github.com/drover-rke2/drover/inventory"
)

// Outcome says what became of a variable that the inventory sets.
type Outcome string

const (
	// Inactive variables belong to something that is switched off.
	Inactive Outcome = "inactive"
	// Own variables are the user's, unknown to Kubespray and drover.
	Own Outcome = "own"
	// NoEffect variables are accepted, and can be removed.
	NoEffect Outcome = "no_effect"
	// Carried variables mean what they meant.
	Carried Outcome = "carried_over"
	// Adapted variables keep their intent by other means, or under a premise.
	Adapted Outcome = "adapted"
	// NotHonoured variables are accepted with a warning.
	NotHonoured Outcome = "not_honoured"
	Refused     Outcome = "refused"
)

// outcomeRank decides among the outcomes of one variable on several hosts: the later one counts.
var outcomeRank = []Outcome{Inactive, Own, NoEffect, Carried, Adapted, NotHonoured, Refused}

// Usage is the account of one variable that the inventory sets.
type Usage struct {
	Name    string  `json:"name"`
	Origin  string  `json:"origin"`
	Outcome Outcome `json:"outcome"`
	// Note says what drover does with it.
	Note string `json:"note,omitempty"`
}

// account answers for every variable that the inventory gives a node. A line is judged once, on the first host
// where it is active, so the cost does not grow with the hosts that share it.
func (t *translator) account(readers []*reader) []Usage {
	usages, judged := map[string]Usage{}, map[definition]bool{}
	for _, r := range readers {
		for _, line := range t.source.Definitions(r.host) {
			d := definition{line.Name, line.Origin}
			if judged[d] {
				continue
			}
			variable := table.Lookup(d.name)
			usage := Usage{Name: d.name, Origin: d.origin.String()}
			usage.Outcome, usage.Note = r.judge(d, variable)
			judged[d] = usage.Note != awaitsFacts && (usage.Outcome != Inactive || variable.Scope == table.ClusterWide)
			if before, seen := usages[d.name]; !seen || slices.Index(outcomeRank, usage.Outcome) > slices.Index(outcomeRank, before.Outcome) {
				usages[d.name] = usage
			}
		}
	}
	for _, f := range t.findings.list {
		if usage, set := usages[f.Variable]; set && f.Severity == Refusal {
			usages[f.Variable] = Usage{Name: usage.Name, Origin: cmp.Or(f.Origin, usage.Origin), Outcome: Refused}
		}
	}
	return slices.SortedFunc(maps.Values(usages), func(a, b Usage) int { return strings.Compare(a.Name, b.Name) })
}

// awaitsFacts is the note of a variable that cannot be honoured, while it is not known whether it asks for anything.
const awaitsFacts = "It draws on the hosts' facts, so drover judges it after connecting."

func (r *reader) judge(d definition, variable *table.Variable) (Outcome, string) {
	report := func(severity Severity, reason, instead string) {
		r.t.findings.add(Finding{
			Severity: severity, Variable: d.name, Origin: d.origin.String(), Reason: reason, Instead: instead,
			access: severity == Refusal && variable.Access,
		})
	}
	switch {
	case variable == nil:
		if near := nearestVariable(d.name); near != "" {
			report(Warning, "neither Kubespray nor drover has this variable", "Did you mean "+near+"?")
		} else if strings.HasPrefix(d.name, "rke2_") {
			report(Warning, "drover has no such variable", "'drover explain --all' lists those that it has.")
		}
		return Own, ""
	case !r.active(variable.Row):
		return Inactive, "Active only when " + variable.Condition() + "."
	case variable.Handling == table.Ignore || r.handedOn(d.name):
		return NoEffect, strings.TrimSpace(variable.Effect + " " + variable.Instead)
	case variable.Handling == table.Translate:
		if v := r.get(d.name); variable.Scope == table.ClusterWide && r.overridesCluster(d, variable, v) {
			report(Warning, "holds for the whole cluster, so the control plane's value counts and this one on "+r.host+" does not",
				"Set it in group_vars/k8s_cluster.")
			return NotHonoured, ""
		}
		if variable.Class == table.Supported {
			return Carried, variable.Description()
		}
		return Adapted, variable.Description()
	}
	if _, err := r.t.source.Get(r.host, d.name); errors.Is(err, inventory.ErrNeedsFacts) && !r.t.hasFacts(r.host) {
		return NoEffect, awaitsFacts
	}
	changed, shown := r.changed(variable)
	if !changed {
		return NoEffect, variable.Effect
	}
	reason := strings.TrimSuffix(variable.Effect, ".")
	if first, _, _ := strings.Cut(reason, " "); first == "It" || first == "The" {
		reason = strings.ToLower(first) + reason[len(first):]
	}
	if variable.Handling == table.WarnIfChanged {
		report(Warning, reason, variable.Instead)
		return NotHonoured, variable.Effect
	}
	report(Refusal, cmp.Or(shown, "this value")+" cannot be honoured: "+reason, variable.Instead)
	return Refused, ""
}

// overridesCluster reports whether a host outside the control plane has another value of a cluster-wide variable.
func (r *reader) overridesCluster(d definition, variable *table.Variable, cluster value) bool {
	if r.host == r.t.shared.host || slices.Contains(r.t.shared.peers, r.host) {
		return false
	}
	// An etcd-only host sees the values of group_vars/all that k8s_cluster overrides.
	own := r.read(variable)
	return !own.unknown && !own.bad && !reflect.DeepEqual(own.data, cluster.data) && !r.t.source.overrides(r.t.shared.host, d)
}

// changed reports whether a variable that cannot be honoured asks for anything but Kubespray's default.
// It also returns the value, where that is fit to show.
func (r *reader) changed(variable *table.Variable) (bool, string) {
	raw, err := r.t.source.Get(r.host, variable.Name)
	if err != nil {
		return !errors.Is(err, inventory.ErrNotSet), ""
	}
	r.t.keepSecretsOf(raw)
	usual := r.t.source.usual(r.host, variable)
	// Kubespray's sample once had kubeadm_patches as a map with a switch in it.
	fields, _ := raw.Data.(tree)
	asksNothing := canonical(raw.Data) == nil || usual == nil && canonical(raw.Data) == false || canonical(fields["enabled"]) == false
	if asksNothing || sameValue(raw.Data, usual) ||
		slices.ContainsFunc(variable.Choices, func(choice string) bool { return sameValue(raw.Data, choice) }) {
		return false, ""
	}
	return true, quoted(raw.Data, variable.Secret || raw.Secret, "")
}
