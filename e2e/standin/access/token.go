// Package access reads RKE2's tokens, and calls a supervisor with one.
package access

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"k8s.io/client-go/util/cert"

	"github.com/drover-rke2/drover/e2e/standin/pki"
)

// Token is a parsed token.
type Token struct {
	// CAHash and User are empty in the short form.
	CAHash, User, Password string
	// Bearer is set instead of User and Password for a token from `rke2 token create`.
	Bearer string
}

var bearerForm = regexp.MustCompile(`^[a-z0-9]{6}\.[a-z0-9]{16}$`)

// ParseToken reads the short or the full form.
func ParseToken(text string) (Token, error) {
	if text == "" {
		return Token{}, errors.New("token must not be empty")
	}
	rest, full := strings.CutPrefix(text, "K10")
	if !full {
		if bearerForm.MatchString(text) {
			return Token{Bearer: text}, nil
		}
		return Token{Password: text}, nil
	}
	var token Token
	if hash, credentials, ok := strings.Cut(rest, "::"); ok {
		if hash != "" && len(hash) != 2*sha256.Size {
			return token, errors.New("invalid token CA hash length")
		}
		token.CAHash, rest = hash, credentials
	}
	if bearerForm.MatchString(rest) {
		token.Bearer = rest
		return token, nil
	}
	if token.User, token.Password, _ = strings.Cut(rest, ":"); token.Password == "" {
		return token, errors.New("invalid token format")
	}
	return token, nil
}

// Password returns the part of a server's token that encrypts the bootstrap data.
func Password(text string) (string, error) {
	token, err := ParseToken(text)
	if err != nil || token.Password == "" {
		return "", errors.New("failed to normalize server token; must be in format K10<CA-HASH>::<USERNAME>:<PASSWORD> or <PASSWORD>")
	}
	return token.Password, nil
}

// Login returns what the password file gets for a user. A full token that names another user goes in whole.
func Login(text, user string) string {
	if _, password, named := strings.Cut(text, "::"+user+":"); named && strings.HasPrefix(text, "K10") {
		return password
	}
	return text
}

// FullToken puts the hash of a CA file's content before credentials such as "server:password".
func FullToken(ca []byte, credentials string) string { return "K10" + HashCA(ca) + "::" + credentials }

// HashCA hashes a CA file or, if its first certificate leads to a root in it, that root.
func HashCA(ca []byte) string {
	if chain, _ := cert.ParseCertsPEM(ca); len(chain) > 1 {
		if found, err := chain[0].Verify(pki.Pools(chain[1:])); err == nil {
			ca = found[0][len(found[0])-1].Raw
		}
	}
	return fmt.Sprintf("%x", sha256.Sum256(ca))
}
