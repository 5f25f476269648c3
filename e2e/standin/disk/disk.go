// Package disk knows where RKE2 keeps its files.
package disk

import (
	"bytes"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Fixed paths.
const (
	DefaultData     = "/var/lib/rancher/rke2"
	AdminKubeconfig = "/etc/rancher/rke2/rke2.yaml"
	NodePassword    = "/etc/rancher/node/password"
)

// Data is the data directory.
type Data string

// Path names a file below the data directory.
func (d Data) Path(name ...string) string { return filepath.Join(string(d), filepath.Join(name...)) }

// Server names a file below DATA/server.
func (d Data) Server(name ...string) string { return d.Path("server", filepath.Join(name...)) }

// Agent names a file below DATA/agent.
func (d Data) Agent(name ...string) string { return d.Path("agent", filepath.Join(name...)) }

// TLS names one of a server's certificates or keys.
func (d Data) TLS(name string) string { return d.Server("tls", name) }

// Etcd names a file in etcd's folder.
func (d Data) Etcd(name ...string) string { return d.Server("db/etcd", filepath.Join(name...)) }

// ForceRestart names the file that makes the next start recreate the control plane's pods.
func (d Data) ForceRestart() string { return d.Path("force-restart") }

// Exists reports whether there is such a file or folder.
func Exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// Write replaces a file in one step. A file that already has the content keeps its modification time.
func Write(path string, content []byte, mode fs.FileMode) error {
	if old, err := os.ReadFile(path); err == nil && bytes.Equal(old, content) {
		return os.Chmod(path, mode)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".new")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(content)
	if err := errors.Join(err, file.Chmod(mode), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

// Link makes path a symbolic link to target, whatever it was.
func Link(target, path string) error {
	if old, _ := os.Readlink(path); old == target {
		return nil
	}
	if err := errors.Join(os.RemoveAll(path), os.MkdirAll(filepath.Dir(path), 0o755)); err != nil {
		return err
	}
	return os.Symlink(target, path)
}

// Text reads a file without the space around its content.
func Text(path string) (string, error) {
	content, err := os.ReadFile(path)
	return strings.TrimSpace(string(content)), err
}

// Keep returns a file's text, first writing fresh to it if it is missing.
func Keep(path, fresh string) (string, error) {
	if !Exists(path) {
		if err := Write(path, []byte(fresh), 0o600); err != nil {
			return "", err
		}
	}
	return Text(path)
}

// RandomHex makes passwords and name suffixes.
func RandomHex(digits int) string {
	random := make([]byte, digits/2)
	rand.Read(random)
	return hex.EncodeToString(random)
}
