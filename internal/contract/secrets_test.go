package contract

import (
	"strings"
	"testing"

	"github.com/drover-rke2/drover/internal/contract/table"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/inventory/secrecy"
)

// The inventory's commands know no table, and a common word is hidden only for its key.
func TestTheRuleKnowsEverySecretOfTheTables(t *testing.T) {
	var names []string
	for _, variable := range table.Variables() {
		if variable.Secret && variable.Handling == table.Translate {
			names = append(names, variable.Name)
		}
	}
	for _, name := range rke2.ConfigKeyNames() {
		if key, _ := rke2.LookupConfigKey(name); key.Secret && name != "datastore-endpoint" { // only its password is secret
			names = append(names, name)
		}
	}
	for _, name := range names {
		if len(secrecy.Of(name).Find("word")) == 0 {
			t.Errorf("%s would be shown", name)
		}
	}
}

func TestAClearSecretInChartValuesIsMaskedButNotNoted(t *testing.T) {
	translation := withVars(t, "rke2_addons: [{name: flux, values: {apiKey: clear-text, password: flux}}]")
	must(t, translation.Refusal())
	equal(t, "secrets", translation.Cluster.Secrets, []string{"clear-text"})
	if content := string(translation.Cluster.Addons[0].Content); strings.Contains(content, "secret-fields") {
		t.Errorf("the rule finds it again by itself, so the file need not change:\n%s", content)
	}
}
