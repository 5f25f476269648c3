package deploy

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sirupsen/logrus"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const kindsKey = "addon.k3s.cattle.io/gvks"

// scanner is the manifest controller.
type scanner struct {
	*api
	Options
	// applied holds each file's modification time at its last success.
	applied map[string]time.Time
}

// listFiles returns the sorted paths of the files below dir.
func listFiles(dir string) ([]string, error) {
	var paths []string
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			paths = append(paths, path)
		}
		return err
	})
	slices.Sort(paths)
	return paths, err
}

func isManifest(path string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(path)))
}

// disabled reports whether a file, or a folder that holds it, is named in the list.
func (o Options) disabled(path string) bool {
	name := strings.TrimPrefix(path, filepath.Clean(o.Dir)+"/")
	return slices.ContainsFunc(o.Disabled, func(item string) bool {
		return strings.HasPrefix(name, item+"/") || isManifest(name) && strings.TrimSuffix(filepath.Base(name), filepath.Ext(name)) == item
	})
}

// ignored reports whether a file is passed over. A .skip file hides its namesakes in every subfolder.
func ignored(path string, all []string) bool {
	name := filepath.Base(path)
	return !isManifest(name) || strings.HasPrefix(name, ".") ||
		slices.ContainsFunc(all, func(other string) bool { return filepath.Base(other) == name+".skip" })
}

func addonName(path string) string {
	name, _, _ := strings.Cut(filepath.Base(path), ".")
	return name
}

func addonSet(name string) objectSet {
	const prefix = "objectset.rio.cattle.io/"
	return objectSet{
		namespace: metav1.NamespaceDefault,
		labels:    map[string]string{prefix + "hash": digest(name)},
		annotations: map[string]string{
			prefix + "id": "", prefix + "owner-gvk": "k3s.cattle.io/v1, Kind=Addon",
			prefix + "owner-name": name, prefix + "owner-namespace": metav1.NamespaceSystem,
		},
	}
}

// scan applies the files that changed, or with force all of them. A file that has gone changes nothing.
func (s *scanner) scan(ctx context.Context, force bool) error {
	paths, err := listFiles(s.Dir)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	var errs []error
	for _, path := range paths {
		if s.disabled(path) {
			err = s.withdraw(ctx, path)
		} else if !ignored(path, paths) {
			err = s.deployIfTouched(ctx, path, force)
		}
		if err != nil {
			errs, err = append(errs, fmt.Errorf("failed to process %s: %w", path, err)), nil
		}
	}
	return errors.Join(errs...)
}

func (s *scanner) deployIfTouched(ctx context.Context, path string, force bool) error {
	info, err := os.Lstat(path)
	if err != nil || !force && info.ModTime().Equal(s.applied[path]) {
		return err
	}
	if err := s.deploy(ctx, path, force); err != nil {
		return err
	}
	s.applied[path] = info.ModTime()
	return nil
}

func (s *scanner) addon(ctx context.Context, path string) (*object, error) {
	return s.Resource(addons).Namespace(metav1.NamespaceSystem).Get(ctx, addonName(path), metav1.GetOptions{})
}

func (s *scanner) deploy(ctx context.Context, path string, force bool) error {
	addon, err := s.addon(ctx, path)
	if apierrors.IsNotFound(err) {
		blank := fields{"metadata": fields{"name": addonName(path), "namespace": metav1.NamespaceSystem}, "spec": fields{"source": path}}
		if err = s.create(ctx, addons, "Addon", blank); err == nil {
			addon, err = s.addon(ctx, path)
		}
	}
	if err != nil {
		return err
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return s.failed(ctx, addon, "Read", path, err)
	}
	checksum := fmt.Sprintf("%x", sha256.Sum256(content))
	if !force && checksum == text(addon, "spec", "checksum") {
		return nil
	}
	objects, err := parseObjects(content)
	if err != nil {
		return s.failed(ctx, addon, "Parse", path, err)
	}
	if err := s.applySet(ctx, addonSet(addon.GetName()), objects, addon.GetAnnotations()[kindsKey]); err != nil {
		return s.failed(ctx, addon, "Apply", path, err)
	}
	s.record(ctx, addon, "Normal", "AppliedManifest", fmt.Sprintf("Applied manifest at %q", path))
	return s.patch(ctx, addons, addon, fields{
		"metadata": fields{"annotations": fields{kindsKey: kindsOf(objects)}},
		"spec":     fields{"source": path, "checksum": checksum},
	})
}

// withdraw deletes a disabled file's objects, the file, and its Addon.
func (s *scanner) withdraw(ctx context.Context, path string) error {
	addon, err := s.addon(ctx, path)
	if apierrors.IsNotFound(err) {
		return os.Remove(path)
	} else if err != nil {
		return err
	}
	if err := s.applySet(ctx, addonSet(addon.GetName()), nil, addon.GetAnnotations()[kindsKey]); err != nil {
		return err
	}
	if err := os.Remove(path); err != nil {
		return err
	}
	return s.remove(ctx, addons, addon)
}

func (s *scanner) failed(ctx context.Context, addon *object, step, path string, err error) error {
	s.record(ctx, addon, "Warning", step+"ManifestFailed", fmt.Sprintf("%s manifest at %q failed: %v", step, path, err))
	return err
}

// record writes an Event, or renews the one that says the same.
func (s *scanner) record(ctx context.Context, addon *object, severity, reason, message string) {
	now := time.Now().UTC().Format(time.RFC3339)
	event := fields{
		"metadata": fields{"name": addon.GetName() + "." + digest(addon.GetUID(), message)[:16], "namespace": addon.GetNamespace()},
		"involvedObject": fields{
			"apiVersion": addon.GetAPIVersion(), "kind": addon.GetKind(), "namespace": addon.GetNamespace(),
			"name": addon.GetName(), "uid": addon.GetUID(),
		},
		"type": severity, "reason": reason, "message": message, "source": fields{"component": "deploy"},
		"firstTimestamp": now, "lastTimestamp": now,
	}
	err := s.patch(ctx, events, &object{Object: event}, fields{"lastTimestamp": now})
	if apierrors.IsNotFound(err) {
		err = s.create(ctx, events, "Event", event)
	}
	if err != nil {
		logrus.Warnf("Unable to write event: %v", err)
	}
}
