// Package identity says which cluster a host, a snapshot, a token or a kubeconfig is of. Nothing else compares CAs.
package identity

import "github.com/drover-rke2/drover/internal/rke2"

// Blank is the ID where there is no cluster.
const Blank = "blank"

const idDigits = 8

// Cluster is known by its server CA. The zero value is no cluster, or one that cannot be told. It is stored as the CA's hash.
type Cluster struct{ hash string }

// OfCA takes the text of a server CA, or of its chain.
func OfCA(certificates []byte) Cluster {
	if len(certificates) == 0 {
		return Cluster{}
	}
	return Cluster{rke2.CAHash(certificates)}
}

// OfToken is the cluster that a token in the full form names.
func OfToken(token string) Cluster {
	hash, _ := rke2.SplitToken(token)
	return Cluster{hash}
}

// OfHash takes what Hash has returned.
func OfHash(hash string) Cluster { return Cluster{hash} }

// Hash is what a token pins a node to.
func (c Cluster) Hash() string { return c.hash }

// Known is false for the zero value.
func (c Cluster) Known() bool { return c.hash != "" }

// Is reports whether both are known, and the same.
func (c Cluster) Is(other Cluster) bool { return c.Known() && c.hash == other.hash }

// Outside reports whether c is known, and other is not the same.
func (c Cluster) Outside(other Cluster) bool { return c.Known() && !c.Is(other) }

// ID is what operators see and gates ask for.
func (c Cluster) ID() string {
	if len(c.hash) < idDigits {
		return Blank
	}
	return c.hash[:idDigits]
}

// HasID reports whether c is known, and is the cluster that an operator or a record names.
func (c Cluster) HasID(id string) bool { return c.Known() && c.ID() == id }

func (c Cluster) MarshalText() ([]byte, error) { return []byte(c.hash), nil }

func (c *Cluster) UnmarshalText(text []byte) error {
	c.hash = string(text)
	return nil
}
