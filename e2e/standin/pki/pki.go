// Package pki makes RKE2's certificates. A pair of files is named by its stem, without .crt or .key.
package pki

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"time"

	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/drover-rke2/drover/e2e/standin/disk"
)

const day = 24 * time.Hour

// RenewalWindow is how long before its end a leaf is renewed, if the server starts then.
const RenewalWindow = 120 * day

// Subject is what a leaf says about its holder.
type Subject struct {
	Name   string
	Groups []string
	Usages []x509.ExtKeyUsage
	// Hosts are names and addresses.
	Hosts []string
}

// The usages of leaves.
var (
	Client = []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}
	Server = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
	Peer   = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth}
)

// Key loads a private key, making it first if it is missing.
func Key(path string) (crypto.Signer, error) {
	if !disk.Exists(path) {
		key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		if err != nil {
			return nil, err
		}
		encoded, err := keyutil.MarshalPrivateKeyToPEM(key)
		if err != nil {
			return nil, err
		}
		return key, disk.Write(path, encoded, 0o600)
	}
	key, err := keyutil.PrivateKeyFromFile(path)
	if err != nil {
		return nil, err
	}
	return key.(crypto.Signer), nil
}

// Authority is a CA that can sign.
type Authority struct {
	chain []*x509.Certificate
	key   crypto.Signer
}

// OpenAuthority loads a CA, making it first if it is missing.
func OpenAuthority(stem, name string) (*Authority, error) {
	isNew := !disk.Exists(stem+".crt") || !disk.Exists(stem+".key")
	key, err := Key(stem + ".key")
	if err != nil {
		return nil, err
	}
	if isNew {
		template := &x509.Certificate{
			Subject:   pkix.Name{CommonName: fmt.Sprintf("%s-ca@%d", name, time.Now().Unix())},
			NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(3650 * day),
			KeyUsage: x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
			IsCA:     true, BasicConstraintsValid: true,
		}
		der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
		if err != nil {
			return nil, err
		}
		if err := disk.Write(stem+".crt", encode(der), 0o644); err != nil {
			return nil, err
		}
	}
	chain, err := cert.CertsFromFile(stem + ".crt")
	return &Authority{chain, key}, err
}

func encode(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
}

// Sign returns a leaf followed by the CA's chain, in PEM.
func (a *Authority) Sign(subject Subject, key crypto.PublicKey) ([]byte, error) {
	days, err := strconv.Atoi(os.Getenv("CATTLE_NEW_SIGNED_CERT_EXPIRATION_DAYS"))
	if err != nil {
		days = 365
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: subject.Name, Organization: subject.Groups},
		NotBefore: a.chain[0].NotBefore, NotAfter: time.Now().Add(time.Duration(days) * day),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: subject.Usages,
	}
	for _, host := range slices.Compact(slices.Sorted(slices.Values(subject.Hosts))) {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, a.chain[0], key, a.key)
	if err != nil {
		return nil, err
	}
	signed := encode(der)
	for _, link := range a.chain {
		signed = append(signed, encode(link.Raw)...)
	}
	return signed, nil
}

// Issue writes a leaf, unless the one on disk still fits and is far from its end. The key is kept.
func (a *Authority) Issue(stem string, subject Subject) error {
	if a.fits(stem, subject) {
		return nil
	}
	key, err := Key(stem + ".key")
	if err != nil {
		return err
	}
	signed, err := a.Sign(subject, key.Public())
	if err != nil {
		return err
	}
	return disk.Write(stem+".crt", signed, 0o644)
}

func (a *Authority) fits(stem string, subject Subject) bool {
	pair, err := tls.LoadX509KeyPair(stem+".crt", stem+".key")
	return err == nil && time.Until(pair.Leaf.NotAfter) > RenewalWindow &&
		pair.Leaf.CheckSignatureFrom(a.chain[0]) == nil &&
		!slices.ContainsFunc(subject.Hosts, func(host string) bool { return pair.Leaf.VerifyHostname(host) != nil })
}

// Config trusts the CA in one file and presents a pair. Either may be left out.
func Config(caFile, certFile, keyFile string) (*tls.Config, error) {
	config := &tls.Config{}
	var trustErr, pairErr error
	if caFile != "" {
		config.RootCAs, trustErr = cert.NewPool(caFile)
	}
	if certFile != "" {
		config.Certificates = make([]tls.Certificate, 1)
		config.Certificates[0], pairErr = tls.LoadX509KeyPair(certFile, keyFile)
	}
	return config, errors.Join(trustErr, pairErr)
}

// CopySigner copies a CA file without the rest of its chain.
func CopySigner(from, to string) error {
	chain, err := cert.CertsFromFile(from)
	if err != nil {
		return err
	}
	return disk.Write(to, encode(chain[0].Raw), 0o644)
}

// CopySigningKey copies the first key of a file.
func CopySigningKey(from, to string) error {
	key, err := Key(from)
	if err != nil {
		return err
	}
	encoded, err := keyutil.MarshalPrivateKeyToPEM(key)
	if err != nil {
		return err
	}
	return disk.Write(to, encoded, 0o600)
}

// Pools sorts certificates as RKE2 does, to which a root is one that names no other's key.
func Pools(certificates []*x509.Certificate) x509.VerifyOptions {
	pools := x509.VerifyOptions{Roots: x509.NewCertPool(), Intermediates: x509.NewCertPool()}
	for _, c := range certificates {
		pool := pools.Intermediates
		if len(c.AuthorityKeyId) == 0 || bytes.Equal(c.AuthorityKeyId, c.SubjectKeyId) {
			pool = pools.Roots
		}
		pool.AddCert(c)
	}
	return pools
}
