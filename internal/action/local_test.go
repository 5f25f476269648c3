package action

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/drover-rke2/drover/internal/kube"
	"github.com/drover-rke2/drover/internal/rke2"
)

func readLocal(path string) string { return string(must(os.ReadFile(path))) }

func TestSaveTokenIsPrivate(t *testing.T) {
	inWorld(t, func(w *world) {
		path := w.TempDir() + "/token"
		w.OK(SaveToken{path, "secret"})
		w.Equal(readLocal(path), "secret\n")
		w.Equal(must(os.Stat(path)).Mode(), "-rw-------")
	})
}

func TestExportKubeconfigKeepsOnlyAnotherClustersFile(t *testing.T) {
	inWorld(t, func(w *world) {
		kubeconfig := func(ca string) string {
			return `{"current-context":"d","contexts":[{"name":"d","context":{"cluster":"d","user":"d"}}],
"clusters":[{"name":"d","cluster":{"certificate-authority-data":"` + ca + `"}}],
"users":[{"name":"d","user":{"client-certificate-data":"Y2VydA=="}}]}`
		}
		w.host("s1").On(rke2.KubeconfigPath, kubeconfig("b25l"), kubeconfig("b25l"), kubeconfig("dHdv"))
		export := ExportKubeconfig{"s1", w.TempDir() + "/admin.conf", kube.Export{ClusterName: "c", Endpoint: "api.example:6443"}}
		for _, files := range []int{1, 1, 2} {
			w.OK(export)
			w.Equal(len(must(filepath.Glob(export.Path+"*"))), files)
		}
		w.Has(readLocal(export.Path), "dHdv", "https://api.example:6443")
	})
}

func TestSetKubeconfigAsideSaysWhere(t *testing.T) {
	inWorld(t, func(w *world) {
		path := w.TempDir() + "/admin.conf"
		w.OK(Sequence{SaveToken{path, "old"}, SetKubeconfigAside{path}})
		w.Equal(must(filepath.Glob(path+"*")), []string{path + ".before-20000101T000000"})
		w.Has(w.Warned(), path+".before-20000101T000000")
	})
}

func TestFetchFileKeepsTheOldFileAtAFailure(t *testing.T) {
	inWorld(t, func(w *world) {
		to := w.TempDir() + "/file"
		w.host("h").Write("/etc/file", "content")
		w.OK(FetchFile{"h", "/etc/file", to, 0o700})
		w.Fails(FetchFile{"h", "/etc/missing", to, 0o700})
		w.Equal(readLocal(to)+must(os.Stat(to)).Mode().String(), "content-rwx------")
	})
}
