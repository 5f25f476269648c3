package rke2

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"encoding/pem"
	"regexp"
	"strings"
	"time"

	"k8s.io/client-go/util/cert"
)

// Tokens are a cluster's join passwords. Agent is empty when agents use the server's.
type Tokens struct {
	Server, Agent string
}

// For returns the token that a node of that role joins with.
func (t Tokens) For(role Role) string {
	if !role.Server() && t.Agent != "" {
		return t.Agent
	}
	return t.Server
}

// NewToken makes a random token. Plain hex cannot be taken for one of RKE2's other token formats.
func NewToken() string {
	secret := make([]byte, 32)
	_, _ = rand.Read(secret) // documented never to fail
	return hex.EncodeToString(secret)
}

// SplitToken takes apart the full form K10<CA hash>::<user>:<password>. The short form is all password.
func SplitToken(token string) (caHash, password string) {
	token = strings.TrimSpace(token)
	rest, full := strings.CutPrefix(token, "K10")
	if !full {
		return "", token
	}
	if hash, credentials, found := strings.Cut(rest, "::"); found {
		caHash, rest = hash, credentials
	}
	_, password, _ = strings.Cut(rest, ":")
	return caHash, password
}

var otherTokenFormats = regexp.MustCompile(`^(K10.*|[a-z0-9]{6}\.[a-z0-9]{16})$`)

// PlainPassword reports whether RKE2 reads a token as the password that it is meant to be.
func PlainPassword(token string) bool { return !otherTokenFormats.MatchString(token) }

// BootstrapPrefix begins every BootstrapKey.
const BootstrapPrefix = "/bootstrap/"

// BootstrapKey is the datastore key of the cluster's CAs and keys, which that password encrypts.
func BootstrapKey(password string) string {
	sum := sha256.Sum256([]byte(password))
	return BootstrapPrefix + hex.EncodeToString(sum[:])[:12]
}

// CAHash is the hash by which a full token names a CA: of the file's bytes or, for a chain, of its first certificate's root.
func CAHash(certificates []byte) string {
	hashed := certificates
	if chain, _ := cert.ParseCertsPEM(certificates); len(chain) > 1 { // what cannot be parsed is hashed whole
		options := x509.VerifyOptions{Roots: x509.NewCertPool(), Intermediates: x509.NewCertPool()}
		for _, c := range chain[1:] {
			if len(c.AuthorityKeyId) == 0 || bytes.Equal(c.AuthorityKeyId, c.SubjectKeyId) {
				options.Roots.AddCert(c)
			} else {
				options.Intermediates.AddCert(c)
			}
		}
		if paths, err := chain[0].Verify(options); err == nil {
			hashed = paths[0][len(paths[0])-1].Raw
		}
	}
	sum := sha256.Sum256(hashed)
	return hex.EncodeToString(sum[:])
}

// FirstCertificate returns the one that a PEM text begins with, or nil.
func FirstCertificate(certificates []byte) *x509.Certificate {
	block, _ := pem.Decode(certificates)
	if block == nil {
		return nil
	}
	certificate, _ := x509.ParseCertificate(block.Bytes) // nil if it is damaged
	return certificate
}

// NotBefore is when the first of some certificates began to be valid, or zero.
func NotBefore(certificates []byte) time.Time {
	return cmp.Or(FirstCertificate(certificates), &x509.Certificate{}).NotBefore
}
