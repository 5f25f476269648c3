package vaultfile

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/go-multierror"

	"github.com/drover-rke2/drover/internal/localfile"
	"github.com/drover-rke2/drover/internal/textfile"
	"github.com/drover-rke2/drover/internal/words"
	"github.com/drover-rke2/drover/inventory"
	"github.com/drover-rke2/drover/inventory/vault"
)

// Rekey says which passwords give way to which.
type Rekey struct {
	Old []vault.Password
	// New keeps each item's vault id if it has none itself.
	New vault.Password
	// OnlyID, if set, leaves the items of other vault ids alone.
	OnlyID string
}

// Rekeyed is what a Rekey would write. An item is a whole file or an inline value.
type Rekeyed struct {
	Changes []localfile.Change
	// Items get the new password. Already are those that have it, as after a run that was killed.
	Items, Already int
	// Left are the items in comments, backups and other texts that do not open. They stop nothing.
	Left []inventory.Warning
}

type rekeying struct {
	Rekey
	Rekeyed
	failures *multierror.Error
	// ids and secrets are the old ones of the items that the user has not named one by one.
	ids, secrets map[string]bool
}

// Plan fails unless every item opens.
func (r Rekey) Plan(files []File) (Rekeyed, error) {
	k := &rekeying{Rekey: r, ids: map[string]bool{}, secrets: map[string]bool{}}
	for _, f := range files {
		text := string(f.Content)
		if !strings.Contains(text, "$ANSIBLE_VAULT") {
			text, _ = textfile.Decode(f.Content) // UTF-16, which Ansible cannot read, becomes UTF-8
		}
		if rekeyed := k.text(f, text); rekeyed != text {
			k.Changes = append(k.Changes, localfile.Change{Path: f.Path, Old: f.Content, New: []byte(rekeyed)})
		}
	}
	switch {
	case k.failures != nil:
		return Rekeyed{}, k.failures
	case len(k.ids) > 1 && len(k.secrets) > 1:
		return Rekeyed{}, fmt.Errorf("the vault ids %s have different passwords, and would all get the same\n"+
			"Rekey one at a time, with --only-vault-id.", words.List(slices.Sorted(maps.Keys(k.ids))))
	case k.Items+k.Already == 0 && r.OnlyID != "":
		return Rekeyed{}, fmt.Errorf("nothing there has the vault id %q", r.OnlyID)
	case k.Items+k.Already == 0:
		return Rekeyed{}, errors.New("nothing there is encrypted with Ansible Vault")
	}
	return k.Rekeyed, nil
}

// text rekeys a file's text and, in turn, the inline values in what it decrypts.
func (k *rekeying) text(f File, text string) string {
	envelope := whole([]byte(text))
	isWhole := envelope != nil
	if found := findEnvelopes(text); isWhole && (len(found) != 1 || strings.TrimSpace(text[found[0].to:]) != "") && !isBackup(f) {
		_, err := vault.Decrypt(envelope, k.Old)
		k.fail(inventory.Origin{File: f.Path}, cmp.Or(err, errors.New("the vault text is not laid out as ansible-vault writes it")))
		return text
	}
	matters := f.Named || !isBackup(f) && (isWhole || isYAML(f.Path) || slices.Contains([]string{"", ".json"}, filepath.Ext(f.Path)))
	return replaceEnvelopes(text, func(e embedded) []byte {
		at := inventory.Origin{File: f.Path, Line: 1 + strings.Count(text[:e.from], "\n")}
		plain, old, err := vault.Open([]byte(e.envelope), append(slices.Clone(k.Old), k.New))
		chosen := k.OnlyID == "" || k.OnlyID == idOf(old)
		switch {
		case err != nil && (chosen || !errors.Is(err, vault.ErrWrongPassword)) && matters && !e.inComment():
			k.fail(at, err)
		case err != nil && chosen:
			k.Left = append(k.Left, inventory.Warning{Origin: at, Message: "left as it is: " + err.Error()})
		case err == nil:
			next := k.next(old, chosen, f.Named && isWhole)
			if inner := k.text(f, string(plain)); inner != string(plain) || !sameKey(old, next) {
				rekeyed, err := vault.Encrypt([]byte(inner), next)
				k.fail(at, err)
				return rekeyed
			}
		}
		return nil
	})
}

// next returns the password that an item is to have, and counts the item.
func (k *rekeying) next(old vault.Password, chosen, named bool) vault.Password {
	next := vault.Password{ID: cmp.Or(k.New.ID, old.ID), Secret: k.New.Secret}
	switch {
	case sameKey(old, next):
		k.Already++
	case !chosen:
		return old
	default:
		if k.Items++; !named && old.Secret != next.Secret {
			k.ids[idOf(old)], k.secrets[old.Secret] = true, true
		}
	}
	return next
}

func (k *rekeying) fail(at inventory.Origin, err error) {
	if errors.Is(err, vault.ErrWrongPassword) {
		err = fmt.Errorf("%w\nNo file was changed. Give the right password, or keep to one vault id with --only-vault-id.", err)
	}
	if err != nil {
		k.failures = multierror.Append(k.failures, &inventory.Error{Origin: at, Err: err})
	}
}

func isBackup(f File) bool {
	return !f.Named && (strings.HasSuffix(f.Path, "~") || slices.Contains([]string{".bak", ".orig"}, filepath.Ext(f.Path)))
}
