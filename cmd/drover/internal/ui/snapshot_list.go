package ui

import (
	"fmt"
	"strings"

	"github.com/drover-rke2/drover/internal/backup"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/secret"
	"github.com/drover-rke2/drover/internal/words"
)

// SnapshotList has an entry for each copy of each snapshot, the oldest first. It is also the JSON form.
type SnapshotList struct {
	Snapshots []backup.Stored `json:"snapshots"`
	// Unread says, for a host or S3, why it could not be listed.
	Unread map[string]string `json:"unread"`
}

// NewSnapshotList masks the errors.
func NewSnapshotList(catalog backup.Catalog, masker *secret.Masker) SnapshotList {
	list := SnapshotList{Snapshots: append([]backup.Stored{}, catalog.Snapshots...), Unread: map[string]string{}}
	for _, unread := range catalog.Unread {
		list.Unread[unread.Place] = masker.Mask(unread.Err.Error())
	}
	return list
}

// text has a row for each snapshot. Copies share it unless their sizes differ.
func (l SnapshotList) text(styles) string {
	if len(l.Snapshots) == 0 {
		return "No snapshots were found. 'drover snapshot save' takes one.\n"
	}
	rows := []string{"NAME\tTAKEN\tSIZE\tWHERE"}
	for i, stored := range l.Snapshots {
		if i > 0 && l.Snapshots[i-1].Name == stored.Name && l.Snapshots[i-1].Size == stored.Size {
			rows[len(rows)-1] += ", " + stored.Place()
		} else {
			rows = append(rows, fmt.Sprintf("%s\t%s\t%s\t%s", stored.Name, spellMoment(stored.Taken), spellSize(stored.Size), stored.Place()))
		}
	}
	return words.Table(pick.Map(rows, Printable))
}

// KeptSnapshot is the result of a save or a fetch.
type KeptSnapshot backup.Saved

// text says what was verified, and what the file on this machine gives away.
func (k KeptSnapshot) text(styles) string {
	var out strings.Builder
	where := k.Place()
	if k.Uploaded {
		where += ", and in S3"
	}
	fmt.Fprintf(&out, "%s (%s) is sound: %s, revision %d, %s.\n",
		k.Name, where, spellSize(k.Size), k.Revision, words.Count(k.Objects, "object"))
	switch {
	case k.File == "":
	case !k.Bundle:
		fmt.Fprintf(&out, "Wrote %s. It holds the cluster's keys, and cannot be restored without the token of its time.\n", k.File)
	case k.Encrypted:
		fmt.Fprintf(&out, "Wrote %s, encrypted with age. It holds the token and so all of the cluster's keys and Secrets.\n", k.File)
	default:
		fmt.Fprintf(&out, "Wrote %s, not encrypted. It holds the token and so all of the cluster's keys and Secrets: keep it safe.\n", k.File)
	}
	return Printable(out.String())
}
