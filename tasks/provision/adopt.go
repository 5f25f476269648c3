package provision

import (
	"bytes"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/action"
	"github.com/drover-rke2/drover/internal/adopt"
	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
)

// backupSuffix is one that RKE2 reads in none of its folders.
const backupSuffix = ".before-drover"

// checkAdoption refuses to take a cluster over while that would change what the inventory does not speak of.
func (c *Set) checkAdoption() []error {
	nodes := c.Nodes.Where((*cluster.Node).HandBuilt)
	if len(nodes) == 0 {
		return nil
	}
	if c.State.Charts == nil {
		return []error{fmt.Errorf("drover did not configure %s, and adopts a node only after comparing the inventory with what runs, "+
			"but no API server answers.\nStart the cluster as it is, with systemctl, and run again; 'drover health' shows what is down.",
			nodes.List())}
	}
	in := adopt.Input{Cluster: c.Spec, Version: c.In.Version, Charts: *c.State.Charts, OwnConfigs: c.ownChartConfigs(), Origin: c.In.Origin}
	var errs []error
	for _, n := range nodes {
		runs := n.RunningConfig()
		if runs == nil {
			errs = append(errs, fmt.Errorf("%s: its configuration cannot be read: %w", n.Host, n.Live.ConfigErr))
		} else if slices.Contains(n.Live.ForeignDropIns, rke2.RancherDropInPath) {
			errs = append(errs, fmt.Errorf("%s: Rancher manages it, as %s shows, and would undo drover's work.\nLeave the cluster to Rancher.",
				n.Host, rke2.RancherDropInPath))
		}
		live := adopt.Node{Node: n.Node, Live: n.Live, Runs: runs}
		if n.Voter != nil {
			live.EtcdAddress = n.Voter.Address()
		}
		in.Nodes = append(in.Nodes, live)
	}
	if len(errs) > 0 {
		return errs
	}
	comparison := adopt.Compare(in)
	errs = pick.Map(comparison.Obstacles, errors.New)
	if !comparison.Lines.Empty() {
		errs = append(errs,
			fmt.Errorf(`drover did not build this cluster, and adopting it would change settings that the inventory does not ask to change.
Nothing was changed. Add these lines to keep what runs; once it is adopted, change them as you like:

%s`, &comparison.Lines))
	}
	c.Plan.Note("this adopts %s: each file that drover replaces is kept beside it as *%s", nodes.List(), backupSuffix)
	for _, change := range slices.Concat(comparison.Changes, newTaints(nodes)) {
		c.Plan.Note("adoption: %s", change)
	}
	return errs
}

// ownChartConfigs names the charts whose config drover has written on any server.
func (c *Set) ownChartConfigs() []string {
	var charts []string
	for _, n := range c.Servers {
		for file := range n.Record().Files {
			if chart, isConfig := strings.CutSuffix(path.Base(file), rke2.ChartConfigSuffix); isConfig {
				charts = append(charts, chart)
			}
		}
	}
	return charts
}

func newTaints(nodes cluster.Nodes) []string {
	var notes []string
	for _, n := range nodes {
		for _, taint := range n.Taints {
			same := func(t spec.Taint) bool { return t.Key == taint.Key && t.Effect == taint.Effect }
			if n.Object != nil && !slices.ContainsFunc(n.Object.Taints, same) {
				notes = append(notes, fmt.Sprintf("%s gets the taint %s, from node_taints or because it is not in kube_node", n.Host, taint))
			}
		}
	}
	return notes
}

// retireDropIns takes a hand-built node's drop-ins away, now that the inventory says all that they did.
// One that changes nothing stays.
func (w *Work) retireDropIns(ours rke2.File) {
	for _, dropIn := range w.Live.ForeignDropIns {
		if !sameConfig(ours.Content, w.Live.Files[dropIn].Content) {
			w.ConfigFiles.Changes = append(w.ConfigFiles.Changes, ChangesTo(w.Live, rke2.File{Path: dropIn})...)
		}
	}
}

// copyForeignFiles keeps a copy of each file that a member is about to lose and that drover never wrote.
func (w *Work) copyForeignFiles() {
	for _, set := range []*FileSet{&w.ConfigFiles, &w.Manifests} {
		var copies []action.FileChange
		for _, change := range set.Changes {
			_, own := w.Next.Files[change.Path]
			if change.Before != nil && !own && change.Path != rke2.JoinDropInPath && !bytes.HasPrefix(change.Before.Content, []byte(rke2.Header)) {
				copies = append(copies, action.FileChange{
					Path: change.Path + backupSuffix, After: &observe.File{Content: change.Before.Content, Mode: 0o600}, Opaque: true, Live: true,
				})
			}
		}
		set.Changes = append(copies, set.Changes...)
	}
}

// sameConfig reports whether a drop-in leaves a configuration as it is.
func sameConfig(config, dropIn []byte) bool {
	alone, _ := rke2.ParseConfig(config) // drover has rendered it
	merged, err := rke2.ParseConfig(config, dropIn)
	return err == nil && alone.Same(merged)
}
