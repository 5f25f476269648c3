package provision

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/drover-rke2/drover/engine"
	"github.com/drover-rke2/drover/internal/action"
	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/install"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/internal/words"
	"github.com/drover-rke2/drover/tasks/plan"
	"github.com/drover-rke2/drover/tasks/roll"
)

const (
	// pushes is the group of hosts that share the operator's uplink. Few at a time, so that the first can start early.
	pushes     = "pushes"
	mostPushes = 8
)

// supply is what a host is to get of a release. Staging it changes nothing that runs; installing it does.
type supply struct {
	version rke2.Version
	// Program says that the binary changes: by the RPMs if they are set, else by the tarball.
	Program bool
	RPMs    *install.RPMs
	tarball install.Artifact
	push    bool
	// Archives are all the image archives that the host should have, if it lacks any. stale names those to remove.
	Archives []install.Artifact
	stale    []string
	// local holds the paths of the files in rke2_artifact_dir.
	local map[string]string
}

func (w *Work) measureInstall(in plan.Input) []error {
	need, err := install.NeedOf(in.Cluster, w.Node.Node, w.Live, in.Version)
	if err != nil {
		return []error{fmt.Errorf("%s: %w", w.Host, err)}
	}
	s := &supply{version: in.Version, Program: need.Program, push: need.Push, local: in.LocalFiles}
	if need.Tarball() {
		s.tarball = install.Artifact{Version: in.Version, Name: need.Arch.Tarball(), SHA256: in.Checksums[need.Arch.Tarball()]}
	} else if need.Program {
		s.RPMs = &install.RPMs{Version: in.Version, Node: w.Node.Node, Host: w.Live}
	}
	names, _ := rke2.PickArchives(need.Images, need.Arch, slices.Collect(maps.Keys(in.LocalFiles))) // none where the hosts pull
	for _, name := range names {
		s.Archives = append(s.Archives,
			install.Artifact{Version: in.Version, Name: name, SHA256: in.Checksums[name], Data: rke2.DataDir(w.DataDir)})
	}
	// Archives that someone else put there go only with the release that they belong to.
	have := w.Live.Install
	for _, name := range have.Archives {
		if len(names) > 0 && !slices.Contains(names, name) &&
			(slices.Contains(have.Placed.Archives, name) || (s.Program && !have.Version.IsZero())) {
			s.stale = append(s.stale, name)
		}
	}
	if s.Program || len(s.Archives) > 0 {
		w.Supply = s
	}
	return nil
}

// DownloadAll is the step for an operation that must have every release staged before its first change.
func (c *Set) DownloadAll() {
	for _, n := range slices.Concat(c.Roll.ServerOrder(), c.Agents).Where(func(n *cluster.Node) bool { return c.Work[n] != nil }) {
		v := &roll.Visit{Node: n, Chain: c.Plan.ChainOn(n.Host, "")}
		if c.Work[n].site.early.changes != nil { // the mirror may need them
			c.prepare(v)
		}
		c.download(v)
	}
}

// download stages a node's supply, unless that is planned already.
func (c *Set) download(v *roll.Visit) {
	w, version := c.Work[v.Node], v.Node.Live.Install.Version.String()
	switch {
	case w.downloaded != "":
	case w.Supply != nil:
		// All wait for the first server, so it has the mirror, and any disks and cores that hosts share, to itself.
		w.downloaded = v.Ahead(w.downloadTask(c.Spec.Release), w.ready, cmp.Or(c.Work[c.bootstrap], &Work{}).installed)
		c.Plan.Groups[pushes] = engine.Group{Limit: mostPushes}
	case c.In.Selects(spec.StepDownload) && slices.Contains(w.Live.Install.Staged, version):
		// A rerun leaves one if it downloads while a killed run's install still goes on, and is cut short itself.
		w.downloaded = c.Plan.Add(plan.NewTask(plan.KindSweep, "remove the download of RKE2 "+version,
			action.RemoveDownload{Host: w.Host, Version: version}).On(w.Host).Because("that release is installed"))
	}
}

func (w *Work) downloadTask(release spec.Release) plan.Task {
	s := w.Supply
	task := plan.Task{Kind: plan.KindDownload, Title: "download RKE2 " + s.version.String()}
	if s.RPMs != nil {
		task.Reasons, task.Action = []string{"the signed RPMs " + words.List(s.RPMs.Names())}, action.StageRPMs{Host: w.Host, RPMs: s.RPMs}
		return task
	}
	files := s.Archives
	if s.Program {
		files = append([]install.Artifact{s.tarball}, files...)
	}
	for _, file := range files {
		task.Reasons = append(task.Reasons, fmt.Sprintf("%s, SHA-256 %s", file.Name, file.SHA256))
	}
	if !s.push {
		task.Action = action.Download{Host: w.Host, Tarball: s.tarball, Source: release, Proxy: w.Proxy}
		return task
	}
	task.Title, task.Group = "push RKE2 "+s.version.String()+" from "+release.ArtifactDir, pushes
	if release.ArtifactDir == "" {
		task.Title = "download RKE2 " + s.version.String() + " on this machine and push it"
		if !release.PushFromOperator {
			task.Reasons = append(task.Reasons, "the host has no curl")
		}
	}
	task.Action = action.Push{Host: w.Host, Files: files, Local: s.local, Source: release}
	return task
}

// installAhead installs only a release that the cluster already runs, so an early start of the new binary does no harm.
func (c *Set) installAhead(v *roll.Visit) {
	if w := c.Work[v.Node]; w.Supply != nil && !w.Upgrades && c.In.Selects(w.ConfigStep()) {
		w.installed = v.Ahead(w.InstallTask(), w.downloaded)
	}
}

// InstallTask installs what was staged. RPMs restart a unit that runs; nothing else does.
func (w *Work) InstallTask() plan.Task {
	s, have := w.Supply, w.Live.Install
	act := action.InstallRelease{
		Host: w.Host, Prefix: have.Prefix, Data: rke2.DataDir(w.DataDir), Archives: s.Archives, Stale: s.stale, RPMs: s.RPMs,
	}
	task := plan.Task{Kind: plan.KindInstall, Title: "put the images of RKE2 " + s.version.String() + " in place"}
	if s.Program {
		task.Title = fmt.Sprintf("install RKE2 %s in %s", s.version, have.Prefix)
		task.Reasons, act.Tarball = []string{"RKE2 is not installed"}, s.tarball
		if s.RPMs != nil {
			task.Title = fmt.Sprintf("install RKE2 %s from RPMs", s.version)
		}
		if !have.Version.IsZero() {
			task.Reasons = []string{"it has " + have.Version.String()}
		}
	}
	if len(s.Archives) > 0 {
		task.Reasons = append(task.Reasons, "it needs "+words.Count(len(s.Archives), "image archive")+" in "+act.Data.Images())
	}
	if len(s.stale) > 0 {
		task.Reasons = append(task.Reasons, "no longer needed, and removed: "+words.List(s.stale))
	}
	task.Action = act
	return task
}
