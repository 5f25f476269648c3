package charts

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"github.com/drover-rke2/drover/e2e/internal/cache"
)

// memo does each piece of work once. Most charts, values and objects are the same in many releases and inventories.
type memo[T any] struct{ done sync.Map }

func (m *memo[T]) get(key string, work func() (T, error)) (T, error) {
	once, _ := m.done.LoadOrStore(key, sync.OnceValues(work))
	return once.(func() (T, error))()
}

type chart struct {
	dir, key, version string
	defaults          tree
	// templates is the text of all that can read a value.
	templates string
	// files are those that Helm stores with a release, which leaves out subcharts.
	files []file
}

type file struct {
	Name string `json:"name"`
	Data []byte `json:"data"`
}

func loadChart(dir string) (*chart, error) {
	c, root := &chart{dir: dir}, os.DirFS(dir)
	var about struct{ Version string }
	err := fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(root, name)
		switch {
		case err != nil:
		case name == "Chart.yaml":
			err = yaml.Unmarshal(data, &about)
		case name == "values.yaml":
			err = yaml.Unmarshal(data, &c.defaults)
		case !strings.HasPrefix(name, "charts/"):
			c.files = append(c.files, file{name, data})
		}
		if strings.Contains(name, "templates/") || name == "values.yaml" { // a default may be a template
			c.templates += string(data)
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("the chart in %s: %w", dir, err)
	}
	c.version = about.Version
	c.key, err = cache.TreeKey(root)
	return c, err
}

// rendering is a release as Helm would install it.
type rendering struct {
	objects []object
	// stored is the content of its Secret.
	stored []byte
	faults []string
}

func (c *chart) render(helm string, r release, args []string) (*rendering, error) {
	values, err := json.Marshal(r.values)
	if err != nil {
		return nil, err
	}
	out, err := run(values, helm, append([]string{
		"template", r.name, c.dir, "--namespace", r.namespace, "--values", "-", "--include-crds", "--skip-tests",
	}, args...)...)
	if err != nil {
		return nil, err
	}
	made := &rendering{}
	if made.objects, err = parse(r.name, string(out)); err != nil {
		return nil, err
	}
	var manifest strings.Builder
	for _, o := range made.objects {
		if o.owned || o.GetAnnotations()[hook] != "" {
			manifest.WriteString(o.source)
		}
	}
	for _, path := range paths(r.values) {
		if !c.reads(path, manifest.String()) {
			made.faults = append(made.faults, "the chart does not read "+strings.Join(path, "."))
		}
	}
	var packed bytes.Buffer
	packer, _ := gzip.NewWriterLevel(&packed, gzip.BestCompression) // the level is valid
	err = json.NewEncoder(packer).Encode(tree{"files": c.files, "values": c.defaults, "config": r.values, "manifest": manifest.String()})
	err = errors.Join(err, packer.Close())
	made.stored = base64.StdEncoding.AppendEncode(nil, packed.Bytes())
	return made, err
}

// reads goes by the templates' text: they name the value, or they take a map above it, and its key is in them or in the result.
func (c *chart) reads(path []string, manifest string) bool {
	named := func(path []string) bool { return mentions(c.templates, ".Values."+strings.Join(path, ".")) }
	if named(path) || len(path) > 1 && mentions(c.templates, "$values."+strings.Join(path, ".")) {
		return true
	}
	key := path[len(path)-1]
	for n := 1; n < len(path); n++ {
		if named(path[:n]) {
			return strings.Contains(manifest, key) || mentions(c.templates, "."+key)
		}
	}
	return false
}

var goesOn = regexp.MustCompile(`^[\w.]`)

func mentions(text, name string) bool {
	return slices.ContainsFunc(strings.Split(text, name)[1:], func(after string) bool { return !goesOn.MatchString(after) })
}

// paths leads to each value that is not a map of further ones.
func paths(values tree) (all [][]string) {
	for _, key := range slices.Sorted(maps.Keys(values)) {
		below, _ := values[key].(tree)
		if len(below) == 0 {
			all = append(all, []string{key})
		}
		for _, path := range paths(below) {
			all = append(all, append([]string{key}, path...))
		}
	}
	return all
}

const hook = "helm.sh/hook"

var (
	crdsFolder = regexp.MustCompile(`^# Source: [^/]+(/charts/[^/]+)*/crds/`)
	parsed     memo[tree]
)

func parse(owner, stream string) (objects []object, err error) {
	inCRDs := false
	for source := range strings.SplitSeq("\n"+stream, "\n---\n") {
		if strings.HasPrefix(source, "# Source: ") {
			inCRDs = crdsFolder.MatchString(source)
		}
		content, err := parsed.get(source, func() (content tree, err error) {
			err = utilyaml.Unmarshal([]byte(source+"\n"), &content)
			return content, err
		})
		if err != nil {
			return nil, err
		}
		if content != nil {
			o := object{Unstructured: &unstructured.Unstructured{Object: content}, owner: owner, source: source}
			o.owned = !inCRDs && o.GetAnnotations()[hook] == ""
			objects = append(objects, o)
		}
	}
	return objects, nil
}
