package kube

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
)

func TestWhoGetsNoCertificate(t *testing.T) {
	for want, user := range map[string]User{
		"":                          {"ana@example.com", []string{"dev", "ops team"}, 10 * time.Minute},
		"system:masters is refused": {"ana", []string{"dev", "system:masters"}, time.Hour},
		"system:node:a is refused":  {"system:node:a", nil, time.Hour},
		"is empty":                  {"", nil, time.Hour},
		"a space at an end":         {"ana", []string{" system:masters"}, time.Hour},
		"no less than 10m":          {"ana", nil, 9 * time.Minute},
	} {
		wantError(t, user.Check(), want)
	}
}

func TestADeniedRequestIsDeleted(t *testing.T) {
	deleted := make(chan string, 1)
	client := clientOf(t, newHost(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if w.Header().Set("Content-Type", "application/json"); r.Method == http.MethodDelete {
			deleted <- r.URL.Path
		}
		_, _ = w.Write([]byte(`{"status": {"conditions": [{"type": "Denied", "message": "not today"}]}}`))
	})))
	_, err := client.Issue(t.Context(), User{"ana", nil, time.Hour})
	if wantError(t, err, "Denied: not today"); len(deleted) != 1 {
		t.Error("the request stays")
	}
}

func TestOnlyARoleThatExistsGrantsAnything(t *testing.T) {
	const root = "/apis/rbac.authorization.k8s.io/v1/"
	binding := func(kind, name, role string) rbacv1.RoleBinding {
		return rbacv1.RoleBinding{
			ObjectMeta: metav1.ObjectMeta{Namespace: "shop"}, Subjects: []rbacv1.Subject{{Kind: kind, Name: name}},
			RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: role},
		}
	}
	filled := rbacv1.ClusterRole{Rules: []rbacv1.PolicyRule{{}}}
	client, _ := serve(t, map[string]any{
		root + "rolebindings": rbacv1.RoleBindingList{Items: []rbacv1.RoleBinding{
			binding("Group", "dev", "edit"), binding("User", "ana", "gone"),
			binding("User", "dev", "view"), binding("ServiceAccount", "ana", "view"),
		}},
		root + "clusterrolebindings": rbacv1.RoleBindingList{Items: []rbacv1.RoleBinding{binding("User", "ana", "view")}},
		root + "clusterroles/edit":   filled, root + "clusterroles/view": filled,
	})
	grants, err := client.Grants(t.Context(), User{Name: "ana", Groups: []string{"dev"}})
	if err != nil || !slices.Equal(grants, []string{"edit in shop", "view everywhere"}) {
		t.Errorf("got %q, %v", grants, err)
	}
}

const othersKubeconfig = "\ufeffkind: Config\r\napiVersion: v1\r\ncurrent-context: ana@prod\r\n" +
	"clusters: [{name: prod, cluster: {server: 'https://other', certificate-authority: ca.crt}}]\r\n" +
	"users: [{name: ana, user: {token: kept}}]\r\ncontexts: [{name: ana@prod, context: {cluster: prod, user: ana}}]"

func TestMergeLeavesTheRest(t *testing.T) {
	dir := t.TempDir()
	missing, link, real := filepath.Join(dir, "missing"), filepath.Join(dir, "link"), filepath.Join(dir, "real")
	wantError(t, os.WriteFile(real, []byte(othersKubeconfig), 0o644), "")
	wantError(t, os.Symlink("real", link), "")
	t.Setenv("KUBECONFIG", missing+":"+link)
	merge := func(m Merge, cert string) Merge {
		t.Helper()
		m.ClusterName, m.ClusterID = "prod", "1a2b3c4d"
		m, err := m.Settle()
		wantError(t, err, "")
		wantError(t, m.Write(t.Context(), adminKubeconfig("https://ours", []byte("ca"), []byte(cert), []byte("key"))), "")
		return m
	}
	if m := merge(Merge{User: "ana"}, "first"); m.File != link || m.Context != "ana@prod-1a2b3c4d" {
		t.Errorf("merged as %+v", m)
	}
	// A renewal finds its entries behind a file that has come since, and keeps the namespace.
	wantError(t, os.WriteFile(missing, nil, 0o600), "")
	content, _ := os.ReadFile(real)
	const entry = "    user: ana@prod-1a2b3c4d\n"
	wantError(t, os.WriteFile(real, []byte(strings.Replace(string(content), entry, entry+"    namespace: shop\n", 1)), 0o600), "")
	merge(Merge{User: "ana"}, "second")
	if m := merge(Merge{User: "ben"}, "third"); m.Context != "ben@prod" {
		t.Errorf("merged as %+v", m)
	}

	got, err := clientcmd.LoadFromFile(real)
	if err != nil {
		t.Fatal(err)
	}
	ours := got.Contexts["ana@prod-1a2b3c4d"]
	if got.CurrentContext != "ana@prod" || got.Contexts["ana@prod"].Cluster != "prod" || got.AuthInfos["ana"].Token != "kept" ||
		got.Clusters["prod"].CertificateAuthority != "ca.crt" || len(got.Clusters) != 2 || len(got.Contexts) != 3 ||
		ours.Namespace != "shop" || string(got.AuthInfos[ours.AuthInfo].ClientCertificateData) != "second" {
		t.Errorf("got %+v", got)
	}
	if entries, _ := os.ReadDir(dir); len(entries) != 3 || entries[0].Type() != os.ModeSymlink {
		t.Errorf("the folder holds %v", entries)
	}
}

func TestWhatIsNotMergedInto(t *testing.T) {
	for content, want := range map[string]string{
		othersKubeconfig: "Name another with --context", "all: {hosts: {}}": "is no kubeconfig", "a: [": "is no kubeconfig", "# empty\n": "",
	} {
		file := filepath.Join(t.TempDir(), "config")
		wantError(t, os.WriteFile(file, []byte(content), 0o600), "")
		_, err := Merge{ClusterName: "prod", ClusterID: "1a2b3c4d", Context: "ana@prod", File: file}.Settle()
		wantError(t, err, want)
	}
	t.Setenv("KUBECONFIG", os.DevNull)
	_, err := Merge{}.Settle()
	wantError(t, err, "is not a file")
}
