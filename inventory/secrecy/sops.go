package secrecy

import (
	"errors"
	"regexp"
	"strings"
)

const sopsValue = "ENC[AES256_GCM,"

var sopsMetadata = regexp.MustCompile(`\nsops:\r?\n(?:[ \t].*\n)*?[ \t]+(?:mac|lastmodified):`)

// ErrSOPS is the cause for refusing ciphertext as a value.
var ErrSOPS = errors.New("encrypted with SOPS, which drover does not decrypt; decrypt it first, or use Ansible Vault")

// IsSOPS reports whether a value or a file holds what SOPS has encrypted.
func IsSOPS(text string) bool {
	return strings.Contains(text, sopsValue) || strings.Contains(text, "sops:") && sopsMetadata.MatchString("\n"+text)
}
