package inventory

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/words"
)

// Folders returns the absolute folders of the sources, in their order.
func (inv *Inventory) Folders() []string { return slices.Clone(inv.folders) }

// FolderOf returns the folder of the source that holds a file, or nothing.
func (inv *Inventory) FolderOf(file string) (holder string) {
	for _, folder := range inv.folders {
		if rest, err := filepath.Rel(folder, absolute(file)); isFile(file) && err == nil && filepath.IsLocal(rest) && len(folder) > len(holder) {
			holder = folder
		}
	}
	return holder
}

// HostsFolder returns the folder of the source that first puts a host into one of the groups, or else Dir.
func (inv *Inventory) HostsFolder(groups ...string) string {
	for ; len(groups) > 0; groups = groups[1:] {
		if g := inv.groups[groups[0]]; g != nil && g.filledBy != "" {
			return cmp.Or(inv.FolderOf(g.filledBy), inv.dir)
		}
		_, children := inv.Members(groups[0])
		groups = pick.Add(slices.Clip(groups), children...)
	}
	return inv.dir
}

// isFile tells the File of an Origin from a flag.
func isFile(name string) bool { return name != "" && name != extraOrigin.File && name != "-i" }

// Start says where a relative path starts.
type Start struct {
	// Dir is the folder in which the path was found or, without Found, where it belongs.
	Dir   string
	Found bool
	// Rivals are the folders in which the path leads to something else, and which have as good a claim.
	Rivals []string
	// Former is the fallback that was asked for, if the path leads to something else there.
	Former string
}

// Ambiguity returns an error if the path can mean several things.
func (s Start) Ambiguity(path string) error {
	if len(s.Rivals) == 0 && s.Former == "" {
		return nil
	}
	dirs := pick.Where(slices.Concat([]string{s.Dir, s.Former}, s.Rivals), func(dir string) bool { return dir != "" })
	meanings := pick.Map(dirs, func(dir string) string { return filepath.Join(dir, path) })
	return fmt.Errorf("%s can mean each of %s; rename one, or write a path that leads to only one, such as %s",
		path, words.List(meanings), filepath.Join("..", filepath.Base(s.Dir), path))
}

// start looks in the inventory of each file that names the path, then in those files' own folders, and then in every source's.
// A path that is found there has any of the spellings. former is where it is looked for last.
func (inv *Inventory) start(namers []Origin, former string, spellings ...string) Start {
	var homes, beside []string
	for _, at := range namers {
		if home := inv.FolderOf(at.File); home != "" {
			homes = append(homes, home)
		}
		if isFile(at.File) {
			beside = append(beside, filepath.Dir(absolute(at.File)))
		}
	}
	// With one source there is nothing to choose from.
	if len(inv.folders) < 2 {
		homes = []string{inv.dir}
	}
	var seen []os.FileInfo
	isNew := func(dir string) bool {
		for _, path := range spellings {
			if info, err := os.Stat(filepath.Join(dir, path)); err == nil {
				known := slices.ContainsFunc(seen, func(other os.FileInfo) bool { return os.SameFile(info, other) })
				seen = append(seen, info)
				return !known
			}
		}
		return false
	}
	for _, dirs := range [][]string{homes, beside, inv.folders, {former}} {
		if found := pick.Where(dirs, isNew); len(found) > 0 {
			start := Start{Dir: found[0], Found: true, Rivals: found[1:]}
			if isNew(former) {
				start.Former = former
			}
			return start
		}
	}
	return Start{Dir: slices.Concat(homes, beside, []string{former})[0]}
}

// Start finds where a relative path starts that is the value of a host's variable, or a text inside it.
// former is the folder at which such a path has started so far.
func (r *Resolver) Start(host, name, path, former string) Start {
	return r.inv.start(r.Namers(host, name, path), former, path)
}

// Namers returns the places that give a variable one of its texts. Where a template joins the lists of several
// files, each item is named by its own.
func (r *Resolver) Namers(host, name, text string) []Origin {
	r.mu.Lock()
	defer r.mu.Unlock()
	view, err := r.view(host)
	if err != nil {
		return nil
	}
	v := r.find(view, name)
	if v == nil {
		return nil
	}
	drawnOn := []read{{found: v}}
	if o := r.recall(view, v); o != nil {
		drawnOn = append(drawnOn, o.reads...)
	}
	var whole, parts []Origin
	for _, read := range drawnOn {
		if read.found == nil {
			continue
		}
		mapLeaves(spot{}, read.found.value, func(_ spot, leaf any) any {
			written, isText := asText(leaf)
			t, isTemplate := leaf.(*template)
			switch {
			case !isText || written == "":
			case written == text:
				whole = append(whole, read.found.origin)
			case isTemplate && (strings.Contains(written, text) || r.renders(view, t, text)),
				strings.HasPrefix(text, strings.TrimSuffix(written, "/")+"/"):
				parts = append(parts, read.found.origin)
			}
			return nil
		})
	}
	if whole != nil {
		return whole
	} else if parts != nil {
		return parts
	}
	return []Origin{v.origin}
}

func (r *Resolver) renders(view *hostView, t *template, text string) bool {
	if o := r.recall(view, t); o != nil {
		rendered, _ := new(Value).plain(o.data).(string)
		return rendered == text
	}
	return false
}

// lookupDir serves the file and password lookups of a template.
func (s *scope) lookupDir(t *template) func(name, subfolder string) (string, error) {
	return func(name, subfolder string) (string, error) {
		// Ansible looks beside the playbook.
		if dir := s.inv.playbookDir; dir != "" && (exists(filepath.Join(dir, subfolder, name)) || exists(filepath.Join(dir, name))) {
			return absolute(dir), nil
		}
		start := s.inv.start([]Origin{t.origin}, s.inv.dir, filepath.Join(subfolder, name), name)
		return start.Dir, start.Ambiguity(name)
	}
}
