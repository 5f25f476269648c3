// Package ca issues a cluster's CAs, in the files that RKE2 reads them from.
//
// RKE2 trusts every certificate of a CA's file, signs with the first, and sends all of them after each leaf.
package ca

import (
	"bytes"
	"crypto"
	"crypto/sha256"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/drover-rke2/drover/internal/pick"
)

// Files holds the content of files by their names below server/tls.
type Files map[string][]byte

// The files that are named outside this package.
const (
	ServerCA   = "server-ca.crt"
	ClientCA   = "client-ca.crt"
	ServiceKey = "service.key"
)

// purpose is one of a cluster's five CAs.
type purpose struct{ stem, name string }

func (p purpose) certificates() string { return p.stem + ".crt" }
func (p purpose) keys() string         { return p.stem + ".key" }

var (
	server   = purpose{"server-ca", "rke2-server"}
	purposes = []purpose{
		{"client-ca", "rke2-client"}, {"request-header-ca", "rke2-request-header"},
		{"etcd/server-ca", "etcd-server"}, {"etcd/peer-ca", "etcd-peer"}, server,
	}
)

// Names lists the files that all servers share. ServerCA is the last.
func Names() []string {
	names := []string{ServiceKey}
	for _, p := range purposes {
		names = append(names, p.keys(), p.certificates())
	}
	return names
}

// Fingerprint tells one CA from another by the text of its file. It is empty if that has no certificate.
func Fingerprint(file []byte) string {
	certificates, err := cert.ParseCertsPEM(file)
	if err != nil {
		return ""
	}
	return fmt.Sprintf("%x", sha256.Sum256(certificates[0].Raw))
}

// Signed reports whether the CA of that file has signed a certificate itself.
func Signed(file []byte, leaf *x509.Certificate) bool {
	certificates, err := cert.ParseCertsPEM(file)
	return err == nil && leaf.CheckSignatureFrom(certificates[0]) == nil
}

// Check refuses the CAs that RKE2 could not work with, or would replace. It makes those that are missing itself.
func (f Files) Check(now time.Time) error {
	var errs []error
	for _, p := range purposes {
		if _, given := f[p.certificates()]; given {
			_, err := f.open(p, now)
			errs = append(errs, err)
		} else if text, given := f[p.keys()]; given && len(parseKeys(text)) == 0 {
			errs = append(errs, fmt.Errorf("%s %w", p.keys(), errNoKey))
		}
	}
	if text, given := f[ServiceKey]; given && len(parseKeys(text)) == 0 {
		errs = append(errs, fmt.Errorf("%s %w", ServiceKey, errNoKey))
	}
	return errors.Join(errs...)
}

// authority is the content of one CA's two files.
type authority struct {
	certificates []*x509.Certificate
	keys         []crypto.Signer
}

var errNoKey = errors.New("holds no private key in PEM, or one with a passphrase")

func (f Files) open(p purpose, now time.Time) (a authority, err error) {
	if a.certificates, err = cert.ParseCertsPEM(f[p.certificates()]); err != nil {
		return a, fmt.Errorf("%s: %w", p.certificates(), err)
	}
	switch a.keys = parseKeys(f[p.keys()]); {
	case f[p.keys()] == nil:
		return a, fmt.Errorf("%s is missing beside %s", p.keys(), p.certificates())
	case len(a.keys) == 0:
		return a, fmt.Errorf("%s %w", p.keys(), errNoKey)
	case !isKeyOf(a.keys[0], a.certificates[0]):
		return a, fmt.Errorf("%s is not the key of the first certificate in %s", p.keys(), p.certificates())
	}
	if err := checkPath(pathFrom(a.certificates[0], a.certificates), now); err != nil {
		return a, fmt.Errorf("%s: %w", p.certificates(), err)
	}
	return a, nil
}

func (f Files) put(p purpose, a authority) error {
	certificates, err := cert.EncodeCertificates(a.certificates...)
	f[p.certificates()] = certificates
	for _, key := range a.keys {
		text, keyErr := keyutil.MarshalPrivateKeyToPEM(key)
		f[p.keys()], err = append(f[p.keys()], text...), errors.Join(err, keyErr)
	}
	return err
}

