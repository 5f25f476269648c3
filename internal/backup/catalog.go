// Package backup knows the copies of snapshots that exist, and saves one on the operator's machine.
package backup

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/drover-rke2/drover/internal/bucket"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/snapshot"
	"github.com/drover-rke2/drover/internal/words"
)

const (
	// InS3 is the place of a snapshot that is on no host.
	InS3 = "S3"
	// Latest stands for the name of the newest snapshot.
	Latest = "latest"
)

// Stored is one copy of a snapshot. It is also the JSON form.
type Stored struct {
	Name string `json:"name"`
	// Host is empty for a copy in S3.
	Host string `json:"host,omitempty"`
	// Location is a path on the host, or an s3:// address.
	Location string    `json:"location"`
	Size     int64     `json:"size"`
	Taken    time.Time `json:"taken"`
}

// NewStored trusts the time in the name over the file's own, which a copy changes.
func NewStored(host, location string, size int64, modified time.Time) Stored {
	stored := Stored{Name: path.Base(location), Host: host, Location: location, Size: size, Taken: modified.UTC()}
	if name, standard := snapshot.ParseName(stored.Name); standard {
		stored.Taken = name.Taken
	}
	return stored
}

func (s Stored) Place() string { return cmp.Or(s.Host, InS3) }

// Address names this copy and no other.
func (s Stored) Address() string { return strings.TrimPrefix(s.Host+":"+s.Location, ":") }

type Catalog struct {
	// Snapshots are sorted, the oldest first.
	Snapshots []Stored
	// Foreign holds the addresses of the copies that are not known to be this cluster's. Only a pruning asks that.
	Foreign map[string]bool
	// Unread are the places that could not be listed.
	Unread []UnreadPlace
	// Bucket is nil without S3, or without a way there.
	Bucket *bucket.Bucket
}

type UnreadPlace struct {
	Place string
	Err   error
}

// AddFiles takes a host's files or, for no host, the bucket's.
func (c *Catalog) AddFiles(host string, files []observe.SnapshotFile) {
	for _, file := range files {
		c.Snapshots = append(c.Snapshots, NewStored(host, file.Location, file.Size, file.Modified))
	}
	slices.SortStableFunc(c.Snapshots, func(a, b Stored) int {
		return cmp.Or(a.Taken.Compare(b.Taken), strings.Compare(a.Name, b.Name))
	})
}

// Find returns the copies that a text names: a name with or without ".zip", HOST:NAME, HOST:PATH or an s3:// address.
func (c *Catalog) Find(text string) ([]Stored, error) {
	copies := slices.DeleteFunc(slices.Clone(c.Snapshots), func(s Stored) bool {
		return !slices.Contains([]string{s.Name, s.Place() + ":" + s.Name, s.Address()}, text) && s.Name != text+".zip"
	})
	if len(copies) > 0 {
		return copies, nil
	}
	message := fmt.Sprintf("no snapshot is named %q\n'drover snapshot list' shows them.", text)
	if len(c.Snapshots) == 0 {
		message = "no snapshot is found on the servers or in S3"
	}
	if unread := pick.Map(c.Unread, func(u UnreadPlace) string { return u.Place }); len(unread) > 0 {
		message += "\n" + words.List(unread) + " could not be read."
	}
	return nil, errors.New(message)
}
