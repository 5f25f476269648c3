// Package snapshots takes, lists and deletes etcd snapshots, on disk and in S3.
package snapshots

import (
	"archive/zip"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sirupsen/logrus"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/drover-rke2/drover/e2e/standin/config"
)

// Request is what `rke2 etcd-snapshot` asks of a server, and what the server asks of itself on schedule.
type Request struct {
	Operation string   `json:"operation"`
	Name      []string `json:"name,omitempty"`
	Dir       string   `json:"dir,omitempty"`
	Compress  bool     `json:"compress,omitempty"`
	Retention int      `json:"retention,omitempty"`
	S3        *S3      `json:"s3,omitempty"`
}

// NewRequest takes its options from a command's settings.
func NewRequest(operation string, settings config.Values, names ...string) Request {
	return Request{
		Operation: operation, Name: names, Dir: settings.String("etcd-snapshot-dir"), Compress: settings.Bool("etcd-snapshot-compress"),
		Retention: settings.Int("etcd-snapshot-retention"), S3: S3Settings(settings),
	}
}

// Result names a file once for each place where it was created or deleted.
type Result struct {
	Created []string `json:"created,omitempty"`
	Deleted []string `json:"deleted,omitempty"`
	// Failed are the attempts that only the log and the API hear of.
	Failed []File `json:"-"`
}

// place is a folder or a bucket.
type place interface {
	list(ctx context.Context) ([]File, error)
	remove(ctx context.Context, name string) error
}

// Store carries out one request.
type Store struct {
	Request
	folder folder
	bucket *bucket
}

// Open checks that the request's bucket, if any, can be reached.
func Open(ctx context.Context, request Request, node, defaultDir string) (_ *Store, err error) {
	store := &Store{Request: request, folder: folder{cmp.Or(request.Dir, defaultDir), node}}
	if store.folder.dir == defaultDir {
		if err := os.MkdirAll(defaultDir, 0o700); err != nil {
			return nil, err
		}
	}
	if request.S3 != nil {
		if store.bucket, err = request.S3.open(ctx); err != nil {
			return nil, fmt.Errorf("failed to initialize S3 client: %w", err)
		}
	}
	return store, nil
}

func (s *Store) places() []place {
	if s.bucket == nil {
		return []place{s.folder}
	}
	return []place{s.folder, s.bucket}
}

// Save takes a snapshot. A failed dump or upload is no error: the result just lacks the name.
func (s *Store) Save(ctx context.Context, etcd clientv3.Maintenance) (result Result, err error) {
	if _, err := os.Stat(s.folder.dir); err != nil {
		return result, fmt.Errorf("failed to get etcd-snapshot-dir: %w", err)
	}
	now := time.Now().Round(time.Second)
	name := fmt.Sprintf("%s-%s-%d", s.Name[0], s.folder.node, now.Unix())
	if s.Compress {
		name += ".zip"
	}
	path := filepath.Join(s.folder.dir, name)
	logrus.Infof("Saving etcd snapshot to %s", path)
	if err := dump(ctx, etcd, path, s.Compress); err != nil {
		logrus.Errorf("Failed to take etcd snapshot: %v", err)
		return Result{Failed: []File{failedFile(name, s.folder.node, now, err)}}, nil
	}
	result.Created = []string{name}
	if s.bucket != nil {
		if err := s.bucket.upload(ctx, path); err != nil {
			logrus.Errorf("Error received during snapshot upload to S3: %v", err)
			result.Failed = []File{failedFile(name, s3Node, now, err)}
		} else {
			result.Created = append(result.Created, name)
		}
	}
	result.Deleted = s.Prune(ctx).Deleted
	return result, nil
}

func dump(ctx context.Context, etcd clientv3.Maintenance, path string, compress bool) error {
	stream, err := etcd.SnapshotWithVersion(ctx)
	if err != nil {
		return err
	}
	defer stream.Snapshot.Close()
	file, err := os.OpenFile(path+".part", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if compress {
		err = writeZip(file, strings.TrimSuffix(filepath.Base(path), ".zip"), stream.Snapshot)
	} else {
		_, err = io.Copy(file, stream.Snapshot)
	}
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

func writeZip(to io.Writer, name string, content io.Reader) error {
	archive := zip.NewWriter(to)
	entry, err := archive.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Deflate, Modified: time.Now()})
	if err != nil {
		return err
	}
	_, err = io.Copy(entry, content)
	return errors.Join(err, archive.Close())
}

// List returns this node's snapshots and the bucket's, oldest first.
func (s *Store) List(ctx context.Context) ([]File, error) {
	var all []File
	for _, place := range s.places() {
		files, err := place.list(ctx)
		if err != nil {
			return nil, err
		}
		all = append(all, files...)
	}
	slices.SortStableFunc(all, byAge)
	return all, nil
}

func byAge(a, b File) int {
	return cmp.Or(a.Status.CreationTime.Compare(b.Status.CreationTime), strings.Compare(a.Spec.SnapshotName, b.Spec.SnapshotName))
}

// Prune keeps the newest snapshots that start with the name. The bucket has its own count, and holds every node's.
func (s *Store) Prune(ctx context.Context) (result Result) {
	for _, place := range s.places() {
		keep := s.Retention
		if place != s.folder {
			keep = s.S3.Retention
		}
		files, err := place.list(ctx)
		if err != nil {
			logrus.Errorf("Error applying snapshot retention policy: %v", err)
		}
		files = slices.DeleteFunc(files, func(f File) bool { return !strings.HasPrefix(f.Spec.SnapshotName, s.Name[0]) })
		if slices.SortFunc(files, byAge); keep > 0 && len(files) > keep {
			result.removeAll(ctx, place, files[:len(files)-keep])
		}
	}
	return result
}

// Delete removes the named snapshots wherever they are.
func (s *Store) Delete(ctx context.Context) (result Result, err error) {
	for _, place := range s.places() {
		files, err := place.list(ctx)
		if err != nil {
			return result, err
		}
		result.removeAll(ctx, place, slices.DeleteFunc(files, func(f File) bool { return !slices.Contains(s.Name, f.Spec.SnapshotName) }))
	}
	return result, nil
}

func (r *Result) removeAll(ctx context.Context, from place, files []File) {
	for _, file := range files {
		if err := from.remove(ctx, file.Spec.SnapshotName); err != nil {
			logrus.Errorf("Failed to delete snapshot %s: %v", file.Spec.Location, err)
			continue
		}
		r.Deleted = append(r.Deleted, file.Spec.SnapshotName)
	}
}

type folder struct{ dir, node string }

func (f folder) list(context.Context) (files []File, err error) {
	err = filepath.Walk(f.dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			files = append(files, newFile(info.Name(), f.node, "file://"+filepath.Join(f.dir, info.Name()), info.Size(), info.ModTime()))
		}
		return err
	})
	return files, err
}

func (f folder) remove(_ context.Context, name string) error {
	return os.Remove(filepath.Join(f.dir, name))
}

// createdAt trusts the seconds at the end of a name over the file's own time.
func createdAt(name string, modified time.Time) time.Time {
	stem := strings.TrimSuffix(name, ".zip")
	if seconds, err := strconv.ParseInt(stem[strings.LastIndex(stem, "-")+1:], 10, 64); err == nil {
		modified = time.Unix(seconds, 0)
	}
	return modified.UTC().Truncate(time.Second)
}
