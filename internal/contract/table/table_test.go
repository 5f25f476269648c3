package table

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"gopkg.in/yaml.v3"
)

func TestEveryKubesprayVariableHasARow(t *testing.T) {
	count := 0
	for line := range strings.Lines(kubesprayTSV) {
		if strings.HasPrefix(line, "#") {
			continue
		}
		count++
		field := append(strings.Split(strings.TrimSuffix(line, "\n"), "\t"), "")
		if variable := Lookup(field[0]); variable == nil || variable.Row == nil {
			t.Errorf("%s has no row", field[0])
		}
		if field[1] == "" {
			continue
		}
		var want any
		if err := yaml.Unmarshal([]byte(field[1]), &want); err != nil || !json.Valid([]byte(field[1])) {
			t.Errorf("the default of %s is not JSON", field[0])
		} else if got := parseLiteral(field[1]); !reflect.DeepEqual(got, want) {
			t.Errorf("the default of %s reads as %#v, want %#v", field[0], got, want)
		}
	}
	if count != 2066 {
		t.Errorf("%d names", count)
	}
}

func TestNoNameHasTwoRows(t *testing.T) {
	seen := map[string]bool{}
	for _, row := range Rows() {
		for _, name := range row.Names {
			if seen[name] && name != "*" {
				t.Errorf("%s has two rows", name)
			}
			seen[name] = true
		}
		if row.Always && Lookup(row.Names[0]).Default == nil {
			t.Errorf("%s has no default to write", row.Names[0])
		}
	}
}
