package ui

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/snapshot"
	"github.com/drover-rke2/drover/internal/words"
)

// VerifiedSnapshot describes a snapshot that has passed etcd's checksum. It is also the JSON form.
type VerifiedSnapshot struct {
	Name      string        `json:"name"`
	Form      snapshot.Form `json:"form"`
	Encrypted bool          `json:"encrypted"`
	// Format is the bundle's.
	Format int `json:"format,omitempty"`
	// ClusterID, Version and Taken are left out where the file does not tell.
	ClusterID   string    `json:"cluster_id,omitempty"`
	Version     string    `json:"version,omitempty"`
	Taken       time.Time `json:"taken,omitzero"`
	Size        int64     `json:"size"`
	SHA256      string    `json:"sha256"`
	Revision    int64     `json:"revision"`
	EtcdVersion string    `json:"etcd_version"`
	// TokenFits is null if there was no token to try.
	TokenFits *bool           `json:"token_fits"`
	Nodes     []snapshot.Node `json:"nodes"`
	Objects   map[string]int  `json:"objects"`
}

// NewVerifiedSnapshot tries the tokens or, without any, the bundle's.
func NewVerifiedSnapshot(s *snapshot.Snapshot, tokens []string) VerifiedSnapshot {
	v := VerifiedSnapshot{
		Name: s.Name, Form: s.Form, Encrypted: s.Encrypted, Size: s.Size, SHA256: s.SHA256, Revision: s.Revision, EtcdVersion: s.EtcdVersion,
		Nodes: append([]snapshot.Node{}, s.Nodes...), Objects: s.Objects, Version: s.Release().OrEmpty(),
	}
	of := s.Identity
	if name, standard := snapshot.ParseName(s.Name); standard {
		v.Taken = name.Taken
	}
	if m := s.Manifest; m != nil {
		v.Format, v.Taken, v.TokenFits, of = m.Format, m.Taken, new(true), cmp.Or(of, m.Identity)
	}
	if of.Known() {
		v.ClusterID = of.ID()
	}
	if len(tokens) > 0 {
		v.TokenFits = new(slices.ContainsFunc(tokens, s.Fits))
	}
	return v
}

func (v VerifiedSnapshot) text(styles) string {
	form, taken, token := string(v.Form), "unknown", "not checked; name it with --token-file"
	if v.Format > 0 {
		form += fmt.Sprintf(", format %d", v.Format)
	}
	if v.Encrypted {
		form += ", encrypted"
	}
	if !v.Taken.IsZero() {
		taken = spellMoment(v.Taken)
	}
	if v.TokenFits != nil {
		token = map[bool]string{true: "fits", false: "does not fit"}[*v.TokenFits]
	}
	nodes := pick.Map(v.Nodes, func(node snapshot.Node) string { return node.Name })
	rows := []string{
		"Snapshot:\t" + v.Name + " (" + form + ")",
		"Taken:\t" + taken,
		"Cluster:\t" + cmp.Or(v.ClusterID, "unknown"),
		"RKE2:\t" + cmp.Or(v.Version, "unknown"),
		"Checksum:\tmatches (" + spellSize(v.Size) + ")",
		"Revision:\t" + fmt.Sprint(v.Revision),
		"Token:\t" + token,
		"Nodes:\t" + cmp.Or(words.List(nodes), "none"),
		"\nOBJECTS\tRESOURCE",
	}
	for _, resource := range slices.Sorted(maps.Keys(v.Objects)) {
		rows = append(rows, fmt.Sprintf("%d\t%s", v.Objects[resource], resource))
	}
	return Printable(words.Table(rows))
}

func spellMoment(t time.Time) string { return t.UTC().Format(time.DateTime) + " UTC" }

func spellSize(bytes int64) string {
	size, units := float64(bytes)/1024, []string{"KiB", "MiB", "GiB"}
	for ; size >= 1024 && len(units) > 1; units = units[1:] {
		size /= 1024
	}
	return fmt.Sprintf("%.1f %s", size, units[0])
}
