package contract

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/internal/words"
)

func (t *Translation) With(outcome Outcome) []Usage {
	return pick.Where(t.Variables, func(usage Usage) bool { return usage.Outcome == outcome })
}

// Summary says in a few lines what the cluster is, and what became of the variables.
func (t *Translation) Summary() []string {
	c := t.Cluster
	if len(c.Nodes) == 0 {
		return nil
	}
	store := words.Count(len(pick.Where(c.Nodes, func(n *spec.Node) bool { return n.Role.Etcd })), "etcd member")
	if c.ExternalDatastore {
		store = "an external datastore"
	}
	release := "the channel " + c.Release.Channel + ", or the live cluster's version"
	if version := cmp.Or(c.Release.Version, c.Release.Kubernetes); !version.IsZero() {
		release = version.String()
	}
	var counts []string
	for _, outcome := range Outcomes {
		if n := len(t.With(outcome)); n > 0 {
			counts = append(counts, fmt.Sprintf("%d %s", n, outcome.Phrase()))
		}
	}
	return []string{
		fmt.Sprintf("Cluster:   %s, %s (%s) and %s",
			c.Name, words.Count(len(c.Servers()), "server"), store, words.Count(len(c.Agents()), "agent")),
		"Release:   " + release,
		fmt.Sprintf("Network:   %s, pods %s, services %s", cmp.Or(c.Network.CNI, "no plugin"),
			cmp.Or(strings.Join(texts(c.Network.PodCIDRs), " "), "unknown"), cmp.Or(strings.Join(texts(c.Network.ServiceCIDRs), " "), "unknown")),
		"Variables: " + cmp.Or(strings.Join(counts, ", "), "none set"),
	}
}

// Outcomes lists the outcomes in the order of a report.
var Outcomes = []Outcome{Carried, Adapted, NoEffect, Inactive, Own, NotHonoured, Refused}

// Phrase spells the outcome to follow a count.
func (o Outcome) Phrase() string {
	switch o {
	case NoEffect:
		return "without effect"
	case Own:
		return "of your own"
	}
	return strings.ReplaceAll(string(o), "_", " ")
}

// Notes names the settings of Kubespray's sample that RKE2 treats otherwise, where the inventory has them.
// They are no warnings, since nearly every inventory does.
func (t *Translation) Notes() []string { return t.notes }

func (r *reader) notes() []string {
	var notes []string
	says := func(name string, value any) bool {
		raw, err := r.t.source.Get(r.host, name)
		return err == nil && !raw.Default && sameValue(raw.Data, value)
	}
	if says("kube_api_anonymous_auth", true) && !r.entryOf("kube_kubeadm_apiserver_extra_args").has("anonymous-auth") {
		notes = append(notes, "kube_api_anonymous_auth does not open the API; anonymous-auth: true in kube_kubeadm_apiserver_extra_args does.")
	}
	if says("kube_encrypt_secret_data", false) {
		notes = append(notes, "kube_encrypt_secret_data is false, but RKE2 always encrypts Secrets.")
	}
	if says("resolvconf_mode", "host_resolvconf") {
		notes = append(notes, "resolvconf_mode has no effect, so hosts cannot resolve the names of Services.")
	}
	return notes
}
