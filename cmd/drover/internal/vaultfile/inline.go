package vaultfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"gopkg.in/yaml.v3"

	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/inventory/vault"
)

const vaultTag = "!vault"

// inline is a YAML file whose !vault values are shown in the clear, as !vault 'text' or, with a vault id, !vault:ID 'text'.
type inline struct {
	*document
	Keys
	opened []*secret
	// shut are the values that no password opens. They stay as they are.
	shut    []error
	shutIDs []string
}

// secret is a value as it was before the edit.
type secret struct {
	*leaf
	plain  string
	key    vault.Password
	stored spelling
}

// vaultID returns the id in a leaf's tag, and whether it has the tag at all.
func (l *leaf) vaultID() (id string, tagged bool) {
	id, labelled := strings.CutPrefix(l.Tag, vaultTag+":")
	if !labelled {
		return "", l.Tag == vaultTag || l.Tag == "!vault-encrypted"
	}
	return id, true
}

func (l *leaf) isEnvelope() bool { return vault.IsEncrypted([]byte(strings.TrimSpace(l.Value))) }

func openInline(text string, keys Keys) (*inline, error) {
	d, err := parseDocument(text)
	if err != nil {
		return nil, err
	}
	in := &inline{document: d, Keys: keys}
	for _, l := range d.leaves {
		if _, tagged := l.vaultID(); !tagged || !l.isEnvelope() {
			continue
		}
		plain, key, err := vault.Open([]byte(l.Value), keys.Passwords)
		if err != nil {
			in.shutIDs = append(in.shutIDs, key.ID)
		} else if !utf8.Valid(plain) || whole(plain) != nil {
			err = errors.New("the value is not text that could be edited")
		}
		stored, unlocated := d.spellingOf(l)
		if err = cmp.Or(err, unlocated); err != nil {
			in.shut = append(in.shut, l.errorf("%w", err))
			continue
		}
		in.opened = append(in.opened, &secret{l, string(plain), key, stored})
	}
	if in.opened == nil {
		return nil, cmp.Or(append(in.shut, errors.New("its vault text has no !vault tag before it"))...)
	}
	return in, nil
}

func (in *inline) clearText() (string, error) {
	spellings := map[*leaf]spelling{}
	for _, s := range in.opened {
		tag := vaultTag
		if s.key.ID != "" {
			tag += ":" + url.PathEscape(s.key.ID)
		}
		spellings[s.leaf] = s.spell(tag, s.plain, max(indentOf(s.stored.body), 1))
	}
	return in.rewrite(spellings)
}

// seal encrypts each tagged value of the edited text. One that has not changed keeps its very ciphertext, so a diff shows only the edit.
func (in *inline) seal(text string) (string, error) {
	edited, err := parseDocument(text)
	if err != nil {
		return "", err
	}
	spellings := map[*leaf]spelling{}
	for _, l := range edited.leaves {
		id, tagged := l.vaultID()
		switch {
		case !tagged:
			err = in.checkClear(l)
		case l.Kind != yaml.ScalarNode || l.isKey:
			err = errors.New("only a text can be marked !vault, and no name, list or map")
		case !l.isEnvelope():
			if _, err := edited.locate(l); err != nil {
				return "", err
			}
			spellings[l], err = in.sealValue(l, id)
		case id != "":
			spellings[l] = l.spell(vaultTag, l.Value, blockIndent)
		}
		if err != nil {
			return "", l.errorf("%w", err)
		}
	}
	sealed, err := edited.rewrite(spellings)
	if err != nil {
		return "", err
	}
	return sealed, in.checkLeaks(sealed)
}

func (in *inline) sealValue(l *leaf, id string) (spelling, error) {
	ofID := pick.Where(in.opened, func(s *secret) bool { return s.key.ID == id })
	old := pick.First(ofID,
		func(s *secret) bool { return s.path == l.path && s.plain == l.Value },
		// A value that has moved in its list, or has been renamed.
		func(s *secret) bool { return s.plain == l.Value && !slices.ContainsFunc(ofID, l.hasOwnPlace) },
		l.hasOwnPlace)
	if old == nil {
		key, err := in.keyFor(id, ofID)
		if err != nil {
			return spelling{}, err
		}
		old = &secret{key: key}
	}
	indent := cmp.Or(indentOf(old.stored.body), max(blockIndent, l.within+2))
	if old.leaf != nil && old.plain == l.Value {
		if old.within == l.within && old.inFlow == l.inFlow && old.Anchor == l.Anchor {
			return old.stored, nil
		}
		return l.spell(vaultTag, old.Value, indent), nil
	}
	envelope, err := vault.Encrypt([]byte(l.Value), old.key)
	if old.leaf != nil && !strings.HasSuffix(old.Value, "\n") {
		envelope = bytes.TrimSpace(envelope) // keeps a '|-'
	}
	return l.spell(vaultTag, string(envelope), indent), err
}

