package inventory

import (
	"strings"
	"testing"
)

func TestFromYAMLReadsAsTheInventoryDoes(t *testing.T) {
	resolver := mustLoad(t, caseOptions(t, "testdata/cases/templating")).Resolver(Context{})
	value, err := resolver.Render("cp1", `{{ '{a: yes, b: [010, "{{ x }}", ~]}' | from_yaml }}`)
	if err != nil {
		t.Fatal(err)
	}
	sameJSON(t, `{"a": true, "b": [8, "{{ x }}", null]}`, string(value.JSON(true)))
	if _, err := resolver.Render("cp1", "{{ '[' | from_yaml }}"); err == nil || !strings.Contains(err.Error(), "needs YAML") {
		t.Errorf("got the error %v for broken YAML", err)
	}
}
