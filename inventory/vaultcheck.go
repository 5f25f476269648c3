package inventory

import (
	"regexp"
	"slices"
	"strings"
)

// VaultReport is the outcome of CheckVault.
type VaultReport struct {
	// Opened are the encrypted files and inline values that the passwords open.
	Opened []Origin
	// Failed holds an *Error for each that they do not.
	Failed []error
	// InTheClear are values that look like secrets, and are not encrypted.
	InTheClear []Warning
}

var (
	secretName = regexp.MustCompile(`(?i)(^|[_.-])(pass|password|passwd|passphrase|token|secret|(secret|api|access|private|encryption|certificate)[_-]?key)$`)
	secretText = regexp.MustCompile(`PRIVATE KEY-----|://[^/\s:@{]+:[^/\s@{]+@`)
)

// CheckVault opens every encrypted value: also those that are overridden, and those in files that apply to no host.
func (inv *Inventory) CheckVault() VaultReport {
	var report VaultReport
	variables := slices.Collect(inv.variables)
	for _, g := range inv.groupOrder {
		variables = append(variables, g.inline.list...)
		for _, set := range g.files {
			variables = append(variables, set.list...)
		}
	}
	variables = append(variables, inv.extra.list...)
	encrypted := slices.Clone(inv.encrypted)
	for _, path := range inv.unused {
		l := &loader{inv: &Inventory{passwords: inv.passwords}}
		f := l.readFile(path)
		// That such a file does not parse is no concern of Vault's.
		report.Failed = append(report.Failed, l.errs...)
		if f != nil {
			variables = append(variables, l.parseVariables(f)...)
		}
		encrypted = append(encrypted, l.inv.encrypted...)
	}
	for _, path := range encrypted {
		report.Opened = append(report.Opened, Origin{File: path})
	}

	seen := map[any]bool{}
	for _, v := range variables {
		if seen[v] {
			continue
		}
		seen[v] = true
		leaves(v.name, v.value, func(key string, leaf any) {
			if s, ok := leaf.(*sealed); ok && !seen[s] {
				seen[s] = true
				if _, err := s.open(inv.passwords); err != nil {
					report.Failed = append(report.Failed, explain(v, err, nil))
				} else {
					report.Opened = append(report.Opened, s.origin)
				}
			}
			if w, ok := inTheClear(v, key, leaf); ok && !seen[w] {
				seen[w], report.InTheClear = true, append(report.InTheClear, w)
			}
		})
	}
	return report
}

func inTheClear(v *variable, key string, leaf any) (Warning, bool) {
	text, isText := asText(leaf)
	_, isTemplate := leaf.(*template)
	_, isNumber := leaf.(int64)
	name := v.name
	if key != v.name {
		name = key + " in " + v.name
	}
	_, isSwitch := yamlBooleans[text]
	switch {
	case v.secret || v.origin == extraOrigin:
	case strings.HasPrefix(text, "$ANSIBLE_VAULT;"):
		return Warning{v.origin, name + " lacks the !vault tag, so it is used without being decrypted"}, true
	case secretText.MatchString(text),
		secretName.MatchString(key) && (isNumber || isText && !isTemplate && !isSwitch && text != "" && !strings.HasPrefix(text, "/") && !strings.HasPrefix(text, "~/")):
		return Warning{v.origin, name + " looks like a secret, and is stored in the clear"}, true
	}
	return Warning{}, false
}
