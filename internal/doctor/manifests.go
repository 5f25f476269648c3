package doctor

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/addon"
	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/internal/words"
)

const (
	systemNamespace = addon.SystemNamespace
	skipSuffix      = ".skip"
)

var (
	manifestFile = regexp.MustCompile(`(?i)\.(ya?ml|json)(\.skip)?$`)
	packagedFile = regexp.MustCompile(`^(rke2|harvester|rancher-vsphere)-[a-z0-9-]+\.yaml$`)
	emptySum     = fmt.Sprintf("%x", sha256.Sum256([]byte(rke2.EmptyManifest)))
)

// isPackaged tells the files that each server writes for itself at every start.
func isPackaged(file string) bool {
	return packagedFile.MatchString(file) && !strings.HasSuffix(file, rke2.ChartConfigSuffix)
}

// appliers are the servers whose manifests RKE2 applies.
func (e *exam) appliers() []*spec.Node {
	return pick.Where(e.reached(), func(n *spec.Node) bool {
		return n.Role.ControlPlane && e.Hosts[n.Host] != nil && e.view.Named(n.Host).Status == cluster.Member
	})
}

func (e *exam) manifestFiles() []string {
	all := map[string]Manifest{}
	for _, n := range e.appliers() {
		maps.Copy(all, e.Hosts[n.Host].Manifests)
	}
	return pick.Where(slices.Sorted(maps.Keys(all)), manifestFile.MatchString)
}

// manifestNext is the command that rewrites a file of drover's, or shows one of someone else's.
func (e *exam) manifestNext(file string, holder *spec.Node) (next Command, ours bool) {
	probed := e.State.Hosts[holder.Host]
	whole := path.Join(cluster.DataDirInUse(holder, probed).Manifests(), file)
	if probed.Record != nil {
		_, ours = probed.Record.Files[whole]
	}
	if ours {
		return e.drover("plan"), true
	}
	if _, isAddon := addon.NameOf(file); isAddon {
		return e.drover("addons", "plan"), true
	}
	return onHost(holder.Host, "cat", whole), false
}

func (e *exam) checkManifestCopies() {
	for _, file := range pick.Where(e.manifestFiles(), func(file string) bool { return !isPackaged(file) }) {
		var holder *spec.Node
		copies := map[string][]string{}
		for _, n := range e.appliers() {
			state := "missing"
			if m, has := e.Hosts[n.Host].Manifests[file]; has && m.SHA256 != emptySum {
				state, holder = fmt.Sprintf("SHA-256 %.12s", m.SHA256), cmp.Or(holder, n)
			}
			copies[state] = append(copies[state], n.Host)
		}
		if len(copies) < 2 {
			continue
		}
		f := Finding{
			Code: ManifestsDiffer, Subject: file,
			Cause:  "the servers' copies differ, and each applies its own, so the objects depend on which started last",
			Remedy: "Make the copies the same, or list the file in rke2_addons.",
		}
		for _, state := range slices.Sorted(maps.Keys(copies)) {
			f.Evidence = append(f.Evidence, words.List(copies[state])+": "+state)
		}
		var ours bool
		if f.Next, ours = e.manifestNext(file, holder); ours {
			f.Remedy = "The file is drover's: converge makes the copies the same."
		}
		e.add(f)
	}
}

// checkAddons goes by the checksum, which RKE2 sets only once a file is applied. The events outlive a failure, and say only why.
func (e *exam) checkAddons() {
	for _, file := range e.manifestFiles() {
		name := Name{systemNamespace, rke2.AddonName(file)}
		holders := pick.Where(e.appliers(), func(n *spec.Node) bool {
			manifests := e.Hosts[n.Host].Manifests
			return manifests[file].SHA256 != "" && manifests[file+skipSuffix].SHA256 == "" && e.unit(n).Active()
		})
		addon := cmp.Or(pick.First(e.Objects.Addons, func(a *Addon) bool { return a.Name == name }), &Addon{})
		applied := slices.ContainsFunc(holders, func(n *spec.Node) bool { return e.Hosts[n.Host].Manifests[file].SHA256 == addon.Spec.Checksum })
		if applied || len(holders) == 0 || strings.HasSuffix(file, skipSuffix) {
			continue
		}
		host := e.Hosts[holders[0].Host]
		f := Finding{
			Code: AddonFailed, Subject: file, Cause: "RKE2 cannot apply this manifest",
			Remedy:   "Correct the file on every server; RKE2 tries again every 15 s.",
			Evidence: []string{"the Addon " + name.Name + " does not have the checksum of the file on " + words.List(spec.Hosts(holders))},
		}
		logged := pick.Where(last(host.Journal, 50), func(line string) bool { return strings.Contains(line, "/"+file) && rke2.IsErrorLine(line) })
		if event := e.Objects.lastEvent("Addon", name); event != nil {
			f.Evidence = append(f.Evidence, event.String())
		} else if len(logged) > 0 {
			f.Evidence = append(f.Evidence, prefixed("journal: ", complaints(last(logged, 1)))...)
		} else if e.young(host.Manifests[file].Modified) {
			continue
		}
		var ours bool
		if f.Next, ours = e.manifestNext(file, holders[0]); ours {
			f.Remedy = "The file is drover's: correct its source, and converge."
		}
		e.brokenAddons[name.Name] = e.add(f)
	}
}
