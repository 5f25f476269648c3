// Package identity says which cluster a host, a snapshot, a token or a kubeconfig is of. Nothing else compares CAs for that.
package identity

import (
	"bytes"
	"crypto/sha256"
	"crypto/x509"
	"fmt"
	"slices"

	"k8s.io/client-go/util/cert"

	"github.com/drover-rke2/drover/internal/ca"
	"github.com/drover-rke2/drover/internal/rke2"
)

// Blank is the ID where there is no cluster.
const Blank = "blank"

const idDigits = 8

// Cluster is known by the hash of its first server CA. The zero value is no cluster, or one that cannot be told.
type Cluster struct{ hash string }

// OfCA takes the text of a server CA, or of its chain. A CA from a rotation names the first. One that drover has issued
// for a new cluster counts itself, since clusters may share a root. Any other chain is known by its root.
func OfCA(file []byte) Cluster {
	if len(file) == 0 {
		return Cluster{}
	}
	if chain, _ := cert.ParseCertsPEM(file); len(chain) > 0 { // what cannot be parsed is hashed whole
		first, marked := ca.ClusterOf(chain[0])
		root := slices.IndexFunc(chain, func(c *x509.Certificate) bool { return bytes.Equal(c.RawSubject, c.RawIssuer) })
		if len(first) == 2*sha256.Size {
			return Cluster{first}
		} else if !marked && len(chain) > 1 && root >= 0 {
			return of(chain[root].Raw)
		}
	}
	return of(file)
}

func of(content []byte) Cluster { return Cluster{fmt.Sprintf("%x", sha256.Sum256(content))} }

// OfToken is the cluster that a token in the full form names, unless drover has issued that cluster's CA.
func OfToken(token string) Cluster {
	hash, _ := rke2.SplitToken(token)
	return Cluster{hash}
}

// TokenFits reports whether a token names no CA, or one that the cluster with that server CA has or is known to have had.
func TokenFits(token string, serverCA []byte) bool {
	named := OfToken(token)
	chain, _ := cert.ParseCertsPEM(serverCA) // as in OfCA
	return !named.Known() || named.Is(OfCA(serverCA)) || named.hash == rke2.CAHash(serverCA) ||
		slices.ContainsFunc(chain, func(c *x509.Certificate) bool { return named.Is(of(c.Raw)) })
}

// OfHash takes what Hash has returned.
func OfHash(hash string) Cluster { return Cluster{hash} }

// Hash is how the cluster is stored. A token's hash is rke2.CAHash, which may differ.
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
