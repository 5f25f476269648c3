// Package catest makes the CAs that tests start from.
package catest

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"strings"
	"time"

	"k8s.io/client-go/util/keyutil"

	"github.com/drover-rke2/drover/internal/ca"
)

// CA is a certificate with its key. A nil one signs roots.
type CA struct {
	*x509.Certificate
	key crypto.Signer
}

// Must panics at an error, which only a broken test can cause.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Root makes a self-signed CA.
func Root(name string, edits ...func(*x509.Certificate)) *CA { return (*CA)(nil).Issue(name, edits...) }

// Issue makes a CA of five years, as the edits leave it.
func (parent *CA) Issue(name string, edits ...func(*x509.Certificate)) *CA {
	made := &CA{&x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(5, 0, 0),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}, Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))}
	for _, edit := range edits {
		edit(made.Certificate)
	}
	if parent == nil {
		parent = made
	}
	der := Must(x509.CreateCertificate(rand.Reader, made.Certificate, parent.Certificate, made.key.Public(), parent.key))
	return &CA{Must(x509.ParseCertificate(der)), made.key}
}

func (parent *CA) PEM() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: parent.Raw})
}

func (parent *CA) Key() []byte { return Must(keyutil.MarshalPrivateKeyToPEM(parent.key)) }

// Issuer is a root as an inventory names it.
func (parent *CA) Issuer() *ca.Issuer {
	return Must(ca.NewIssuer([]*x509.Certificate{parent.Certificate}, parent.Key(), time.Now()))
}

// Cluster gives a server's files: as RKE2 makes them under a nil CA, and else with that root in each.
func (parent *CA) Cluster(edits ...func(*x509.Certificate)) ca.Files {
	files := ca.Files{ca.ServiceKey: Root("service").Key()}
	for _, name := range ca.Names() {
		if stem, is := strings.CutSuffix(name, ".crt"); is {
			made := parent.Issue(stem, edits...)
			if files[name], files[stem+".key"] = made.PEM(), made.Key(); parent != nil {
				files[name] = append(files[name], parent.PEM()...)
			}
		}
	}
	return files
}

// SelfSigned gives a server's files as RKE2 makes them.
func SelfSigned(edits ...func(*x509.Certificate)) ca.Files { return (*CA)(nil).Cluster(edits...) }

// Leaf is a certificate that a cluster's CA signs, followed by that CA's file.
func Leaf(files ca.Files, stem string) []byte {
	block, _ := pem.Decode(files[stem+".crt"])
	signer := &CA{Must(x509.ParseCertificate(block.Bytes)), Must(keyutil.ParsePrivateKeyPEM(files[stem+".key"])).(crypto.Signer)}
	leaf := signer.Issue("leaf", func(c *x509.Certificate) {
		c.IsCA, c.KeyUsage, c.NotAfter = false, x509.KeyUsageDigitalSignature, time.Now().AddDate(20, 0, 0)
	})
	return append(leaf.PEM(), files[stem+".crt"]...)
}
