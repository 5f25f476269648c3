package disk

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/drover-rke2/drover/internal/textfile"
)

var r Reader

// folder writes the files into a new working folder, and returns its path.
func folder(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	t.Chdir(dir)
	return dir
}

func TestAChartPacksToTheSameBytesWithoutWhatItIgnores(t *testing.T) {
	files := map[string]string{
		"Chart.yaml": "name: app", "templates/a.yaml": "a", "templates/.a.swp": "", ".git/HEAD": "",
		".helmignore": "# notes\n*.bak\nci/\n/top.txt", "templates/a.bak": "", "ci/values.yaml": "", "top.txt": "", "files/top.txt": "",
	}
	one, other := folder(t, files), folder(t, files)
	touchErr := os.Chtimes(filepath.Join(other, "Chart.yaml"), time.Time{}, time.Unix(1, 0))
	archive, err := r.Chart(one)
	again, againErr := r.Chart(other)
	zip, zipErr := gzip.NewReader(bytes.NewReader(archive))
	if err := errors.Join(touchErr, err, againErr, zipErr); err != nil || !bytes.Equal(archive, again) {
		t.Fatalf("the archives differ, or: %v", err)
	}
	var names []string
	for entries := tar.NewReader(zip); ; {
		header, err := entries.Next()
		if err != nil {
			break
		}
		names = append(names, header.Name)
	}
	if got := strings.Join(names, " "); got != "app/.helmignore app/Chart.yaml app/files/top.txt app/templates/a.yaml" {
		t.Errorf("it holds %s", got)
	}
}

// A file that is passed over would read as objects to delete.
func TestManifestsFollowLinksAndRefuseABrokenOne(t *testing.T) {
	folder(t, map[string]string{"shared/a.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}", "app/.hidden.yaml": "{"})
	if err := os.Symlink("../shared", "app/shared"); err != nil {
		t.Fatal(err)
	}
	if objects, err := r.Manifests("app"); err != nil || len(objects) != 1 {
		t.Errorf("%d objects: %v", len(objects), err)
	}
	if err := os.RemoveAll("shared"); err != nil {
		t.Fatal(err)
	}
	if _, err := r.Manifests("app"); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("with a broken link: %v", err)
	}
}

func TestEveryObjectIsReadHoweverTheFileWasSaved(t *testing.T) {
	const two = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: b}\n"
	for name, content := range map[string]string{
		"CRLF with a mark": "\ufeff" + strings.ReplaceAll(two, "\n", "\r\n"),
		"CR":               strings.ReplaceAll(two, "\n", "\r"),
		"UTF-16":           "\xff\xfe" + strings.Join(strings.Split(two, ""), "\x00") + "\x00",
	} {
		folder(t, map[string]string{"two.yaml": content, "kustomization.yaml": "resources: [two.yaml]"})
		listed, listErr := r.Manifests("two.yaml")
		built, buildErr := r.Kustomize(".")
		if len(listed) != 2 || len(built) != 2 {
			t.Errorf("%s: %d objects (%v), and %d through kustomize (%v)", name, len(listed), listErr, len(built), buildErr)
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	folder(t, map[string]string{
		"values.yaml":        "class:\n  isDefault:\u00a0false\n",
		"a.yaml":             "{apiVersion: v1, kind: ConfigMap, metadata: {name: 'a, b'}}",
		"kustomization.yaml": "{resources: [a.yaml], namespace: web, patches: [{target: {name: c}, patch: '- {op: remove, path: /data}'}]}",
	})
	if _, err := r.Values("values.yaml"); err == nil || !strings.Contains(err.Error(), "values.yaml:2: a no-break space") {
		t.Errorf("values: %v", err)
	}
	if _, err := r.Kustomize("."); err == nil || !strings.Contains(err.Error(), "check the names") {
		t.Errorf("kustomize: %v", err)
	}
}

func TestUTF16WithoutAMarkIsRefusedByName(t *testing.T) {
	folder(t, map[string]string{"a.yaml": "a\x00:\x00", "kustomization.yaml": "resources: [a.yaml]"})
	_, listErr := r.Manifests("a.yaml")
	_, buildErr := r.Kustomize(".")
	if !errors.Is(listErr, textfile.ErrNotText) || !errors.Is(buildErr, textfile.ErrNotText) {
		t.Errorf("got %v, and %v through kustomize", listErr, buildErr)
	}
}

func TestYAMLMistakesGetTheInventorysMessages(t *testing.T) {
	const first = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n---\n"
	const head = first + "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: b\n"
	for content, want := range map[string]string{
		first + "apiVersion: v1\nkind:\u00a0ConfigMap\nmetadata: {}\n": `a.yaml:[67]: (?s:.*)no-break space`,
		head + "data:\n\u00a0\u00a0key: value\n":                       "a.yaml:10: a no-break space",
		head + "data:\n\tkey: value\n":                                 "a.yaml:10: .*indented with a tab",
		head + "data:\n  key: {{ value }}\n":                           `a.yaml:10: (?s:.*)\.j2 is a template`,
		head + "data:\n  key: caf\xe9\n":                               "a.yaml:10: .*not valid UTF-8",
		"```yaml\n" + head + "```\n":                                   "a.yaml:1: .*Markdown fence",
		head + "data:\n  a: |\n    Note:\u00a0text\n  b: 1\u00a0kg\n":  "^<nil>$",
	} {
		folder(t, map[string]string{"a.yaml": content, "kustomization.yaml": "resources: [a.yaml]"})
		_, listErr := r.Manifests("a.yaml")
		_, buildErr := r.Kustomize(".")
		for _, err := range []error{listErr, buildErr} {
			if !regexp.MustCompile(want).MatchString(fmt.Sprint(err)) {
				t.Errorf("%q: got %v, want %s", content, err, want)
			}
		}
	}
}
