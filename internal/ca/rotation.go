package ca

import (
	"bytes"
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/client-go/util/keyutil"

	"github.com/drover-rke2/drover/internal/pick"
)

// Rotation makes the files that follow a cluster's present ones. A node with either accepts a node with the other.
type Rotation struct {
	// Issuer is nil to give each CA a new root of its own.
	Issuer *Issuer
	// Cluster is the hash by which the cluster is known, and will be.
	Cluster string
	// DropEarlier ends the trust in all that came before the present CAs and the present key of service accounts.
	DropEarlier bool
	// StageServiceKey has the new key of service accounts accepted, and not yet used. PromoteServiceKey does the rest.
	StageServiceKey bool
}

// ErrNeedsIssuer is a CA whose root's key the cluster does not have.
var ErrNeedsIssuer = errors.New("is issued by a CA outside the cluster")

// Next makes new keys at every call.
func (r Rotation) Next(present Files, now time.Time) (Files, error) {
	next := Files{}
	for _, p := range purposes {
		old, err := present.open(p, now)
		if err != nil {
			return nil, err
		}
		a, err := r.follow(p, old, now)
		if err != nil {
			return nil, fmt.Errorf("%s %w", p.certificates(), err)
		}
		if err := next.put(p, a); err != nil {
			return nil, err
		}
	}
	var err error
	next[ServiceKey], err = r.serviceKeys(present[ServiceKey])
	return next, err
}

func (r Rotation) follow(p purpose, old authority, now time.Time) (authority, error) {
	path := pathFrom(old.certificates[0], old.certificates)
	// The highest key signs the link, which keeps the chain short.
	var highest signer
	for _, c := range path {
		if i := slices.IndexFunc(old.keys, func(key crypto.Signer) bool { return isKeyOf(key, c) }); i >= 0 {
			highest = signer{c, old.keys[i]}
		}
	}
	if r.Issuer == nil && !isRoot(highest.certificate) {
		return authority{}, fmt.Errorf("%w, %q", ErrNeedsIssuer, highest.certificate.Issuer.String())
	}
	a, err := r.issue(p, now)
	if err != nil {
		return a, fmt.Errorf("cannot be issued: %w", err)
	}
	kept := r.kept(p, old, path, highest.certificate)
	if top := a.certificates[len(a.certificates)-1]; !slices.ContainsFunc(path, top.Equal) {
		link, err := highest.link(top, now)
		if err != nil {
			return a, fmt.Errorf("cannot be cross-signed: %w", err)
		}
		a.add(link)
	}
	for _, c := range pick.Where(kept, func(c *x509.Certificate) bool { return now.Before(c.NotAfter) }) {
		a.add(c)
	}
	usage := x509.ExtKeyUsageClientAuth
	if p == server {
		usage = x509.ExtKeyUsageServerAuth
	}
	if err := errors.Join(a.acceptedBy(old.certificates, usage, now), old.acceptedBy(a.certificates, usage, now)); err != nil {
		return a, fmt.Errorf("and its successor would not trust each other: %w", err)
	}
	return a, nil
}

// add puts a root's link ahead of that root, which old clients do not know: OpenSSL takes the first issuer that it is sent.
func (a *authority) add(c *x509.Certificate) {
	if slices.ContainsFunc(a.certificates, c.Equal) {
		return
	}
	at := slices.IndexFunc(a.certificates, func(root *x509.Certificate) bool {
		return isRoot(root) && bytes.Equal(root.RawSubject, c.RawSubject)
	})
	if at < 1 {
		at = len(a.certificates)
	}
	a.certificates = slices.Insert(a.certificates, at, c)
}

// issue puts a root of its own above a CA that has no issuer. RKE2 wants the first certificate to lead to the old root,
// and one that led only there would end with it. The root's key follows the CA's, for the next rotation.
func (r Rotation) issue(p purpose, now time.Time) (authority, error) {
	if r.Issuer != nil {
		return r.Issuer.issue(p, r.Cluster, now)
	}
	root, err := signer{}.newCA(p.name+"-root", r.Cluster, now, now.Add(lifetime))
	if err != nil {
		return authority{}, err
	}
	made, err := root.newCA(p.name+"-ca", r.Cluster, now, root.certificate.NotAfter)
	return authority{[]*x509.Certificate{made.certificate, root.certificate}, []crypto.Signer{made.key, root.key}}, err
}

// kept lists what stays of the old file. own is the last certificate on the path whose key the cluster has.
func (r Rotation) kept(p purpose, old authority, path []*x509.Certificate, own *x509.Certificate) []*x509.Certificate {
	if r.DropEarlier && p == server {
		return path
	} else if r.DropEarlier {
		return path[:slices.Index(path, own)+1] // what is above would admit the clients of every earlier CA under it
	}
	// Clients limit the length of a server's chain, and an earlier server CA that has only signed leaves is needed by none.
	return pick.Where(old.certificates, func(parent *x509.Certificate) bool {
		return p != server || parent == path[0] ||
			slices.ContainsFunc(old.certificates, func(c *x509.Certificate) bool { return issued(parent, c) })
	})
}

// serviceKeys adds a key. RKE2 signs the tokens of service accounts with the first, and accepts those of all.
func (r Rotation) serviceKeys(present []byte) ([]byte, error) {
	keys := blocks(present)
	signing := slices.IndexFunc(keys, isPrivateKey)
	if signing < 0 {
		return nil, fmt.Errorf("%s %w", ServiceKey, errNoKey)
	}
	if r.DropEarlier {
		keys = keys[signing : signing+1]
	}
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return nil, err
	}
	text, err := keyutil.MarshalPrivateKeyToPEM(key)
	staged := slices.Concat(append(keys, text)...)
	if r.StageServiceKey {
		return staged, err
	}
	return PromoteServiceKey(staged), err
}

func isPrivateKey(block []byte) bool { return len(parseKeys(block)) > 0 }

// PromoteServiceKey makes the last key of that file the one that signs.
func PromoteServiceKey(file []byte) []byte {
	keys := blocks(file)
	last := max(0, len(keys)-1)
	return slices.Concat(slices.Concat(keys[last:], keys[:last])...)
}

// ServiceKeyID names the key of that file that signs. It is empty if there is none.
func ServiceKeyID(file []byte) string {
	keys := parseKeys(file)
	if len(keys) == 0 {
		return ""
	}
	public, _ := x509.MarshalPKIXPublicKey(keys[0].Public()) // it takes every key that parses
	return fmt.Sprintf("%x", sha256.Sum256(public))
}
