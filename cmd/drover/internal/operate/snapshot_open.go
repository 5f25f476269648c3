package operate

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/drover-rke2/drover/internal/backup"
	"github.com/drover-rke2/drover/internal/cluster/identity"
	"github.com/drover-rke2/drover/internal/exit"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/snapshot"
	"github.com/drover-rke2/drover/tasks/restore"
)

// SnapshotChoice is how the operator names a snapshot.
type SnapshotChoice struct {
	// Source is a file on this machine or, failing that, what backup.Catalog.Find takes.
	Source string
	Keys   snapshot.Keys
	// Tokens, if any are given, are the only ones that are tried.
	Tokens []string
}

func (c SnapshotChoice) isFile() bool {
	_, err := os.Stat(c.Source)
	return !errors.Is(err, fs.ErrNotExist)
}

// Opened is a verified snapshot with a token that fits. Close it once its plan has run.
type Opened struct {
	*snapshot.Snapshot
	Source *restore.Source
}

// Close may be called on nil.
func (o *Opened) Close() {
	if o != nil {
		_ = o.Snapshot.Close() // it was only read
	}
}

func (o *Opened) source() *restore.Source {
	if o == nil {
		return nil
	}
	return o.Source
}

// openSource comes after Reach. Every failure is a refusal.
func (s store) openSource(ctx context.Context, choice SnapshotChoice) (*Opened, error) {
	if choice.Source == backup.Latest && !choice.isFile() {
		var opened *Opened
		_, err := s.openNewest(ctx, true, func(found *snapshot.Snapshot, name string) (err error) {
			opened, err = s.withToken(found, name, choice)
			return err
		})
		return opened, err
	}
	var found *snapshot.Snapshot
	var err error
	label := choice.Source
	switch {
	case choice.isFile():
		s.Console.Status("verifying " + choice.Source)
		found, err = snapshot.Open(ctx, choice.Source, choice.Keys)
		s.Console.Status("")
	case strings.Contains(choice.Source, "/") && !strings.Contains(choice.Source, ":"):
		err = fmt.Errorf("there is no file %s on this machine; for one on a server, write HOST:PATH", choice.Source)
	default:
		var from backup.Stored
		found, from, err = s.openNamed(ctx, choice.Source)
		label = from.Name
	}
	if err != nil {
		return nil, exit.Refuse(err)
	}
	return s.withToken(found, label, choice)
}

// withToken closes the snapshot if no token fits. RKE2 itself would notice that only after it has replaced the data.
func (s store) withToken(found *snapshot.Snapshot, label string, choice SnapshotChoice) (*Opened, error) {
	tokens, problem := choice.Tokens, "no token in --token-file fits "+label
	if tokens == nil {
		tokens = append([]string{found.Token}, s.tokens()...)
		if mark := s.View().RestoreUnderWay(); mark != nil {
			tokens = append(tokens, mark.Token)
		}
		problem = fmt.Sprintf("no known token fits %s: not the servers', the inventory's, nor any in %s", label, s.Cluster.Local.CredentialsDir)
	}
	token, fits := found.FittingToken(tokens...)
	if !fits {
		_ = found.Close() // it was only read
		return nil, exit.Refusef("%s.\nThe snapshot is of cluster %s, and opens only with the server token of its time; "+
			"give that with --token-file.", problem, found.Identity.ID())
	}
	opened := &Opened{found, restore.NewSource(label, found, token)}
	opened.Source.Asked = choice.Source
	s.Masker.Add(token, opened.Source.Token)
	return opened, nil
}

const snapshotDownloadTimeout = 2 * time.Hour

// openNamed downloads and verifies the first sound copy of a snapshot, named as for Catalog.Find. It comes after Reach.
func (s store) openNamed(ctx context.Context, name string) (*snapshot.Snapshot, backup.Stored, error) {
	catalog := s.list(ctx)
	for _, unread := range catalog.Unread {
		s.Console.Warn(unread.Err.Error())
	}
	copies, err := catalog.Find(name)
	if err != nil {
		return nil, backup.Stored{}, exit.Refuse(err)
	}
	// Two clusters' servers may be called alike, and take a snapshot in the same second.
	owner := s.View().SnapshotOwner(s.local)
	own := pick.Where(copies, func(c backup.Stored) bool { return !owner.Disowns(s.uploader(ctx, catalog, c), identity.Cluster{}) })
	if len(own) > 0 {
		copies = own
	}
	var failures []error
	for _, stored := range copies {
		opened, err := s.receive(ctx, catalog, stored)
		if err == nil {
			for _, failure := range failures {
				s.Console.Warn(failure.Error())
			}
			return opened, stored, nil
		}
		failures = append(failures, err)
	}
	return nil, backup.Stored{}, errors.Join(failures...)
}

// receive downloads and verifies one copy.
func (s store) receive(ctx context.Context, catalog backup.Catalog, stored backup.Stored) (*snapshot.Snapshot, error) {
	ctx, done := s.busyFor(ctx, snapshotDownloadTimeout, "reading "+stored.Address())
	defer done()
	opened, err := snapshot.Receive(ctx, stored.Name, func(w io.Writer) error {
		if stored.Host == "" {
			return catalog.Bucket.Download(ctx, stored.Name, w)
		}
		return s.Hosts[stored.Host].Download(ctx, stored.Location, w)
	})
	if err != nil {
		return nil, fmt.Errorf("the copy in %s: %w", stored.Place(), err)
	}
	return opened, nil
}

// tokens returns every server token that is known: the servers', the inventory's, and those in the credentials folder.
func (s store) tokens() []string {
	var tokens []string
	for _, n := range s.View().Servers.Reached() {
		tokens = append(tokens, n.Live.Membership.Tokens.Server, n.Live.Config.Text("token"))
		if rotation := n.Record().TokenRotation; rotation != nil {
			tokens = append(tokens, rotation.New, rotation.Old)
		}
	}
	stored, err := backup.StoredTokens(s.Cluster.Local)
	if err != nil {
		s.Console.Warn(err.Error())
	}
	tokens = slices.DeleteFunc(slices.Concat(tokens, []string{s.Cluster.Token}, stored), func(token string) bool { return token == "" })
	s.Masker.Add(tokens...)
	return tokens
}
