// Package disk reads add-ons from the operator's disk: manifests, kustomizations, chart folders and values.
package disk

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/drover-rke2/drover/internal/addon"
	"github.com/drover-rke2/drover/internal/textfile"
	"github.com/drover-rke2/drover/inventory"
	"github.com/drover-rke2/drover/inventory/secrecy"
	"github.com/drover-rke2/drover/inventory/vault"
)

const templateSuffix = ".j2"

// Reader reads files. Only those that end in .j2 are templates, since many manifests hold braces of their own.
type Reader struct {
	Render func(template string) ([]byte, error)
}

// explain gives a parser's failure the words that an inventory's file gets, and finds what the parser has misread.
func explain(path string, content []byte, failure error) error {
	if strings.HasSuffix(path, templateSuffix) {
		path += " (rendered)"
	}
	return inventory.ExplainYAML(path, content, failure)
}

// readable converts UTF-16, and lines that end in a lone CR. In those the readers of manifests would see no "---",
// and silently keep only the first object. Other files stay as they are, byte for byte.
func readable(path string, content []byte) ([]byte, error) {
	text, err := textfile.Decode(content)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if converted := !bytes.HasSuffix(content, []byte(text)); converted || strings.Contains(text, "\r---") {
		return []byte(inventory.Text(content)), nil
	}
	return content, nil
}

func isManifest(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, filepath.Ext(strings.TrimSuffix(name, templateSuffix)))
}

func refuseSOPS(path string, content []byte) error {
	if secrecy.IsSOPS(string(content)) {
		return fmt.Errorf("%s is %w", path, secrecy.ErrSOPS)
	}
	return nil
}

func (r Reader) read(path string) ([]byte, error) {
	content, err := os.ReadFile(path)
	if err == nil {
		content, err = readable(path, content)
	}
	if err != nil {
		return nil, err
	}
	if vault.IsEncrypted(content) {
		return nil, fmt.Errorf("%s is encrypted as a whole; keep the secret in a variable, and use that in a %s file", path, templateSuffix)
	}
	if err := refuseSOPS(path, content); err != nil {
		return nil, err
	}
	if strings.HasSuffix(path, templateSuffix) {
		if content, err = r.Render(string(content)); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	return content, nil
}

// Manifests reads a file, or the YAML and JSON files below a folder in the order of their paths.
func (r Reader) Manifests(path string) ([]addon.Object, error) {
	var objects []addon.Object
	err := walk(path, func(file, relative string, isDir bool) error {
		name := filepath.Base(file)
		switch named := relative == "."; {
		case !named && strings.HasPrefix(name, "."):
			return fs.SkipDir
		case isDir || !named && !isManifest(name):
			return nil
		case slices.Contains(konfig.RecognizedKustomizationFileNames(), name):
			return fmt.Errorf("%s is a kustomization; name its folder with kustomize", file)
		}
		content, err := r.read(file)
		if err != nil {
			return err
		}
		found, err := addon.Parse(content)
		objects = append(objects, found...)
		return explain(file, content, err)
	})
	return objects, err
}

func (r Reader) Values(path string) (map[string]any, error) {
	content, err := r.read(path)
	if err != nil {
		return nil, err
	}
	values, err := addon.ParseMap(content)
	return values, explain(path, content, err)
}

// walk follows links, since a file that is passed over would read as an object to delete.
// visit returns fs.SkipDir to pass over a file or a folder.
func walk(root string, visit func(file, relative string, isDir bool) error) error {
	var descend func(relative string) error
	descend = func(relative string) error {
		file := filepath.Join(root, relative)
		info, statErr := os.Stat(file)
		if statErr == nil && !info.IsDir() && !info.Mode().IsRegular() {
			return fmt.Errorf("%s is neither a file nor a folder", file)
		}
		if err := visit(file, relative, statErr != nil || info.IsDir()); errors.Is(err, fs.SkipDir) {
			return nil
		} else if err != nil || statErr != nil || !info.IsDir() {
			return errors.Join(err, statErr)
		}
		entries, err := os.ReadDir(file)
		for _, entry := range entries {
			if err := descend(filepath.Join(relative, entry.Name())); err != nil {
				return err
			}
		}
		return err
	}
	return descend(".")
}

// Kustomize builds a base or an overlay as kubectl kustomize does: with no plugins, and no files outside a root.
func (r Reader) Kustomize(path string) (objects []addon.Object, err error) {
	// kustomize panics at some input, such as a name with a comma. That must not stop the commands for an outage.
	defer func() {
		if cause := recover(); cause != nil {
			objects, err = nil, fmt.Errorf("kustomize %s: %v; check the names and kinds of its objects", path, cause)
		}
	}()
	if _, err := os.Stat(path); err != nil {
		return nil, err
	}
	files := &readableFiles{FileSystem: filesys.MakeFsOnDisk()}
	built, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(files, path)
	if files.refusal != nil {
		return nil, files.refusal
	}
	var content []byte
	if err == nil {
		content, err = built.AsYaml()
	}
	if err != nil {
		for _, file := range files.read {
			if fault, located := errors.AsType[*inventory.Error](explain(file.path, file.content, err)); located {
				return nil, fault
			}
		}
		return nil, fmt.Errorf("kustomize %s: %w", path, err)
	}
	return addon.Parse(content)
}

type readableFiles struct {
	filesys.FileSystem
	// refusal is kept aside, since kustomize answers a file's error by trying it as a folder.
	refusal error
	// read holds the YAML files, for kustomize's errors name neither the line nor the cause.
	read []yamlFile
}

type yamlFile struct {
	path    string
	content []byte
}

func (f *readableFiles) ReadFile(path string) ([]byte, error) {
	content, err := f.FileSystem.ReadFile(path)
	var notText error
	if isManifest(path) {
		content, notText = readable(path, content)
		f.read, f.refusal = append(f.read, yamlFile{path, content}), cmp.Or(f.refusal, explain(path, content, nil))
	}
	f.refusal = cmp.Or(f.refusal, notText, refuseSOPS(path, content))
	return content, cmp.Or(err, notText)
}
