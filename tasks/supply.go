package tasks

import (
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/drover-rke2/drover/engine"
	"github.com/drover-rke2/drover/internal/install"
	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/internal/words"
)

const (
	// pushes is the group of hosts that share the operator's uplink. Few at a time, so that the first can start early.
	pushes     = "pushes"
	mostPushes = 8
)

// supply is what a host is to get of a release. Staging it changes nothing that runs; installing it does.
type supply struct {
	version rke2.Version
	// program says that the binary changes: by the RPMs if they are set, else by the tarball.
	program bool
	rpms    *install.RPMs
	tarball install.Artifact
	push    bool
	// archives are all the image archives that the host should have, if it lacks any. stale names those to remove.
	archives []install.Artifact
	stale    []string
	// local holds the paths of the files in rke2_artifact_dir.
	local map[string]string
}

func (w *work) measureInstall(in Input) []error {
	need, err := install.NeedOf(in.Cluster, w.Node, w.host, in.Version)
	if err != nil {
		return []error{fmt.Errorf("%s: %w", w.Host, err)}
	}
	s := &supply{version: in.Version, program: need.Program, push: need.Push, local: in.LocalFiles}
	if need.Tarball() {
		s.tarball = install.Artifact{Version: in.Version, Name: need.Arch.Tarball(), SHA256: in.Checksums[need.Arch.Tarball()]}
	} else if need.Program {
		s.rpms = &install.RPMs{Version: in.Version, Node: w.Node, Host: w.host}
	}
	names, _ := rke2.PickArchives(need.Images, need.Arch, slices.Collect(maps.Keys(in.LocalFiles))) // none where the hosts pull
	for _, name := range names {
		s.archives = append(s.archives, install.Artifact{Version: in.Version, Name: name, SHA256: in.Checksums[name], Data: rke2.DataDir(w.DataDir)})
	}
	// Archives that someone else put there go only with the release that they belong to.
	have := w.host.Install
	for _, name := range have.Archives {
		if len(names) > 0 && !slices.Contains(names, name) && (slices.Contains(have.Placed.Archives, name) || (s.program && !have.Version.IsZero())) {
			s.stale = append(s.stale, name)
		}
	}
	if s.program || len(s.archives) > 0 {
		w.supply = s
	}
	return nil
}

// addDownload plans the staging of a node's supply, which can be done long before its turn.
func (w *work) addDownload(plan *Plan, release spec.Release, needs ...string) string {
	s := w.supply
	task := Task{Kind: KindDownload, Host: w.Host, Title: "download RKE2 " + s.version.String()}
	if s.rpms != nil {
		task.Reasons = []string{"the signed RPMs " + words.List(s.rpms.Names())}
		task.action = script{w.Host, slowScriptTimeout, s.rpms.StageScript()}
		return plan.add(task, needs...)
	}
	files := s.archives
	if s.program {
		files = append([]install.Artifact{s.tarball}, files...)
	}
	for _, file := range files {
		task.Reasons = append(task.Reasons, fmt.Sprintf("%s, SHA-256 %s", file.Name, file.SHA256))
	}
	if !s.push {
		task.action = download{
			host: w.Host, url: rke2.ArtifactURL(release.ArtifactURL, s.version, s.tarball.Name),
			script: install.DownloadScript(s.tarball, release.ArtifactURL, w.Proxy, release.Retry),
		}
		return plan.add(task, needs...)
	}
	task.Title, task.Group = "push RKE2 "+s.version.String()+" from "+release.ArtifactDir, pushes
	if release.ArtifactDir == "" {
		task.Title = "download RKE2 " + s.version.String() + " on this machine and push it"
		if !release.PushFromOperator {
			task.Reasons = append(task.Reasons, "the host has no curl")
		}
	}
	if plan.Groups == nil {
		plan.Groups = map[string]engine.Group{}
	}
	plan.Groups[pushes] = engine.Group{Limit: mostPushes}
	task.action = push{host: w.Host, files: files, local: s.local, source: release}
	return plan.add(task, needs...)
}

// addInstall plans the install of what addDownload has staged. RPMs restart a unit that runs; nothing else does.
func (w *work) addInstall(plan *Plan, needs ...string) string {
	s, have := w.supply, w.host.Install
	task := Task{Kind: KindInstall, Host: w.Host, Title: "put the images of RKE2 " + s.version.String() + " in place"}
	var text string
	if len(s.archives) > 0 {
		text = install.PlaceScript(s.archives, s.stale)
		task.Reasons = []string{"it needs " + words.Count(len(s.archives), "image archive") + " in " + rke2.DataDir(w.DataDir).Images()}
	}
	if len(s.stale) > 0 {
		task.Reasons = append(task.Reasons, "no longer needed, and removed: "+words.List(s.stale))
	}
	if s.program {
		had := "RKE2 is not installed"
		if !have.Version.IsZero() {
			had = "it has " + have.Version.String()
		}
		task.Reasons = append([]string{had}, task.Reasons...)
		prefix, how, program := have.Prefix, "in "+have.Prefix, install.TarballScript(s.tarball, have.Prefix)
		if s.rpms != nil {
			prefix, how, program = rke2.RPMPrefix, "from RPMs", s.rpms.InstallScript()
		}
		task.Title = fmt.Sprintf("install RKE2 %s %s", s.version, how)
		text += "set -e\n" + install.FapolicydScript(rke2.DataDir(w.DataDir), prefix) + program
	}
	task.action = script{w.Host, slowScriptTimeout, install.Uncut("install", text)}
	return plan.add(task, needs...)
}

// addSweep takes away a download of the release that is installed. A rerun leaves one if it downloads while a killed
// run's install still goes on, and is cut short itself.
func (w *work) addSweep(plan *Plan) {
	version := w.host.Install.Version.String()
	if slices.Contains(w.host.Install.Staged, version) {
		plan.add(Task{
			Kind: KindSweep, Host: w.Host, Title: "remove the download of RKE2 " + version, Reasons: []string{"that release is installed"},
			action: script{w.Host, scriptTimeout, "rm -rf -- " + remote.Quote(path.Join(record.StageDir, version))},
		})
	}
}