// hasOwnPlace reports whether a secret stood where l does.
func (l *leaf) hasOwnPlace(s *secret) bool { return s.path == l.path }

// keyFor chooses the password of a new value: best one that the file has proved, by the values of the same id.
func (in *inline) keyFor(id string, ofID []*secret) (vault.Password, error) {
	if id == "" && in.EncryptID != "" {
		id = in.EncryptID
		ofID = pick.Where(in.opened, func(s *secret) bool { return idOf(s.key) == id })
	} else if id == "" && len(ofID) == 0 && in.shut == nil {
		ofID = in.opened
	}
	switch {
	case len(ofID) > 0:
		if key, err := Choose(pick.Map(ofID, func(s *secret) vault.Password { return s.key }), ""); err == nil {
			return key, nil
		}
	case slices.Contains(in.shutIDs, id):
		return vault.Password{}, fmt.Errorf("no password opens the file's other values of the vault id %q", cmp.Or(id, vault.DefaultID))
	case id != "":
		return Choose(in.Passwords, id)
	}
	return vault.Password{}, errors.New("the file has several passwords; write !vault:ID to say which one this value gets")
}

// checkClear refuses a value that was most likely meant to be encrypted.
func (in *inline) checkClear(l *leaf) error {
	if slices.ContainsFunc(in.leaves, func(old *leaf) bool { return old.shape == l.shape && !old.isKey && old.Tag == l.Tag }) || l.isKey {
		return nil
	}
	if !strings.HasPrefix(l.Tag, "!!") && l.Tag != "!unsafe" && l.Kind != yaml.AliasNode {
		return errors.New("this tag is unknown; a secret is written as !vault 'text', with a space")
	}
	wasSecret := slices.ContainsFunc(in.opened, func(s *secret) bool { return s.shape == l.shape })
	if wasSecret && l.Kind == yaml.ScalarNode && l.Value != "" && !strings.HasPrefix(l.Value, "{{") {
		return errors.New("the value has lost its !vault, and would be saved in the clear" + plainEditorHint)
	}
	return nil
}

const plainEditorHint = "\nIf that is meant, make this change with your editor alone."

// idleTag matches a tag that YAML does not see, in a comment or in quotes, with clear text after it.
var idleTag = regexp.MustCompile(`[:#-][ \t]*["']?!vault\S*[ \t]+(?:'|"?[^|>&\s$"])`)

// mistypedTag matches what is valid YAML without being the tag: ! vault, !!vault, vault!, and the tag behind its text.
var mistypedTag = regexp.MustCompile(`(?im)[:,[-][ \t]*(?:![ \t]+vault|!!vault|vault!)\s|^[^#\n]*[^#:\s-][ \t]+!vault[ \t]*$`)

// checkLeaks refuses a text in which a secret has got out of its tag, as happens when its line is commented out.
func (in *inline) checkLeaks(sealed string) error {
	drop := func(embedded) []byte { return []byte("$") }
	before, after := replaceEnvelopes(in.text, drop), replaceEnvelopes(sealed, drop)
	if len(idleTag.FindAllString(after, -1)) > len(idleTag.FindAllString(before, -1)) {
		return errors.New("a !vault value stands in a comment or in quotes, and would be saved in the clear" + plainEditorHint)
	}
	if len(mistypedTag.FindAllString(after, -1)) > len(mistypedTag.FindAllString(before, -1)) {
		return errors.New("a tag is mistyped, so its value would be saved in the clear; write !vault 'text'" + plainEditorHint)
	}
	// Shorter texts, and the frame of a PEM block, turn up by chance.
	const telling = 6
	for _, s := range in.opened {
		for line := range strings.Lines(s.plain) {
			line = strings.TrimSpace(line)
			if len(line) >= telling && !strings.HasPrefix(line, "-----") && countWord(after, line) > countWord(before, line) {
				return fmt.Errorf("the text of %s also stands without !vault, and would be saved in the clear%s",
					strings.TrimPrefix(s.path, "."), plainEditorHint)
			}
		}
	}
	return nil
}

// countWord counts the places where a text is not part of a longer name.
func countWord(text, word string) int {
	if !strings.Contains(text, word) {
		return 0
	}
	return len(regexp.MustCompile(`\W`+regexp.QuoteMeta(word)+`\W`).FindAllString("\n"+text, -1))
}
