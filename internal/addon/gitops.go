package addon

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"strings"
)

// The GitOps tools, by their names in the catalogue.
const (
	ArgoCD = "argocd"
	Flux   = "flux"
)

// RootAddon holds the objects that point the tool at the repository.
const RootAddon = "gitops-root"

// GitOps is the repository that drives the cluster.
type GitOps struct {
	Tool, Namespace            string
	Repository, Revision, Path string
	Username, Password         string
	SSHKey, KnownHosts         string
}

const rootName, loginName = "root", "root-repository"

// Objects returns the root Application or Kustomization last, after what it draws on.
func (g GitOps) Objects() ([]Object, error) {
	object := func(apiVersion, kind, name string, spec map[string]any) map[string]any {
		return map[string]any{
			"apiVersion": apiVersion, "kind": kind, "metadata": map[string]any{"name": name, "namespace": g.Namespace}, "spec": spec,
		}
	}
	var documents []map[string]any
	login := func(labels map[string]any, data map[string]string) bool {
		if g.Password == "" && g.SSHKey == "" {
			return false
		}
		maps.DeleteFunc(data, func(_, value string) bool { return value == "" })
		metadata := map[string]any{"name": loginName, "namespace": g.Namespace}
		if labels != nil {
			metadata["labels"] = labels
		}
		documents = append(documents, map[string]any{"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data})
		return true
	}
	if g.Tool == ArgoCD {
		login(map[string]any{"argocd.argoproj.io/secret-type": "repository"},
			map[string]string{"type": "git", "url": g.Repository, "username": g.Username, "password": g.Password, "sshPrivateKey": g.SSHKey})
		// Without Argo CD's finalizer, deleting the root deletes nothing else.
		return NewObjects(append(documents, object("argoproj.io/v1alpha1", "Application", rootName, map[string]any{
			"project":     "default",
			"source":      map[string]any{"repoURL": g.Repository, "targetRevision": g.Revision, "path": g.Path},
			"destination": map[string]any{"server": "https://kubernetes.default.svc", "namespace": g.Namespace},
			"syncPolicy":  map[string]any{"automated": map[string]any{"prune": true, "selfHeal": true}},
		}))...)
	}
	source := map[string]any{"url": g.Repository, "interval": "1m", "ref": map[string]any{fluxRefKind(g.Revision): g.Revision}}
	if login(nil, map[string]string{"username": g.Username, "password": g.Password, "identity": g.SSHKey, "known_hosts": g.KnownHosts}) {
		source["secretRef"] = map[string]any{"name": loginName}
	}
	// Flux undoes drift at each interval.
	return NewObjects(append(documents, object("source.toolkit.fluxcd.io/v1", "GitRepository", rootName, source),
		object("kustomize.toolkit.fluxcd.io/v1", "Kustomization", rootName, map[string]any{
			"sourceRef": map[string]any{"kind": "GitRepository", "name": rootName},
			"path":      g.Path, "interval": "5m", "retryInterval": "1m", "prune": true, "deletionPolicy": "Orphan",
		}))...)
}

// Synced reads a live root Application or Kustomization, and returns the revision that it has applied.
func Synced(root Object) (revision string, err error) {
	if root.Ref().Kind == "Kustomization" {
		ready := root.Condition("Ready")
		if ready.Text("status") == "True" && root.Number("status", "observedGeneration") == root.Number("metadata", "generation") {
			return root.Text("status", "lastAppliedRevision"), nil
		}
		if ready.Text("status") == "True" || ready == nil {
			return "", errors.New("Flux has not looked at it yet")
		}
		return "", fmt.Errorf("%s: %s", ready.Text("reason"), ready.Text("message"))
	}
	for _, condition := range root.Items("status", "conditions") {
		if kind := condition.Text("type"); strings.HasSuffix(kind, "Error") {
			return "", fmt.Errorf("%s: %s", kind, condition.Text("message"))
		}
	}
	for _, field := range []string{"repoURL", "targetRevision", "path"} {
		if root.Text("status", "sync", "comparedTo", "source", field) != root.Text("spec", "source", field) {
			return "", errors.New("Argo CD has not looked at it yet")
		}
	}
	if status := root.Text("status", "sync", "status"); status != "Synced" {
		return "", fmt.Errorf("%s: %s", cmp.Or(status, "Unknown"), cmp.Or(root.Text("status", "operationState", "message"), "no sync has ended"))
	}
	return root.Text("status", "sync", "revision"), nil
}

var commit = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)

// fluxRefKind says what a revision is, since Flux has a field for each kind.
func fluxRefKind(revision string) string {
	switch {
	case commit.MatchString(revision):
		return "commit"
	case strings.HasPrefix(revision, "refs/"):
		return "name"
	}
	return "branch"
}
