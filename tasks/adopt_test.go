package tasks

import (
	"slices"
	"testing"

	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/tasks/converge"
)

// handBuiltWorld has an agent that was configured by hand, and an inventory that sets every variable.
func handBuiltWorld(t *testing.T, dropIns map[string]string) *world {
	w := liveWorld(t, "s1", "a1")
	w.State.Charts, w.Origin = &observe.Charts{}, func(string, string) string { return "all.yml:1" }
	host := w.host("a1")
	host.Record, host.Files[rke2.ConfigPath] = nil, observe.File{Content: []byte("node-name: a1\n"), Mode: 0o644}
	for name, content := range dropIns {
		host.Files[rke2.ConfigDropInDir+"/"+name] = observe.File{Content: []byte(content), Mode: 0o644}
		host.ForeignDropIns = append(host.ForeignDropIns, rke2.ConfigDropInDir+"/"+name)
	}
	return w
}

func TestAdoptionCopiesFilesBeforeItReplacesThem(t *testing.T) {
	w := handBuiltWorld(t, map[string]string{"10-join.yaml": "server: https://192.0.2.1:9345\n", "20-same.yaml": "node-name: a1\n"})
	plan := w.expect(converge.Plan, `
		configure:a1
		restart:a1 <- configure:a1
		healthy <- restart:a1
		note: this adopts a1: each file that drover replaces is kept beside it as *.before-drover`)
	var changes []string
	for _, change := range plan.Tasks[0].Files {
		changes = append(changes, change.Verb()+" "+change.Path[len(rke2.ConfigDir):])
	}
	want := []string{"create /config.yaml.before-drover", "create /config.yaml.d/10-join.yaml.before-drover", "update /config.yaml",
		"remove /config.yaml.d/10-join.yaml"}
	if !slices.Equal(changes, want) {
		t.Errorf("got %q", changes)
	}
}

func TestARewrittenTokenIsNoAdoption(t *testing.T) {
	w := liveWorld(t, "s1")
	if w.host("s1").Record = nil; w.host("s1").ConfiguredByOthers() {
		t.Error("a host that has only lost its record is drover's own")
	}
	if w.host("s1").Record = new(record.Record); !w.host("s1").ConfiguredByOthers() {
		t.Error("a config.yaml that the record does not list has not been adopted")
	}
}

func TestAnInterruptedRestoreIsNoAdoption(t *testing.T) {
	w := liveWorld(t, "s1")
	host := w.host("s1")
	host.Record, host.Membership = &record.Record{Restore: &record.Restore{ID: 1, Leader: "s1"}}, observe.Membership{NodePassword: true}
	if !host.ConfiguredByOthers() {
		t.Error("a hand-built server whose CAs have been moved aside would get the inventory's files")
	}
	if host.Membership.NodePassword = false; host.ConfiguredByOthers() {
		t.Error("a blank host would not get them")
	}
}

func TestAdoptionRefusals(t *testing.T) {
	w := handBuiltWorld(t, nil)
	w.State.Nodes["a1"].Args["kubelet-arg"] = []string{"max-pods=200"}
	// A host outside the limit counts too, since the others would get settings that it does not share.
	w.Limit = map[string]bool{"s1": true}
	w.expectRefusal(converge.Plan, "rke2_agent_config:\n  kubelet-arg:\n    - max-pods=200")
	w.State.Charts = nil
	w.expectRefusal(converge.Plan, "no API server answers")
	handBuiltWorld(t, map[string]string{"50-rancher.yaml": "{}"}).expectRefusal(converge.Plan, "Rancher manages it")
}
