package tasks

import (
	"bytes"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/adopt"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/internal/words"
)

// backupSuffix is one that RKE2 reads in none of its folders.
const backupSuffix = ".before-drover"

// handBuilt reports whether the node is a member that someone else has configured.
func (n *node) handBuilt() bool { return n.standing == member && n.host.ConfiguredByOthers() }

// checkAdoption refuses to take a cluster over while that would change what the inventory does not speak of.
func (c *converger) checkAdoption() []error {
	nodes := pick.Where(c.nodes, (*node).handBuilt)
	if len(nodes) == 0 {
		return nil
	}
	if c.state.Charts == nil {
		return []error{fmt.Errorf("drover did not configure %s, and adopts a node only after comparing the inventory with what runs, but no API server answers.\nStart the cluster as it is, with systemctl, and run again; 'drover health' shows what is down.", words.List(hostsOf(nodes)))}
	}
	in := adopt.Input{Cluster: c.cluster, Version: c.in.Version, Charts: *c.state.Charts, OwnConfigs: c.ownChartConfigs(), Origin: c.in.Origin}
	var errs []error
	for _, n := range nodes {
		runs := n.runningConfig()
		if runs == nil {
			errs = append(errs, fmt.Errorf("%s: its configuration cannot be read: %w", n.Host, n.host.ConfigErr))
		} else if slices.Contains(n.host.ForeignDropIns, rke2.RancherDropInPath) {
			errs = append(errs, fmt.Errorf("%s: Rancher manages it, as %s shows, and would undo drover's work.\nLeave the cluster to Rancher.", n.Host, rke2.RancherDropInPath))
		}
		live := adopt.Node{Node: n.Node, Live: n.host, Runs: runs}
		if n.voter != nil {
			live.EtcdAddress = n.voter.Address()
		}
		in.Nodes = append(in.Nodes, live)
	}
	if len(errs) > 0 {
		return errs
	}
	comparison := adopt.Compare(in)
	for _, obstacle := range comparison.Obstacles {
		errs = append(errs, errors.New(obstacle))
	}
	if !comparison.Lines.Empty() {
		errs = append(errs, fmt.Errorf(`drover did not build this cluster, and adopting it would change settings that the inventory does not ask to change.
Nothing was changed. Add these lines to keep what runs; once it is adopted, change them as you like:

%s`, &comparison.Lines))
	}
	c.plan.note("this adopts %s: each file that drover replaces is kept beside it as *%s", words.List(hostsOf(nodes)), backupSuffix)
	for _, change := range slices.Concat(comparison.Changes, newTaints(nodes)) {
		c.plan.note("adoption: %s", change)
	}
	return errs
}

// ownChartConfigs names the charts whose config drover has written on any server.
func (c *converger) ownChartConfigs() []string {
	var charts []string
	for _, n := range c.servers {
		for file := range n.noted().Files {
			if chart, isConfig := strings.CutSuffix(path.Base(file), rke2.ChartConfigSuffix); isConfig {
				charts = append(charts, chart)
			}
		}
	}
	return charts
}

func newTaints(nodes []*node) []string {
	var notes []string
	for _, n := range nodes {
		for _, taint := range n.Taints {
			if n.object != nil && !slices.ContainsFunc(n.object.Taints, func(t spec.Taint) bool { return t.Key == taint.Key && t.Effect == taint.Effect }) {
				notes = append(notes, fmt.Sprintf("%s gets the taint %s, from node_taints or because it is not in kube_node", n.Host, taint))
			}
		}
	}
	return notes
}

// retireDropIns takes a hand-built node's drop-ins away, now that the inventory says all that they did.
// One that changes nothing stays.
func (w *work) retireDropIns(ours rke2.File) {
	for _, dropIn := range w.host.ForeignDropIns {
		if !sameConfig(ours.Content, w.host.Files[dropIn].Content) {
			w.config.changes = append(w.config.changes, changesTo(w.host, rke2.File{Path: dropIn})...)
		}
	}
}

// copyForeignFiles keeps a copy of each file that a member is about to lose and that drover never wrote.
func (w *work) copyForeignFiles() {
	for _, set := range []*fileSet{&w.config, &w.manifests} {
		var copies []FileChange
		for _, change := range set.changes {
			_, own := w.record.Files[change.Path]
			if change.Before != nil && !own && change.Path != rke2.JoinDropInPath && !bytes.HasPrefix(change.Before.Content, []byte(rke2.Header)) {
				copies = append(copies, FileChange{Path: change.Path + backupSuffix, After: &observe.File{Content: change.Before.Content, Mode: 0o600}, Opaque: true, live: true})
			}
		}
		set.changes = append(copies, set.changes...)
	}
}

// sameConfig reports whether a drop-in leaves a configuration as it is.
func sameConfig(config, dropIn []byte) bool {
	alone, _ := rke2.ParseConfig(config) // drover has rendered it
	merged, err := rke2.ParseConfig(config, dropIn)
	return err == nil && alone.Same(merged)
}
