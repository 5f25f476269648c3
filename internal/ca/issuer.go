package ca

import (
	"bytes"
	"crypto"
	"crypto/sha256"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/client-go/util/cert"

	"github.com/drover-rke2/drover/internal/pick"
)

// Issuer is the operator's own CA. Its key stays in this package, and is in none of the Files.
type Issuer struct {
	// path leads from its certificate to its root.
	path []*x509.Certificate
	// key is nil where the operator has given none.
	key crypto.Signer
}

// ErrKey says that the key is at fault, and not a certificate.
var ErrKey = errors.New("the key")

// NewIssuer takes a CA with its chain, in any order, and its key in PEM or none. It refuses one under which no cluster would work.
func NewIssuer(certificates []*x509.Certificate, key []byte, now time.Time) (*Issuer, error) {
	i := &Issuer{}
	own := slices.MaxFunc(certificates, func(a, b *x509.Certificate) int {
		return len(pathFrom(a, certificates)) - len(pathFrom(b, certificates))
	})
	if key != nil {
		keys := parseKeys(key)
		if len(keys) == 0 {
			return nil, fmt.Errorf("%w %w", ErrKey, errNoKey)
		}
		name := own.Subject.String()
		if i.key, own = keys[0], pick.First(certificates, func(c *x509.Certificate) bool { return isKeyOf(keys[0], c) }); own == nil {
			return nil, fmt.Errorf("%w does not belong to the certificate %q", ErrKey, name)
		}
	}
	i.path = pathFrom(own, certificates)
	if err := checkPath(i.path, now); err != nil {
		return nil, err
	}
	if last := i.root(); !isRoot(last) {
		return nil, fmt.Errorf("the chain ends before its root: %q is missing, or its signature does not hold", last.Issuer.String())
	}
	for depth, c := range i.path {
		if (c.MaxPathLen > 0 || c.MaxPathLenZero) && c.MaxPathLen <= depth {
			return nil, fmt.Errorf("%q has a path length of %d, which leaves no room for the cluster's CAs", c.Subject.String(), c.MaxPathLen)
		}
	}
	if i.key != nil {
		if err := i.try(now); err != nil {
			return nil, fmt.Errorf("an API server's certificate under it would not be valid: %w", err)
		}
	}
	return i, nil
}

// try finds what else forbids a cluster, such as constraints on names or usages.
func (i *Issuer) try(now time.Time) error {
	a, err := i.issue(server, "", now)
	if err != nil {
		return err
	}
	return a.acceptedBy([]*x509.Certificate{i.root()}, x509.ExtKeyUsageServerAuth, now)
}

func (i *Issuer) root() *x509.Certificate { return i.path[len(i.path)-1] }

func (i *Issuer) String() string { return i.path[0].Subject.String() }

// MarshalText tells issuers apart for the digests of a saved plan, and holds nothing of the key.
func (i *Issuer) MarshalText() ([]byte, error) {
	return fmt.Appendf(nil, "%x %t", sha256.Sum256(i.path[0].Raw), i.CanSign()), nil
}

// CanSign is false without the key.
func (i *Issuer) CanSign() bool { return i.key != nil }

// Expires is when the first certificate of its chain ends, and with it every CA that it issues.
func (i *Issuer) Expires() time.Time {
	return slices.MinFunc(i.path, func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) }).NotAfter
}

// SharesRoot reports whether the server CA of that file is under the issuer's root.
func (i *Issuer) SharesRoot(file []byte) bool {
	certificates, err := cert.ParseCertsPEM(file)
	return err == nil && slices.ContainsFunc(pathFrom(certificates[0], certificates), func(c *x509.Certificate) bool {
		return bytes.Equal(c.RawSubjectPublicKeyInfo, i.root().RawSubjectPublicKeyInfo)
	})
}

// NewCluster issues the five CAs of a new cluster.
func (i *Issuer) NewCluster(now time.Time) (Files, error) {
	files := Files{}
	for _, p := range purposes {
		a, err := i.issue(p, "", now)
		if err != nil {
			return nil, err
		}
		if err := files.put(p, a); err != nil {
			return nil, err
		}
	}
	return files, nil
}

// issue gives only the server CA its chain. The other four say who may log in: with the root in their files, the API and etcd
// would admit every client certificate under that root, a kubelet's or another cluster's admin's as well.
func (i *Issuer) issue(p purpose, cluster string, now time.Time) (authority, error) {
	made, err := signer{i.path[0], i.key}.newCA(p.name+"-ca", cluster, now, i.Expires())
	a := authority{[]*x509.Certificate{made.certificate}, []crypto.Signer{made.key}}
	if p == server {
		a.certificates = append(a.certificates, i.path...)
	}
	return a, err
}
