package savedplan

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/drover-rke2/drover/cmd/drover/internal/ui"
	"github.com/drover-rke2/drover/internal/action"
	"github.com/drover-rke2/drover/internal/cluster/identity"
	"github.com/drover-rke2/drover/internal/etcd"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/secret"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/tasks/plan"
)

// machine answers the key's script from a secret of its own.
type machine string

func (m machine) Run(_ context.Context, script string) ([]byte, error) {
	sum := sha256.Sum256([]byte(string(m) + script))
	return sum[:], nil
}

// world is what a subject is made from.
type world struct {
	Subject
	machine        machine
	password, text string
}

func newWorld(dir, token string) *world {
	return &world{machine: "one", password: "weak", text: "debug: true", Subject: Subject{
		Drover: "v1", InventoryDirs: []string{"/common", dir}, MadeUpToken: token,
		Cluster: &spec.Cluster{Local: spec.Local{CredentialsDir: dir + "/credentials"}, Nodes: []*spec.Node{
			{Host: "server1", Role: rke2.Role{Etcd: true, ControlPlane: true}}, {Host: "agent1"},
		}},
		State: &observe.State{Hosts: map[string]*observe.Host{"server1": {}, "agent1": {}}},
		Plan: &plan.Plan{ClusterID: identity.Blank, Tasks: []plan.Task{
			{Kind: plan.KindConfigure, Host: "server1"},
			{Kind: plan.KindSaveToken, Title: "save " + dir + "/credentials/rke2_token", Reasons: []string{"not UTF-8: \xff"}},
		}},
	}}
}

func (w *world) subject() Subject {
	content := "token: " + w.MadeUpToken + "\npassword: " + w.password + "\n" + w.text + "\n"
	w.Plan.Tasks[0].Files = []action.FileChange{{Path: rke2.ConfigPath, After: &observe.File{Content: []byte(content), Mode: 0o600}}}
	w.Shown, w.Host = ui.NewPlan(w.Plan, &secret.Masker{}), func(string) Host { return w.machine }
	return w.Subject
}

func save(t *testing.T, w *world) (path string, f *File) {
	path = filepath.Join(t.TempDir(), "plan.json")
	f, err := New(t.Context(), w.subject())
	if err == nil {
		err = f.Write(path)
	}
	if err == nil {
		f, err = Read(path)
	}
	if err != nil {
		t.Fatal(err)
	}
	return path, f
}

func TestDifferences(t *testing.T) {
	for want, change := range map[string]func(*world, *File){
		"": func(w *world, _ *File) {
			w.Cluster.Nodes[0].Access = spec.Access{User: "ci", BecomePassword: "other"}
			w.State.Hosts["server1"].Units = nil
			w.State.Hosts["server1"].Facts.MemoryMB++
		},
		"the cluster's ID was blank and is 1a2b3c4d":    func(w *world, _ *File) { w.Plan.ClusterID = "1a2b3c4d" },
		"server1 is another machine, or has other keys": func(w *world, _ *File) { w.machine = "two" },
		"server1 answered then, and does not now": func(w *world, _ *File) {
			w.State.Hosts["server1"].Err = errors.New("down")
		},
		"in the inventory, host server1 is gone":            func(w *world, _ *File) { w.Cluster.Nodes = w.Cluster.Nodes[1:] },
		"the file was edited after it was written":          func(_ *world, f *File) { f.Limit = []string{"agent1"} },
		"in the inventory, changed: the cluster's settings": func(w *world, _ *File) { w.Cluster.AgentToken = "new" },
		"in the inventory, changed: host agent1": func(w *world, _ *File) {
			w.Cluster.Nodes[1].Access.Address = "elsewhere"
		},
		"in the cluster, changed: host agent1": func(w *world, _ *File) {
			w.State.Hosts["agent1"].Membership.NodePassword = true
		},
		"in the cluster, new: etcd member 7": func(w *world, _ *File) {
			w.State.Members = []etcd.Member{{ID: 7}}
		},
		"what is left out was no host and is agent1": func(w *world, _ *File) {
			w.Plan.Held = []plan.Hold{{Host: "agent1"}}
		},
		"in the plan, gone: save-token":                                        func(w *world, _ *File) { w.Plan.Tasks = w.Plan.Tasks[:1] },
		"in the plan, changed in a value that is not shown: configure:server1": func(w *world, _ *File) { w.password = "Weak" },
		"in the plan, changed in " + rke2.ConfigPath + ": configure:server1":   func(w *world, _ *File) { w.text = "debug: false" },
	} {
		_, saved := save(t, newWorld("/home/ana/site", "first-token"))
		now := newWorld("/ci/job 2/<site>", "second-token")
		change(now, saved)
		got, err := saved.Differences(t.Context(), now.subject())
		if diff := cmp.Diff(want, strings.Join(got, "\n")); diff != "" || err != nil {
			t.Error(diff, err)
		}
	}
}

