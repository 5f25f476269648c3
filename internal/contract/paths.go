package contract

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/internal/words"
	"github.com/drover-rke2/drover/inventory"
)

// Every path on the operator's machine is resolved here. A relative one starts at the inventory of the file that names it, and
// is still found where earlier releases took it from: the first source's folder or, for some variables, the working folder.

// hostsFolder is the inventory that says who the servers are.
func (t *translator) hostsFolder() string {
	return t.source.HostsFolder(groupControlPlane, "kube-master")
}

// locate resolves the path of an add-on or a manifest. It chooses none of two meanings, since the wrong one would change a live cluster.
func (r *reader) locate(variable, path string) (string, error) {
	if filepath.IsAbs(path) {
		return path, nil
	}
	start := r.t.source.Start(r.host, variable, path, r.t.source.Dir())
	return filepath.Join(start.Dir, path), start.Ambiguity(path)
}

// locateSource resolves the path of a file that hosts get. The one beside the file that names it wins over the first source's.
func (r *reader) locateSource(variable, path string) (string, error) {
	expanded := inventory.ExpandPath(path)
	if filepath.IsAbs(expanded) {
		return expanded, nil
	}
	start := r.t.source.Start(r.host, variable, expanded, r.t.source.Dir())
	err := start.Ambiguity(expanded)
	if err != nil && len(start.Rivals) == 0 {
		r.warn(variable, "%v", err).instead("The first is taken.")
		err = nil
	}
	return below(start.Dir, expanded), err
}

// localPath reads a variable whose path may start at the working folder. A text that is found nowhere stays as it is.
func (r *reader) localPath(variable string) string {
	path := r.Text(variable)
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	start := r.t.source.Start(r.host, variable, path, ".")
	if err := start.Ambiguity(path); start.Former != "" {
		r.warn(variable, "%v", err).instead("The one in the working folder is taken.")
	} else if err != nil {
		r.refuse(variable, "%v", err)
	} else if _, missing := os.Stat(path); start.Found && missing != nil {
		return below(start.Dir, path)
	}
	return path
}

// below keeps the folder in front of a path with "..", by which a saved plan knows the same path in another checkout.
func below(dir, path string) string {
	clean, spelled := filepath.Join(dir, path), dir+string(filepath.Separator)+filepath.Clean(path)
	one, _ := os.Stat(clean) // what is missing is the same as nothing
	if other, _ := os.Stat(spelled); os.SameFile(one, other) {
		return spelled
	}
	return clean
}

// folderNaming returns the inventory of the file that gives a variable one of its texts.
func (r *reader) folderNaming(variable, text string) string {
	folders := pick.Map(r.t.source.Namers(r.host, variable, text), func(at inventory.Origin) string { return r.t.source.FolderOf(at.File) })
	return cmp.Or(append(folders, r.t.hostsFolder())...)
}

func (t *translator) readCredentialsDir() string {
	return t.readStore("credentials_dir", func(dir string) []string {
		return []string{spec.Local{CredentialsDir: dir}.TokenPath(), spec.Local{CredentialsDir: dir}.OldTokensPath()}
	})
}

func (t *translator) readArtifactsDir() string {
	return t.readStore("artifacts_dir", func(dir string) []string {
		return []string{spec.Local{ArtifactsDir: dir}.KubeconfigPath(), filepath.Join(dir, "snapshots")}
	})
}

// readStore chooses a folder in which drover keeps what belongs to one cluster. That goes with the hosts' inventory,
// unless it is already kept elsewhere. contents names what shows that.
func (t *translator) readStore(variable string, contents func(dir string) []string) string {
	r := t.shared
	given, usual := r.Text(variable), strings.TrimSuffix(variable, "_dir")
	name, wanted, several := given, given, len(t.source.Folders()) > 1
	switch ofHost, err := t.source.Get(r.host, "inventory_dir"); {
	case err == nil && filepath.Clean(given) == filepath.Join(ofHost.Text, usual):
		if name = usual; several && t.source.FolderOf(given) != t.hostsFolder() {
			wanted = filepath.Join(t.hostsFolder(), name)
		}
	case given == "" || filepath.IsAbs(given) || r.get(variable).origin == "-e":
		return given
	case several:
		wanted = t.hostsFolder() + string(filepath.Separator) + name
	}
	var seen []os.FileInfo
	places := append([]string{wanted, given}, pick.Map(t.source.Folders(), func(dir string) string { return filepath.Join(dir, name) })...)
	inUse := pick.Where(places, func(dir string) bool {
		info, err := os.Stat(dir)
		known := slices.ContainsFunc(seen, func(other os.FileInfo) bool { return os.SameFile(info, other) })
		seen = append(seen, info)
		return err == nil && !known && slices.ContainsFunc(contents(dir), func(path string) bool { _, err := os.Stat(path); return err == nil })
	})
	switch {
	case len(inUse) == 0 || len(inUse) == 1 && inUse[0] == wanted:
		return wanted
	case len(inUse) == 1:
		r.warn(variable, "the cluster's %s are taken from %s, and belong in %s", usual, inUse[0], wanted).
			instead("Move them there. If they are another cluster's, move them to its inventory before you go on.")
	case inUse[0] == given:
		r.warn(variable, "%s hold %s, and the first is taken",
			words.List(inUse), usual).instead("Move the others to their own cluster's inventory.")
	default:
		r.refuse(variable, "%s hold %s, and either could be this cluster's", words.List(inUse), usual).
			instead("Keep this cluster's in " + wanted + ", and move the others to their own cluster's inventory.")
		if slices.Contains(inUse, given) {
			return given
		}
	}
	return inUse[0]
}
