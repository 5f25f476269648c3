package inventory

import (
	"errors"
	"slices"
	"strings"

	"github.com/hashicorp/go-multierror"
	"gopkg.in/yaml.v3"

	"github.com/drover-rke2/drover/inventory/sops"
	"github.com/drover-rke2/drover/inventory/vault"
)

// sopsExtensions are those of Ansible's community.sops, in its order of preference.
var sopsExtensions = []string{".sops.yml", ".sops.yaml", ".sops.json"}

func hasSOPSExtension(name string) bool {
	return slices.ContainsFunc(sopsExtensions, func(extension string) bool { return strings.HasSuffix(name, extension) })
}

// keys are the means to open what is encrypted.
type keys struct {
	passwords []vault.Password
	sops      *sops.Program
	onVault   func(path string)
}

// DecryptFile returns the clear text of a file that Vault or SOPS has encrypted as a whole, and any other content as it is.
func (inv *Inventory) DecryptFile(path string, content []byte) (plain []byte, encrypted bool, err error) {
	return inv.open(path, Text(content), content)
}

func (k keys) open(path, text string, content []byte) (plain []byte, encrypted bool, err error) {
	if text = strings.TrimSpace(text); vault.IsEncrypted([]byte(text[:min(len(text), 32)])) {
		if k.onVault != nil {
			k.onVault(path)
		}
		plain, err = vault.Decrypt([]byte(text), k.passwords)
		return plain, true, withVaultHint(err)
	}
	if !strings.Contains(text, sops.MetadataKey) {
		return content, false, nil
	}
	if f := sops.Parse(path, content); f != nil {
		plain, err = k.sops.Decrypt(f)
		return plain, true, err
	}
	return content, false, nil
}

// decrypt returns nil after a failure. SOPS leaves the names readable, so where only the key is missing the file is returned as locked:
// whoever lacks the key to secrets that a command does not read can still run it.
func (l *loader) decrypt(f *file, content []byte) *file {
	plain, encrypted, err := l.inv.open(f.path, f.text, content)
	if !encrypted {
		return f
	}
	stored := sops.Parse(f.path, content)
	if _, locked := errors.AsType[*sops.LockedError](err); locked && slices.Contains([]sops.Format{sops.YAML, sops.JSON}, stored.Format) {
		f.locked = &Error{f.at(0), err}
		return f
	} else if err != nil {
		l.fail(&Error{f.at(1), err})
		return nil
	}
	opened := decodeFile(f.path, plain)
	opened.secret = true
	if stored != nil && stored.Format == sops.YAML {
		opened.layout, _, _ = decodeYAML(f.text) // it has parsed before
	}
	l.inv.encrypted = append(l.inv.encrypted, f.path)
	return opened
}

// lockedVariables are those of a locked file. Each encrypted value fails when it is used.
func (l *loader) lockedVariables(f *file, m mapping) []*variable {
	cause, _, _ := strings.Cut(f.locked.Err.Error(), "\n")
	if l.inv.locked = append(l.inv.locked, f.locked); len(l.inv.locked) == 1 {
		l.warn(f.locked.Origin, "%v", f.locked.Err)
	} else {
		l.warn(f.locked.Origin, "%s", cause) // the advice is long, and the same
	}
	variables := f.variables(slices.DeleteFunc(m, func(e entry) bool { return e.key == sops.MetadataKey }))
	for _, v := range variables {
		v.locked = &rewordedError{cause, f.locked.Err}
	}
	return variables
}

// readSOPSFiles reads the files that community.sops would, and like it refuses one that is not encrypted.
func (l *loader) readSOPSFiles(paths []string) (variables []*variable) {
	for _, path := range paths {
		switch f := l.readFile(path); {
		case f == nil:
		case f.secret || f.locked != nil:
			variables = append(variables, l.parseVariables(f)...)
		case strings.Contains(f.text, "ENC["):
			l.fail(f.at(0).errorf("%w\nRestore the file, and make the change with 'sops edit'.", errDamagedSOPS))
		default:
			l.fail(f.at(0).errorf("named like a file of SOPS, but not encrypted\nRun 'sops encrypt -i' on it, or drop .sops from its name."))
		}
	}
	return variables
}

var errDamagedSOPS = errors.New("encrypted with SOPS, but its 'sops' entry is missing or the file does not parse, as after a merge")

// copyLines gives decrypted nodes the lines that they have in the file, where a text of many lines takes only one.
func copyLines(to, from *yaml.Node) {
	to.Line = from.Line
	// SOPS stores a comment in a list as an item.
	stored := slices.DeleteFunc(slices.Clone(from.Content), func(n *yaml.Node) bool { return strings.HasSuffix(n.Value, ",type:comment]") })
	for i, child := range to.Content[:min(len(to.Content), len(stored))] {
		copyLines(child, stored[i])
	}
}

// Locked returns an error that names the files of SOPS for which the key or the program is missing, or nil.
func (inv *Inventory) Locked() error { return multierror.Append(nil, inv.locked...).ErrorOrNil() }
