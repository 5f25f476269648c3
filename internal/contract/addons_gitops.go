package contract

import (
	"cmp"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/drover-rke2/drover/internal/addon"
	"github.com/drover-rke2/drover/internal/contract/table"
)

const gitopsVariable, policyVariable = "rke2_gitops", "rke2_ingress_policy"

var scpForm = regexp.MustCompile(`^([\w.-]+@[\w.-]+):/?(.+)$`)

func (a *addonReader) readGitOps() {
	e := a.shared.entryOf(gitopsVariable, "tool", "repository", "revision", "path", "username", "password", "ssh_key", "known_hosts", "needs")
	if e.fields == nil || !e.require("tool", "repository") {
		return
	}
	g := addon.GitOps{
		Tool: e.text("tool", table.Text), Repository: e.text("repository", table.Text),
		Revision: cmp.Or(e.text("revision", table.Text), "main"), Path: cmp.Or(e.text("path", table.Text), "."),
		Username: e.text("username", table.Text), Password: e.secret("password"), SSHKey: e.secret("ssh_key"),
		KnownHosts: e.text("known_hosts", table.Block),
	}
	scp := scpForm.FindStringSubmatch(g.Repository)
	overSSH := scp != nil || strings.HasPrefix(g.Repository, "ssh://")
	_, isNumber := e.fields["revision"].(float64)
	switch {
	case g.Tool != addon.ArgoCD && g.Tool != addon.Flux:
		e.refuse("tool must be argocd or flux")
		return
	case !overSSH && !strings.HasPrefix(g.Repository, "https://") && !strings.HasPrefix(g.Repository, "http://"):
		e.refuse("repository must be an https:// or ssh:// URL, or user@host:path")
	case overSSH != (g.SSHKey != "") || overSSH && g.Password != "":
		e.refuse("a repository over SSH needs ssh_key, and one over HTTPS takes username and password")
	case overSSH && g.Tool == addon.Flux && g.KnownHosts == "":
		e.refuse("needs known_hosts, since Flux trusts no SSH host by itself")
	case isNumber:
		e.refuse("revision must be in quotes, since YAML reads 1.10 as 1.1")
	}
	if g.Password != "" {
		g.Username = cmp.Or(g.Username, "git") // a token goes with any name
	}
	if scp != nil && g.Tool == addon.Flux {
		g.Repository = "ssh://" + scp[1] + "/" + scp[2]
	}
	tool := a.find(g.Tool)
	if tool == nil {
		tool = a.add(a.fromCatalogue(e, g.Tool, g.Tool))
		tool.onRequest = true
	}
	listed, _ := addon.Catalogue(g.Tool)
	if g.Namespace = listed.Namespace; tool.chart != nil {
		g.Namespace = tool.chart.Namespace
		if g.Tool == addon.ArgoCD && g.KnownHosts != "" {
			tool.chart.Values = merged(tree{"configs": tree{"ssh": tree{"extraHosts": g.KnownHosts}}}, tool.chart.Values)
		}
	}
	objects, err := g.Objects()
	a.addObjects(e, addon.RootAddon, objects, err, appendNew([]string{g.Tool}, e.words("needs")...)...).onRequest = true
}

func (a *addonReader) readIngressPolicy() {
	const name, required = "ingress-policy", "required_annotations"
	e := a.shared.entryOf(policyVariable, "require_class", required, "enforce")
	a.policy = addon.IngressPolicy{RequireClass: e.on("require_class"), Annotations: map[string]string{}}
	if _, withValues := spelled(e.fields[required]).(tree); withValues {
		a.policy.Annotations = e.entry(required).texts()
	} else {
		for _, key := range e.words(required) {
			a.policy.Annotations[key] = ""
		}
	}
	for key := range a.policy.Annotations {
		if len(validation.IsQualifiedName(strings.ToLower(key))) > 0 {
			e.refuse("%s: %q cannot be the name of an annotation", required, key)
		}
	}
	switch enforce := e.text("enforce", table.Text); {
	case enforce == "" || enforce == "none" || enforce == "false":
	case !a.policy.RequireClass && len(a.policy.Annotations) == 0:
		e.refuse("has nothing to enforce; set require_class or %s", required)
	case enforce == "admission_policy":
		objects, err := a.policy.AdmissionPolicy()
		a.addObjects(e, name, objects, err)
	case enforce == addon.Kyverno:
		objects, err := a.policy.KyvernoPolicy()
		// Kyverno may also be there by other means.
		if d := a.addObjects(e, name, objects, err); a.find(addon.Kyverno) != nil {
			d.needs = []string{addon.Kyverno}
		}
	default:
		e.refuse("enforce must be admission_policy, kyverno or none")
	}
}
