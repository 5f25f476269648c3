// Package vaultfile encrypts, edits and rekeys the files that hold Ansible Vault's text, as a whole or in inline values.
package vaultfile

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/drover-rke2/drover/internal/words"
	"github.com/drover-rke2/drover/inventory"
	"github.com/drover-rke2/drover/inventory/sops"
	"github.com/drover-rke2/drover/inventory/vault"
)

var errSOPS = errors.New("encrypted with SOPS, not with Ansible Vault\nUse 'sops edit' or 'sops decrypt' on it.")

// whole returns the envelope of a file that is encrypted as a whole, however it was saved, or nil.
func whole(content []byte) []byte {
	if text := []byte(strings.TrimSpace(inventory.Text(content))); vault.IsEncrypted(text) {
		return text
	}
	return nil
}

// CheckClear refuses content that is encrypted already.
func CheckClear(path string, content []byte) error {
	if whole(content) != nil {
		return errors.New("already encrypted\nUse 'drover vault edit' to change it, or 'drover vault rekey' for another password.")
	} else if sops.Parse(path, content) != nil {
		return errSOPS
	}
	return nil
}

// CheckEncrypted refuses content in which nothing is encrypted with Vault.
func CheckEncrypted(path string, content []byte) error {
	if whole(content) != nil || findEnvelopes(inventory.Text(content)) != nil {
		return nil
	}
	return cmp.Or(CheckClear(path, content), errors.New("neither encrypted with Ansible Vault, nor does it hold a !vault value"))
}

// Decrypt opens a file that is encrypted as a whole.
func Decrypt(content []byte, passwords []vault.Password) ([]byte, error) {
	if whole(content) == nil {
		return nil, errors.New("only single values in it are encrypted\nUse 'drover vault view' or 'drover vault edit'.")
	}
	return vault.Decrypt(whole(content), passwords)
}

// blockIndent is that of ansible-vault encrypt_string.
const blockIndent = 10

// Variable returns an inline value as ansible-vault encrypt_string prints it. The name may be empty.
func Variable(name string, plain []byte, password vault.Password) (string, error) {
	envelope, err := vault.Encrypt(plain, password)
	if err != nil {
		return "", err
	}
	block := "!vault |" + indented(string(envelope), blockIndent) + "\n"
	if name == "" {
		return block, nil
	}
	key, err := yaml.Marshal(name)
	if err != nil || strings.Contains(name, "\n") {
		return "", fmt.Errorf("%q cannot be a variable's name", name)
	}
	return strings.TrimSpace(string(key)) + ": " + block, nil
}

// indented puts a line break and the indent before each line.
func indented(text string, indent int) string {
	var out strings.Builder
	for line := range strings.Lines(text) {
		if out.WriteString("\n"); line != "\n" {
			out.WriteString(strings.Repeat(" ", indent) + strings.TrimSuffix(line, "\n"))
		}
	}
	return out.String()
}

// embedded is an envelope in any text: in a YAML block, in quotes, in JSON, in a comment, or as the whole file.
type embedded struct {
	from, to int
	envelope string
	// gap stands between its lines.
	gap string
}

const gapPattern = `(?:[ \t\r\n%s]|\\[rn \r\n])+`

var (
	envelopeStart = regexp.MustCompile(`(\$ANSIBLE_VAULT;[^\r\n"'\\]*)(` + fmt.Sprintf(gapPattern, "#") + `)[[:xdigit:]]{16}`)
	nextLine      = hexLine("")
	nextComment   = hexLine("#")
)

// hexLine matches digits that fill their line, which a following key such as "db:" does not.
func hexLine(marks string) *regexp.Regexp {
	return regexp.MustCompile(`^` + fmt.Sprintf(gapPattern, marks) + `([[:xdigit:]]+)[ \t]*(?:[\r\n"'\\]|$)`)
}

func (e embedded) inComment() bool { return strings.Contains(e.gap, "#") }

// findEnvelopes goes by the text alone, so it also serves templates and files that do not parse.
func findEnvelopes(text string) (found []embedded) {
	for _, match := range envelopeStart.FindAllStringSubmatchIndex(text, -1) {
		e, next := embedded{from: match[0], to: match[3], gap: text[match[4]:match[5]]}, nextLine
		if e.inComment() {
			next = nextComment
		}
		lines := []string{text[e.from:e.to]}
		for line := next.FindStringSubmatchIndex(text[e.to:]); line != nil; line = next.FindStringSubmatchIndex(text[e.to:]) {
			lines, e.to = append(lines, text[e.to+line[2]:e.to+line[3]]), e.to+line[3]
		}
		e.envelope = strings.Join(lines, "\n")
		found = append(found, e)
	}
	return found
}

// replaceEnvelopes lays what replace returns out like the envelope that was there. Nil keeps that one.
func replaceEnvelopes(text string, replace func(embedded) []byte) string {
	var out strings.Builder
	done := 0
	for _, e := range findEnvelopes(text) {
		if envelope := replace(e); envelope != nil {
			out.WriteString(text[done:e.from] + strings.ReplaceAll(strings.TrimSpace(string(envelope)), "\n", e.gap))
			done = e.to
		}
	}
	return out.String() + text[done:]
}

// idOf spells a missing vault id as Ansible does.
func idOf(password vault.Password) string { return cmp.Or(password.ID, vault.DefaultID) }

func sameKey(a, b vault.Password) bool { return idOf(a) == idOf(b) && a.Secret == b.Secret }

// Choose returns the password to encrypt with: that of the id, or without an id the only one.
func Choose(passwords []vault.Password, id string) (vault.Password, error) {
	var fitting []vault.Password
	var known []string
	for _, password := range passwords {
		known = append(known, idOf(password))
		isNew := !slices.ContainsFunc(fitting, func(other vault.Password) bool { return sameKey(password, other) })
		if isNew && (id == "" || id == idOf(password)) {
			fitting = append(fitting, password)
		}
	}
	switch {
	case len(fitting) == 0:
		return vault.Password{}, fmt.Errorf("no password has the vault id %q; those given have %s", id, words.List(known))
	case len(fitting) > 1 && id == "":
		return vault.Password{}, fmt.Errorf("there are passwords for the vault ids %s\nChoose one with --encrypt-vault-id.", words.List(known))
	}
	return fitting[0], nil
}
