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

// CAHash is the hash by which a full token names its cluster: of the file's bytes or, for a chain, of its root.
func CAHash(certificates []byte) string {
	hashed := certificates
	var chain []*x509.Certificate
	for block, rest := pem.Decode(certificates); block != nil; block, rest = pem.Decode(rest) {
		if certificate, err := x509.ParseCertificate(block.Bytes); err == nil {
			chain = append(chain, certificate)
		}
	}
	for _, certificate := range chain {
		if len(chain) > 1 && bytes.Equal(certificate.RawSubject, certificate.RawIssuer) {
			hashed = certificate.Raw
			break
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
