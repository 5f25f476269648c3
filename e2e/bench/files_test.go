package bench

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"

	"go.etcd.io/bbolt"
	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/drover-rke2/drover/e2e/harness"
)

const (
	largeFile = 2 << 30
	dataDir   = "/var/lib/rancher/rke2"
)

func BenchmarkLargeFiles(b *testing.B) {
	s := newSite(b, harness.Shape{Servers: 1})
	s.drover("converge")
	holdMemory("memory, fetching a 2 GiB snapshot", s.fetchLargeSnapshot())
	s.Do(harness.Wipe, "server1")
	holdMemory("memory, pushing a 2 GiB image archive", s.pushLargeArchive())
}

// fetchLargeSnapshot also has drover verify and bundle it.
func (s site) fetchLargeSnapshot() run {
	s.Sh("server1", "rke2 etcd-snapshot save --name large")
	remote, local := s.Sh("server1", "echo "+dataDir+"/server/db/snapshots/large-*"), filepath.Join(s.Home, "large")
	small, err := s.Try("server1", "head -c -32 "+remote)
	must(s.b, err)
	must(s.b, os.WriteFile(local, []byte(small.Stdout), 0o600))
	must(s.b, addHistory(local))
	file, err := os.OpenFile(local, os.O_RDWR, 0)
	must(s.b, err)
	defer os.Remove(local)
	defer file.Close()
	_, err = file.Write(sumOf(s.b, file)) // etcd ends a snapshot so
	must(s.b, err)
	s.run([]string{"LAB_DIR=" + s.Lab().Dir}, "sh", "-c", harness.Quote(program("lab"), "ssh", "server1", "cat >"+remote)+" <large")

	fetch := s.drover("snapshot", "fetch", filepath.Base(remote), "--out", "bundle.tar.gz")
	listing := s.run(nil, "tar", "-tvf", "bundle.tar.gz").stdout
	if !regexp.MustCompile(` 2\d{9} `).MatchString(listing) {
		s.b.Fatalf("the bundle lacks the large snapshot:\n%s", listing)
	}
	return fetch
}

// addHistory grows etcd's database by revisions of 50,000 objects of 3 kB, as a busy cluster does.
func addHistory(path string) error {
	db, err := bbolt.Open(path, 0, &bbolt.Options{NoSync: true, NoFreelistSync: true, InitialMmapSize: 2 * largeFile})
	if err != nil {
		return err
	}
	const objects, perCommit, firstRevision = 50_000, 2_000, 1 << 20
	value := bytes.Repeat([]byte("x"), 3000)
	for revision, size := uint64(firstRevision), int64(0); size < largeFile && err == nil; {
		err = db.Update(func(tx *bbolt.Tx) error {
			size = tx.Size()
			for range perCommit {
				revision++
				record, err := (&mvccpb.KeyValue{Key: fmt.Append(nil, "/registry/configmaps/default/n", revision%objects), Value: value}).Marshal()
				key := binary.BigEndian.AppendUint64(append(binary.BigEndian.AppendUint64(nil, revision), '_'), 0)
				if err := errors.Join(err, tx.Bucket([]byte("key")).Put(key, record)); err != nil {
					return err
				}
			}
			return nil
		})
	}
	// bbolt's own file has spare room at its end, which a snapshot lacks.
	return errors.Join(err, db.View(func(tx *bbolt.Tx) error { return tx.CopyFile(path+".copy", 0o600) }), db.Close(),
		os.Rename(path+".copy", path))
}

func (s site) pushLargeArchive() run {
	dir := filepath.Join(s.Home, "releases")
	s.drover("release", "download", dir)
	archives, err := filepath.Glob(filepath.Join(dir, "*", "rke2-images*"))
	must(s.b, err)
	archive, err := os.OpenFile(archives[0], os.O_RDWR, 0)
	must(s.b, err)
	defer archive.Close()
	before := sumOf(s.b, archive)
	must(s.b, archive.Truncate(largeFile))
	sumFiles, err := filepath.Glob(filepath.Join(dir, "*", "sha256sum-*"))
	must(s.b, err)
	sums, err := os.ReadFile(sumFiles[0])
	must(s.b, err)
	must(s.b, os.WriteFile(sumFiles[0],
		bytes.ReplaceAll(sums, fmt.Appendf(nil, "%x", before), fmt.Appendf(nil, "%x", sumOf(s.b, archive))), 0o644))

	push := s.drover("converge", "--tags", "download", "-e", "rke2_artifact_dir="+dir)
	if size := s.Sh("server1", "find "+dataDir+" -name "+filepath.Base(archives[0])+" -printf %s"); size != strconv.Itoa(largeFile) {
		s.b.Fatalf("the archive has %q bytes on the host", size)
	}
	return push
}

// sumOf reads a file from its start to its end.
func sumOf(b *testing.B, file *os.File) []byte {
	_, err := file.Seek(0, io.SeekStart)
	must(b, err)
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	must(b, err)
	return hash.Sum(nil)
}