// Reissue gives a server's certificate a new key under the server CA, with its names and its end.
// It returns none for one that this CA has signed.
func (f Files) Reissue(chain []byte, now time.Time) (next, key []byte, err error) {
	old, err := cert.ParseCertsPEM(chain)
	if err != nil || Signed(f[ServerCA], old[0]) {
		return nil, nil, err
	}
	a, err := f.open(server, now)
	if err != nil {
		return nil, nil, err
	}
	leaf, err := signer{a.certificates[0], a.keys[0]}.newSigner(&x509.Certificate{
		Subject: old[0].Subject, DNSNames: old[0].DNSNames, IPAddresses: old[0].IPAddresses,
		NotBefore: now.Add(-backdating), NotAfter: old[0].NotAfter, KeyUsage: old[0].KeyUsage, ExtKeyUsage: old[0].ExtKeyUsage,
	})
	if err != nil {
		return nil, nil, err
	}
	next, err = cert.EncodeCertificates(append([]*x509.Certificate{leaf.certificate}, a.certificates...)...)
	key, keyErr := keyutil.MarshalPrivateKeyToPEM(leaf.key)
	return next, key, errors.Join(err, keyErr)
}

// blocks splits a text into its PEM blocks.
func blocks(text []byte) (found [][]byte) {
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		found = append(found, pem.EncodeToMemory(block))
	}
	return found
}

// parseKeys passes over other blocks, such as the parameters that OpenSSL writes ahead of a key.
func parseKeys(text []byte) (keys []crypto.Signer) {
	for _, block := range blocks(text) {
		parsed, _ := keyutil.ParsePrivateKeyPEM(block)
		if key, signs := parsed.(crypto.Signer); signs {
			keys = append(keys, key)
		}
	}
	return keys
}

func isKeyOf(key crypto.Signer, c *x509.Certificate) bool {
	public, compares := key.Public().(interface{ Equal(x crypto.PublicKey) bool })
	return compares && public.Equal(c.PublicKey)
}

func isRoot(c *x509.Certificate) bool { return bytes.Equal(c.RawSubject, c.RawIssuer) }

// issued does not ask whether the parent is a CA, so that checkPath can name one that is not.
func issued(parent, c *x509.Certificate) bool {
	return parent != c && bytes.Equal(parent.RawSubject, c.RawIssuer) &&
		parent.CheckSignature(c.SignatureAlgorithm, c.RawTBSCertificate, c.Signature) == nil
}

// pathFrom follows the issuers as far as the pool has them. It ends at a root rather than go on through that root's link.
func pathFrom(c *x509.Certificate, pool []*x509.Certificate) []*x509.Certificate {
	path := []*x509.Certificate{c}
	for !isRoot(c) {
		parents := pick.Where(pool, func(parent *x509.Certificate) bool { return issued(parent, c) && !slices.Contains(path, parent) })
		if len(parents) == 0 {
			break
		}
		c = parents[max(0, slices.IndexFunc(parents, isRoot))]
		path = append(path, c)
	}
	return path
}

func checkPath(path []*x509.Certificate, now time.Time) error {
	for _, c := range path {
		switch name := c.Subject.String(); {
		case !c.IsCA:
			return fmt.Errorf("%q is not a CA", name)
		case c.KeyUsage != 0 && c.KeyUsage&x509.KeyUsageCertSign == 0:
			return fmt.Errorf("%q is not a CA that may sign certificates", name)
		case now.After(c.NotAfter):
			return fmt.Errorf("%q expired at %s", name, c.NotAfter.UTC().Format(time.RFC3339))
		case now.Before(c.NotBefore):
			return fmt.Errorf("%q is not valid before %s", name, c.NotBefore.UTC().Format(time.RFC3339))
		}
	}
	return nil
}

// Length counts the certificates of a file.
func Length(file []byte) int { return bytes.Count(file, []byte("-----BEGIN CERTIFICATE-----")) }
