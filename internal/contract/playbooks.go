package contract

import (
	"errors"
	"fmt"
	"strings"

	"github.com/drover-rke2/drover/internal/contract/table"
)

// Playbook finds a playbook in any of its spellings. It refuses one that has no counterpart.
func Playbook(name string) (table.Playbook, error) {
	playbook := table.LookupPlaybook(name)
	switch {
	case playbook == nil:
		var names []string
		for _, p := range table.Playbooks {
			if p.Class != table.Unsupported {
				names = append(names, p.Name)
			}
		}
		return table.Playbook{}, fmt.Errorf("drover runs Kubespray's playbooks by name, and %s is none of them\n%s",
			name, Suggest(name, names, "They are "+strings.Join(names, ", ")+"."))
	case playbook.Class == table.Unsupported:
		return *playbook, errors.New(name + " has no counterpart: " + playbook.Effect)
	}
	return *playbook, nil
}
