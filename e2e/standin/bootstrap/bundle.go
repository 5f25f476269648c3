// Package bootstrap keeps the files that all servers share, and their encrypted copy in the datastore.
package bootstrap

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/drover-rke2/drover/e2e/standin/disk"
)

// Files below DATA/server.
const (
	PasswordFile    = "cred/passwd"
	EncryptionFile  = "cred/encryption-config.json"
	EncryptionState = "cred/encryption-state.json"
)

var sharedFiles = map[string]string{
	"ServerCA": "tls/server-ca.crt", "ServerCAKey": "tls/server-ca.key",
	"ClientCA": "tls/client-ca.crt", "ClientCAKey": "tls/client-ca.key",
	"RequestHeaderCA": "tls/request-header-ca.crt", "RequestHeaderCAKey": "tls/request-header-ca.key",
	"ETCDServerCA": "tls/etcd/server-ca.crt", "ETCDServerCAKey": "tls/etcd/server-ca.key",
	"ETCDPeerCA": "tls/etcd/peer-ca.crt", "ETCDPeerCAKey": "tls/etcd/peer-ca.key",
	"ServiceKey": "tls/service.key", "PasswdFile": PasswordFile,
	"EncryptionConfig": EncryptionFile, "EncryptionHash": EncryptionState,
}

// clockSkew is how much later than the datastore's copy a file must be to count as newer.
const clockSkew = 3 * time.Second

// File is one shared file.
type File struct {
	Timestamp time.Time
	Content   []byte
}

// Bundle holds the shared files by RKE2's names for them.
type Bundle map[string]File

// Read collects the shared files that exist below a server's folder.
func Read(dir string) (Bundle, error) {
	bundle := Bundle{}
	for key, name := range sharedFiles {
		info, err := os.Stat(dir + "/" + name)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		content, readErr := os.ReadFile(dir + "/" + name)
		if err := errors.Join(err, readErr); err != nil {
			return nil, err
		}
		bundle[key] = File{info.ModTime(), content}
	}
	return bundle, nil
}

// Reconcile brings a server's folder up to date, and refuses to if any file there differs and is newer.
func (b Bundle) Reconcile(dir string) error {
	logrus.Info("Reconciling bootstrap data between datastore and disk")
	onDisk, err := Read(dir)
	if err != nil {
		return err
	}
	var newer []string
	for key, file := range onDisk {
		if stored, ok := b[key]; ok && !bytes.Equal(stored.Content, file.Content) && file.Timestamp.Sub(stored.Timestamp) >= clockSkew {
			newer = append(newer, dir+"/"+sharedFiles[key])
		}
	}
	if slices.Sort(newer); len(newer) > 0 {
		return &NewerError{newer}
	}
	return b.Write(dir)
}

// NewerError lists the files that Reconcile would not overwrite.
type NewerError struct{ Files []string }

func (e *NewerError) Error() string {
	return fmt.Sprintf("%s newer than datastore and could cause a cluster outage. "+
		"Remove the file(s) from disk and restart to be recreated from datastore.", strings.Join(e.Files, ", "))
}

// Write overwrites the shared files in a server's folder.
func (b Bundle) Write(dir string) error {
	for key, file := range b {
		path := dir + "/" + sharedFiles[key]
		if err := errors.Join(disk.Write(path, file.Content, 0o600), os.Chtimes(path, file.Timestamp, file.Timestamp)); err != nil {
			return err
		}
	}
	return nil
}