// earlierServer answers with the key of testdata/format-1.json. A machine's answer depends on the script's text.
type earlierServer struct{}

func (earlierServer) Run(context.Context, string) ([]byte, error) {
	return hex.DecodeString("30ac5b5c33da93d24f4b13487750117bf1c6171e969ccb77f67a52b266a69f11")
}

func TestAPlanOfAnEarlierDroverHoldsIfItsChangesAreTheSame(t *testing.T) {
	saved, err := Read("testdata/format-1.json")
	if err != nil {
		t.Fatal(err)
	}
	for want, change := range map[string]func(*world){
		"": func(w *world) {
			w.Plan.Tasks[0].Title = "in other words"
			w.Plan.Tasks = append(w.Plan.Tasks, plan.Task{Kind: plan.KindDatastore})
		},
		"in the plan, new: restart:agent1": func(w *world) {
			w.Plan.Tasks = append(w.Plan.Tasks, plan.Task{Kind: plan.KindRestart, Host: "agent1"})
		},
		"in the plan, changed in " + rke2.ConfigPath + ": configure:server1": func(w *world) { w.text = "debug: false" },
		"in the inventory or in what this drover makes of it (the plan is from drover " + saved.Drover + "), " +
			"changed: the cluster's settings": func(w *world) { w.Cluster.AgentToken = "new" },
	} {
		now := newWorld("/ci", "second-token")
		now.Drover = "v2"
		change(now)
		subject := now.subject()
		subject.Host = func(string) Host { return earlierServer{} }
		if got, err := saved.Differences(t.Context(), subject); strings.Join(got, "\n") != want || err != nil {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
}

// With equal digests in two files, either would serve to test guesses for the other.
func TestDigestsTellNothingWithoutTheServer(t *testing.T) {
	path, first := save(t, newWorld("/site", "the-token"))
	_, second := save(t, newWorld("/site", "the-token"))
	if first.Digests.Tasks["configure:server1"] == second.Digests.Tasks["configure:server1"] || first.Key.Check == second.Key.Check {
		t.Error("two files share a digest")
	}
	if content, err := os.ReadFile(path); err != nil || strings.Contains(string(content), "weak") ||
		strings.Contains(string(content), "the-token") {
		t.Errorf("got %s, %v", content, err)
	}
}

func TestReadRefusesOtherFiles(t *testing.T) {
	for content, want := range map[string]string{
		``:                        "not a saved plan",
		`{"version": "v1.34.3"}`:  "not a saved plan",
		`{"cluster_id": "blank"}`: "not a saved plan",
		`{"format": "drover-plan", "version": 3, "limit": 1}`: "has format 3",
		`{"format": "drover-plan", "version": 1, "limit": 1}`: "is damaged",
	} {
		path := filepath.Join(t.TempDir(), "plan.json")
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := Read(path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", content, err, want)
		}
	}
}

func TestALocalHookIsTheSameInAnotherCheckout(t *testing.T) {
	var parts []map[string]string
	for _, dir := range []string{"/one", "/other"} {
		w := newWorld(dir, "")
		w.Cluster.Nodes[1].Site.Hooks = []spec.Hook{{LocalDir: dir}}
		d, err := w.subject().digests(key{})
		if err != nil {
			t.Fatal(err)
		}
		parts = append(parts, d.Inventory)
	}
	if !maps.Equal(parts[0], parts[1]) {
		t.Errorf("the digests differ: %v", parts)
	}
}
