package ca

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"net"
	"slices"
	"time"
)

const (
	lifetime = 3650 * 24 * time.Hour
	// backdating is for hosts whose clocks are behind the operator's.
	backdating = time.Hour
	// organization marks a CA as drover's. Its subject's serial number is then the hash by which its cluster is known,
	// or empty in a cluster's first CAs. This is a stored format: another meaning needs another mark.
	organization = "drover CA v1"
)

// ClusterOf reads the mark of a CA that drover has issued. hash is empty in a cluster's first.
func ClusterOf(c *x509.Certificate) (hash string, marked bool) {
	if !slices.Equal(c.Subject.Organization, []string{organization}) {
		return "", false
	}
	return c.Subject.SerialNumber, true
}

// signer is a certificate with its key. The zero value makes roots.
type signer struct {
	certificate *x509.Certificate
	key         crypto.Signer
}

// newCA makes a CA that ends at end, or after its lifetime.
func (s signer) newCA(name, cluster string, now, end time.Time) (signer, error) {
	return s.newSigner(&x509.Certificate{
		Subject:   pkix.Name{CommonName: fmt.Sprintf("%s@%d", name, now.Unix()), Organization: []string{organization}, SerialNumber: cluster},
		NotBefore: now.Add(-backdating), NotAfter: earlier(now.Add(lifetime), end),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
	})
}

func (s signer) newSigner(template *x509.Certificate) (signer, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return signer{}, err
	}
	if s.certificate == nil {
		s = signer{template, key}
	}
	certificate, err := s.sign(template, key.Public())
	return signer{certificate, key}, err
}

// link cross-signs a CA, so that whoever trusts s accepts what that CA signs. It ends with s: OpenSSL would follow it
// to an expired root, and not try the other way.
func (s signer) link(to *x509.Certificate, now time.Time) (*x509.Certificate, error) {
	// RKE2 takes a certificate that names no issuer's key for a root, so this stands in where s has no identifier.
	keyID := sha256.Sum256(s.certificate.RawSubjectPublicKeyInfo)
	return s.sign(&x509.Certificate{
		RawSubject: to.RawSubject, SubjectKeyId: to.SubjectKeyId, AuthorityKeyId: keyID[:20],
		NotBefore: now.Add(-backdating), NotAfter: earlier(to.NotAfter, s.certificate.NotAfter),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
	}, to.PublicKey)
}

func (s signer) sign(template *x509.Certificate, key crypto.PublicKey) (*x509.Certificate, error) {
	der, err := x509.CreateCertificate(rand.Reader, template, s.certificate, key, s.key)
	if err != nil {
		return nil, err
	}
	return x509.ParseCertificate(der)
}

func earlier(a, b time.Time) time.Time {
	return slices.MinFunc([]time.Time{a, b}, time.Time.Compare)
}

// acceptedBy signs a leaf as RKE2 would for that usage, and verifies it as a peer does that trusts those certificates.
func (a authority) acceptedBy(trusted []*x509.Certificate, usage x509.ExtKeyUsage, now time.Time) error {
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "trial"}, NotBefore: now.Add(-backdating), NotAfter: now.Add(time.Hour),
		ExtKeyUsage: []x509.ExtKeyUsage{usage},
	}
	if usage == x509.ExtKeyUsageServerAuth {
		template.DNSNames, template.IPAddresses = []string{"localhost", "kubernetes.default.svc"}, []net.IP{net.IPv4(127, 0, 0, 1)}
	}
	leaf, err := signer{a.certificates[0], a.keys[0]}.newSigner(template)
	if err != nil {
		return err
	}
	_, err = leaf.certificate.Verify(x509.VerifyOptions{
		Roots: poolOf(trusted), Intermediates: poolOf(a.certificates), KeyUsages: template.ExtKeyUsage, CurrentTime: now,
	})
	return err
}

func poolOf(certificates []*x509.Certificate) *x509.CertPool {
	pool := x509.NewCertPool()
	for _, c := range certificates {
		pool.AddCert(c)
	}
	return pool
}
