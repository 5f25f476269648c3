package contract

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/drover-rke2/drover/internal/contract/table"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/inventory"
)

var (
	packageName = regexp.MustCompile(`^[A-Za-z0-9]([-A-Za-z0-9+._]*[A-Za-z0-9+])?$`)
	hookName    = regexp.MustCompile(`^[\pL\pN][-\pL\pN_. ]{0,59}$`)
	moments     = []spec.Moment{spec.Prepare, spec.BeforeDrain, spec.BeforeRestart, spec.AfterReady, spec.BeforeRemove}
)

const hookTimeout = 5 * time.Minute

// readSite comes last for a node, since its files must keep clear of all others.
func (t *translator) readSite(r *reader, node *spec.Node) {
	node.Site = spec.Site{
		Packages: r.readPackages(), Files: append(t.readTrustedCAs(r), t.readSiteFiles(r, node)...), Hooks: t.readHooks(r),
		Firewall: r.Text("rke2_firewall") == "managed",
	}
}

func (r *reader) readPackages() []string {
	const variable = "rke2_packages"
	for _, name := range r.Words(variable) {
		if !packageName.MatchString(name) {
			r.refuse(variable, "%q is not the name of a package", name).instead("List names only, without versions or options.")
		} else if slices.Contains([]string{"rke2-server", "rke2-agent", "rke2-common"}, name) {
			r.refuse(variable, "drover installs %s itself, at the cluster's version", name).instead("Use rke2_install_method: rpm.")
		}
	}
	return pick.Add(nil, r.Words(variable)...)
}

func (t *translator) readHooks(r *reader) (hooks []spec.Hook) {
	for _, e := range r.entriesOf("rke2_hooks", "name", "at", "run", "script", "local", "timeout") {
		if !e.require("name", "at") {
			continue
		}
		hook := spec.Hook{Name: e.text("name", table.Text), At: spec.Moment(e.text("at", table.Text)), Timeout: e.timeout()}
		switch {
		case !hookName.MatchString(hook.Name):
			e.refuse("name must be at most 60 letters, digits, blanks, dots and dashes")
		case !slices.Contains(moments, hook.At):
			e.refuse("at must be one of %s", strings.Trim(fmt.Sprint(moments), "[]"))
		case slices.ContainsFunc(hooks, func(other spec.Hook) bool { return other.Name == hook.Name && other.At == hook.At }):
			e.refuse("there is already a hook %s at %s", hook.Name, hook.At)
		case e.has("run") == e.has("script"):
			e.refuse("needs exactly one of run and script")
		}
		if hook.Text = e.text("run", table.Block); e.has("script") {
			file := t.readSource(e, "script")
			if hook.Text = inventory.Text(file.Content); file.Source != "" || strings.ContainsRune(hook.Text, 0) {
				e.refuse("script must be a text of at most %d MiB", largestInMemory>>20).instead("Put a program in rke2_files, and run it.")
			} else if !isUnicode(file.Content) {
				e.refuse("script: %v", errNotUnicode)
			}
		}
		// The kernel would read this line, but the script may lie where nothing is executed.
		first, _, _ := strings.Cut(hook.Text, "\n")
		if hook.Interpreter = []string{"/bin/sh", "-e"}; strings.HasPrefix(first, "#!") && len(strings.Fields(first[2:])) > 0 {
			hook.Interpreter = strings.Fields(first[2:])
		}
		if e.on("local") {
			hook.LocalDir = r.folderNaming(e.variable, hook.Name)
		}
		hooks = append(hooks, hook)
	}
	return hooks
}

// timeout takes a bare number for seconds, as Ansible does.
func (e entry) timeout() time.Duration {
	text := cmp.Or(e.text("timeout", table.Text), hookTimeout.String())
	if strings.Trim(text, "0123456789") == "" {
		text += "s"
	}
	timeout, err := time.ParseDuration(text)
	if err != nil || timeout < time.Second {
		e.refuse("timeout must be a second or more, such as 90 or 10m")
	}
	return timeout
}
