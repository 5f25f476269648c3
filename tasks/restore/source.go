package restore

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/cluster/identity"
	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/snapshot"
)

// Source is what a planner knows of a snapshot that has been verified.
type Source struct {
	record.Snapshot
	Size int64
	// Token is a password that fits.
	Token string
	// Release is zero, and Args nil, where the snapshot does not tell.
	Release   rke2.Version
	Args      rke2.Config
	Manifests []string
	Nodes     []snapshot.Node
	Database  func() *io.SectionReader
}

// NewSource describes an open snapshot. label is what the operator calls it.
func NewSource(label string, s *snapshot.Snapshot, token string) *Source {
	_, password := rke2.SplitToken(token)
	return &Source{
		Snapshot: record.Snapshot{Source: label, SHA256: s.SHA256, Revision: s.Revision, Keys: len(s.Keys(snapshot.APIKeys)),
			Identity: cmp.Or(s.Identity, identity.OfToken(token))},
		Size: s.Size, Token: password, Release: s.Release(), Args: s.ServerArgs(), Nodes: s.Nodes,
		Database: s.Database, Manifests: s.Manifests,
	}
}

// Release returns the release that a restore brings the hosts to, or zero if that must be looked up. source may be nil.
func Release(s *cluster.View, source *Source) rke2.Version {
	candidates := []rke2.Version{s.Spec.Release.Version}
	if mark := s.RestoreUnderWay(); mark != nil && (source == nil || source.SHA256 == mark.Snapshot.SHA256) {
		begun, _ := rke2.ParseVersion(mark.Release)
		if source == nil {
			return begun
		}
		candidates = append(candidates, begun)
	}
	if candidates = append(candidates, s.LiveVersion()); source != nil {
		candidates = append(candidates, source.Release)
	}
	return cmp.Or(slices.DeleteFunc(candidates, s.Spec.Release.Differs)...)
}

// checkRestorable refuses what RKE2 would try, and fail at once the old data is out of the way.
func checkRestorable(taken, target rke2.Version) []error {
	const advice = "Set rke2_version to %[1]s: the restore then installs that on every node."
	switch err := rke2.CheckSupported(target); {
	case err != nil:
		return []error{err}
	case taken.IsZero():
	case taken.Kubernetes().Compare(target.Kubernetes()) > 0:
		return []error{fmt.Errorf("the snapshot was taken on %s, which is newer than %s, "+
			"and an older release cannot be trusted to read it.\n"+advice, taken, target)}
	case target.Major != taken.Major || target.Minor > taken.Minor+1:
		return []error{fmt.Errorf("the snapshot was taken on %s, and restoring it on %s would skip a minor version.\n"+advice, taken, target)}
	}
	return nil
}
