package ui

import (
	"flag"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/drover-rke2/drover/engine"
	"github.com/drover-rke2/drover/internal/contract"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/prepare"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/secret"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/inventory"
	"github.com/drover-rke2/drover/tasks/converge"
	"github.com/drover-rke2/drover/tasks/plan"
	"github.com/drover-rke2/drover/tasks/provision"
)

var (
	update  = flag.Bool("update", false, "rewrite the golden plans")
	release = rke2.Version{Major: 1, Minor: 34, Patch: 7, Revision: 1}
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// inSample goes to a copy of the sample. Its result compares a text with a golden file.
func inSample(t *testing.T) func(name, got string) {
	testdata, err := filepath.Abs("testdata")
	must(t, err)
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("../../../../sample")))
	t.Chdir(dir)
	return func(name, got string) {
		t.Helper()
		if got = strings.ReplaceAll(got, dir+"/", ""); *update {
			must(t, os.WriteFile(filepath.Join(testdata, name), []byte(got), 0o644))
		}
		want, err := fs.ReadFile(os.DirFS(testdata), name)
		if diff := cmp.Diff(string(want), got); err != nil || diff != "" {
			t.Errorf("%s (-want +got; go test -update rewrites it): %v\n%s", name, err, diff)
		}
	}
}

func translated(t *testing.T, extra ...string) *contract.Translation {
	inv, err := inventory.Load(inventory.Options{Sources: []string{"inventory"}, ExtraVars: extra, Derived: contract.DerivedGroups()})
	must(t, err)
	translation := contract.Translate(inv, contract.Observed{Version: release})
	must(t, translation.Refusal())
	return translation
}

func explained(p *plan.Plan, translation *contract.Translation) Plan {
	var masker secret.Masker
	masker.Add(slices.Concat(translation.Cluster.Secrets, p.Secrets)...)
	return ExplainPlan(p, &masker, translation)
}

func TestAFirstInstallFitsOnOneScreen(t *testing.T) {
	golden, translation := inSample(t), translated(t)
	state := &observe.State{Hosts: map[string]*observe.Host{}}
	for _, n := range translation.Cluster.Nodes {
		state.Hosts[n.Host] = &observe.Host{
			Facts: spec.Facts{Machine: "x86_64"}, Install: observe.Install{Prefix: rke2.TarPrefix, HasCurl: true},
			Units: map[string]observe.Unit{n.Role.Unit(): {State: "inactive"}},
		}
	}
	p, err := converge.Plan(plan.Input{
		Cluster: translation.Cluster, State: state, Version: release, Local: observe.Local{FreshToken: "a-new-token"},
	})
	must(t, err)
	text := Text(explained(p, translation), io.Discard)
	if golden("install.txt", text); strings.Count(text, "\n") > 40 {
		t.Errorf("the plan has %d lines", strings.Count(text, "\n"))
	}
}

// rollOut writes each host's changed files and restarts it.
func rollOut(t *testing.T, before, after *spec.Cluster) *plan.Plan {
	filesOf := func(c *spec.Cluster, host string) []rke2.File {
		files, err := c.Files(c.Node(host), rke2.Tokens{Server: "the-token"})
		must(t, err)
		return append(files, prepare.For(c.Node(host)).Files...)
	}
	p := plan.New("1a2b3c4d", release)
	for _, n := range after.Nodes {
		host := &observe.Host{Files: map[string]observe.File{}}
		for _, file := range filesOf(before, n.Host) {
			host.Files[file.Path] = *provision.FileOf(file)
		}
		write := plan.Task{Kind: plan.KindConfigure, Title: "write RKE2's configuration"}
		write.Files = provision.ChangesTo(host, filesOf(after, n.Host)...)
		for _, change := range write.Files {
			write.Reasons = append(write.Reasons, change.Reason())
		}
		chain := p.ChainOn(n.Host, "")
		chain.Then(write)
		chain.Then(plan.NewTask(plan.KindRestart, "restart "+n.Role.Unit(), nil).Because(write.Reasons...))
		chain.Then(plan.NewTask(plan.KindLabel, "apply labels and taints", nil).Because("label self=" + n.Labels["self"]))
	}
	return p
}

func TestLikeChangesOnAHundredHostsAppearOnce(t *testing.T) {
	golden := inSample(t)
	hosts := "[kube_node]\n"
	for i := 3; i < 98; i++ {
		hosts += fmt.Sprintf("agent%d ip=192.0.2.%d\n", i, 100+i)
	}
	must(t, os.WriteFile("inventory/more.ini", []byte(hosts), 0o644))
	before := translated(t, "{rke2_server_config: {debug: true}, kubelet_image_gc_high_threshold: 90}")
	must(t, os.WriteFile("inventory/group_vars/all/more.yml", []byte(`node_labels: {self: "{{ inventory_hostname }}"}
rke2_host_config: {node-external-ip: "{{ ip }}"}
containerd_registry_auth: [{registry: example.org, username: bob, password: hunter22}]
`), 0o644))
	after := translated(t, "kubelet_max_pods=200")
	p := rollOut(t, before.Cluster, after.Cluster)
	p.Tasks[0].Gates = []engine.Gate{{Phrase: "prune:x", Loss: "RKE2 will uninstall the chart x and delete its objects."}}
	p.Held = []plan.Hold{{Host: "far1", Reason: "it does not answer"}, {Host: "far2", Reason: "it does not answer"}}
	shown := explained(p, after)
	golden("hundred.txt", Text(shown, io.Discard))
	golden("hundred.md", shown.Markdown())
	golden("hundred-question.txt", shown.Head()+"\n")

	p.Tasks = p.Tasks[:3]
	shown = explained(p, after)
	shown.Verbose = true
	golden("verbose.txt", Text(shown, io.Discard))
}

func TestProgressHasAUnitThatFitsItsSize(t *testing.T) {
	for want, progress := range map[string]engine.Progress{
		"0 of 162 bytes": {Total: 162}, "4.0 of 31.0 kB": {Done: 4e3, Total: 31e3}, "12.0 kB": {Done: 12e3},
		"1.5 of 40.0 MB": {Done: 15e5, Total: 4e7}, "waits": {Message: "waits"},
	} {
		if got := describeProgress(progress); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
