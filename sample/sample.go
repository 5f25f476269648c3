// Package sample holds the repository that drover init writes.
package sample

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"text/template"
)

// Files are the sample's inventories, add-ons, Makefile and .gitignore. They are named one by one, so that
// credentials and artifacts of a run in this folder never get into the binary.
//
//go:embed Makefile .gitignore inventory/hosts.yml inventory/group_vars
//go:embed addons environments/*/hosts.yml environments/*/group_vars
var Files embed.FS

// templates have [[ ]] for brackets, since Jinja and GitHub use braces.
//
//go:embed templates
var templates embed.FS

const (
	single = "inventory"
	common = "common"
	// scratch is the inventory on which a pipeline restores its snapshots.
	scratch = "environments/drill"
)

var (
	clusterName = regexp.MustCompile(`^[a-z]([-a-z0-9]{0,30}[a-z0-9])?$`)
	pipelines   = map[string]string{"github": ".github/workflows/drover.yml", "gitlab": ".gitlab-ci.yml"}
)

// Layout says what kind of repository is wanted.
type Layout struct {
	// Version is the drover that the Makefile pins.
	Version string
	// Clusters each get an inventory above a common one, and the first is the default. Without any there is one inventory.
	Clusters []string
	// CI holds github or gitlab.
	CI []string
}

// Repository holds the content of files by their paths, with slashes.
type Repository map[string][]byte

// environment is one cluster, as the templates see it.
type environment struct{ Name, Common, Dir string }

// Sources is the value of ANSIBLE_INVENTORY.
func (e environment) Sources() string { return strings.TrimPrefix(e.Common+","+e.Dir, ",") }

func (l Layout) environments() (all []environment) {
	for _, name := range l.Clusters {
		all = append(all, environment{name, common, "environments/" + name})
	}
	if all == nil {
		return []environment{{Name: "cluster", Dir: single}}
	}
	return all
}

// Inventory is the folder of the default cluster's hosts.
func (l Layout) Inventory() string { return l.environments()[0].Dir }

func (l Layout) check() error {
	for i, name := range l.Clusters {
		switch {
		case !clusterName.MatchString(name):
			return fmt.Errorf("%q cannot name a cluster: use at most 32 lower-case letters, digits and dashes, and start with a letter", name)
		case name == common || name == path.Base(scratch):
			return fmt.Errorf("%q cannot name a cluster: the repository has another use for that name", name)
		case slices.Contains(l.Clusters[:i], name):
			return fmt.Errorf("the cluster %s is named twice", name)
		}
	}
	for _, name := range l.CI {
		if pipelines[name] == "" {
			return fmt.Errorf("there is no pipeline for %q: choose github or gitlab", name)
		}
	}
	return nil
}

// Frame returns what surrounds the clusters' inventories: the Makefile, .gitignore, ansible.cfg and the pipelines.
func (l Layout) Frame() (Repository, error) {
	if err := l.check(); err != nil {
		return nil, err
	}
	r, all := Repository{}, l.environments()
	first := all[0]
	drill := environment{Common: first.Common, Dir: scratch}
	errs := []error{r.copy("Makefile", "Makefile"), r.copy(".gitignore", ".gitignore"), r.render("ansible.cfg", "ansible.cfg", first)}
	r["Makefile"] = []byte(strings.NewReplacer(
		"DROVER_VERSION :=\n", "DROVER_VERSION := "+l.Version+"\n",
		"INVENTORY ?= inventory\n", "INVENTORY ?= "+first.Dir+"\n",
		"COMMON ?=\n", strings.TrimSpace("COMMON ?= "+first.Common)+"\n",
	).Replace(string(r["Makefile"])))
	for _, name := range l.CI {
		errs = append(errs, r.render(pipelines[name], name+".yml", map[string]any{"Clusters": all, "Drill": drill}),
			r.render(scratch+"/hosts.yml", "drill-hosts.yml", nil))
	}
	return r, errors.Join(errs...)
}

// Sample returns the Frame with commented inventories in it.
func (l Layout) Sample() (Repository, error) {
	r, err := l.Frame()
	if err != nil {
		return nil, err
	}
	if len(l.Clusters) == 0 {
		return r, errors.Join(r.copy(single, single), r.copy("addons", "addons"), r.copy("environments", "environments"))
	}
	errs := []error{
		r.copy(common+"/group_vars", single+"/group_vars"), r.render(common+"/group_vars/k8s_cluster/addons.yml", "common-addons.yml", nil),
	}
	for _, e := range l.environments() {
		errs = append(errs, r.render(e.Dir+"/hosts.yml", "hosts.yml", e), r.render(e.Dir+"/group_vars/k8s_cluster/cluster.yml", "cluster.yml", e))
	}
	return r, errors.Join(errs...)
}

// copy takes a file or a folder from Files.
func (r Repository) copy(to, from string) error {
	return fs.WalkDir(Files, from, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			r[to+strings.TrimPrefix(name, from)], err = Files.ReadFile(name)
		}
		return err
	})
}

func (r Repository) render(to, name string, data any) error {
	var text bytes.Buffer
	parsed, err := template.New(name).Delims("[[", "]]").ParseFS(templates, "templates/"+name)
	if err == nil {
		err = parsed.Execute(&text, data)
	}
	r[to] = text.Bytes()
	return err
}
