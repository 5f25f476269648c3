package inventory

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/inventory/jinja"
	"github.com/drover-rke2/drover/inventory/secrecy"
)

// Mask stands in for a secret.
const Mask = secrecy.Mask

// Value is a variable's value on a host.
type Value struct {
	// Data is nil, bool, int64, *big.Int (only beyond 64 bits), float64, string, []any or map[string]any.
	// Keys that are not strings are spelled as in JSON.
	Data any
	// Text is a scalar as it was written, so "1.30" where Data is the float 1.3. It is empty for nil, lists and maps.
	Text string
	// Origin is zero for a default, a fact and Ansible's own variables.
	Origin Origin
	// Default says that the value is one of Context.Defaults.
	Default bool
	// Secret says that some part of Data came from Vault, is secret by the rule of package secrecy, or was computed from such a part.
	Secret bool
	// Secrets are the strings to mask: those parts, and the plaintexts that they were computed from.
	Secrets []string
	// InTheClear are those of Secrets that only the rule makes secret.
	InTheClear []string
	// Inconspicuous are the secret parts of Data that the rule would not find there.
	Inconspicuous []string

	// marked is Data in Jinja's types, with jinja.Secret around each scalar that holds a secret. In masked, its texts are masked.
	marked, masked any
}

// JSON returns the value on one line, as Ansible spells it, with Mask in place of each secret unless they are to be shown.
func (v *Value) JSON(showSecrets bool) []byte {
	if v.Secret && !showSecrets {
		return jsonFormat{}.append(nil, v.masked, 0)
	}
	return jsonFormat{showSecrets: true}.append(nil, v.marked, 0)
}

func (s *scope) newValue(v *variable, marked any) (*Value, error) {
	if remaining(maxValues, marked) < 0 {
		return nil, errTooManyValues
	}
	value := &Value{Origin: v.origin, Default: v.isDefault, marked: marked}
	if value.Data = value.plain(marked); value.Secret {
		s.noteSecrets(v, value)
	}
	switch value.Data.(type) {
	case nil, []any, map[string]any:
	case string:
		value.Text = scalarText(value.Data)
	default:
		value.Text = writtenAs(value.Data, append([]read{{found: v}}, s.reads...))
	}
	return value, nil
}

// writtenAs finds the spelling of a number or a boolean, also where a template has handed a float on.
func writtenAs(scalar any, reads []read) string {
	_, isFloat := scalar.(float64)
	for i, read := range reads {
		if v := read.found; v != nil && v.text != "" && (i == 0 || isFloat) && reflect.DeepEqual(v.value, scalar) {
			return v.text
		}
	}
	return scalarText(scalar)
}

func (v *Value) plain(marked any) any {
	switch marked := marked.(type) {
	case jinja.Secret:
		v.Secret = true
		return v.plain(marked.Value)
	case []any:
		return pick.Map(marked, v.plain)
	case *jinja.Dict:
		entries := make(map[string]any, marked.Len())
		for key, item := range marked.All() {
			entries[scalarText(key)] = v.plain(item)
		}
		return entries
	}
	return marked
}

// rawFromGo converts a value of a Context. Other types than those that it names become their text.
func rawFromGo(value any, templates bool) any {
	switch v := reflect.ValueOf(value); {
	case value == nil:
		return nil
	case !templates && v.Type() == reflect.TypeFor[string]():
		return value
	case v.Kind() == reflect.Bool:
		return v.Bool()
	case v.CanInt():
		return v.Int()
	case v.CanUint():
		return int64(v.Uint())
	case v.CanFloat():
		return v.Float()
	case v.Kind() == reflect.Slice:
		items := make([]any, v.Len())
		for i := range items {
			items[i] = rawFromGo(v.Index(i).Interface(), templates)
		}
		return items
	case v.Kind() == reflect.Map:
		m := make(mapping, 0, v.Len())
		for key, item := range v.Seq2() {
			m = append(m, entry{key: fmt.Sprint(key.Interface()), value: rawFromGo(item.Interface(), templates)})
		}
		slices.SortFunc(m, byKey)
		return m
	case templates:
		return textOrTemplate(fmt.Sprint(value), Origin{})
	}
	return fmt.Sprint(value)
}

func byKey(a, b entry) int { return strings.Compare(scalarText(a.key), scalarText(b.key)) }
