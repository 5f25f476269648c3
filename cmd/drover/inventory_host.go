package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/go-multierror"
	"github.com/spf13/cobra"

	"github.com/drover-rke2/drover/internal/contract"
	"github.com/drover-rke2/drover/internal/exit"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/inventory"
)

// hostVariable is one line of the report. Its value is nil if it cannot be computed.
type hostVariable struct {
	inventory.Definition
	value json.RawMessage
}

func newInventoryHostCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "host NAME",
		Short: "Print a host's variables, rendered, with the places that set them",
		Long: "Print a host's variables, rendered, each with the file:line that won and those that it overrode.\n" +
			"A variable that cannot be rendered is a warning, or an error if --var names it.",
		Example: "  drover inventory host server1 -i inventory\n  drover inventory host server1 -i inventory --var ip -o json",
		Args:    cobra.ExactArgs(1),
	}
	flags, output, showSecrets := addInventoryFlags(cmd), addOutputFlag(cmd), addShowSecretsFlag(cmd)
	picked := cmd.Flags().StringSlice("var", nil, "only the variable with this `name`; repeatable")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		inv, err := flags.load(cmd, contract.DerivedGroups())
		if err != nil {
			return err
		}
		printWarnings(cmd, inv.Warnings())
		host, resolver := args[0], inv.Resolver(contract.Observed{}.Context())
		if _, err := resolver.Get(host, "inventory_hostname"); !inv.HasHost(host) {
			return exit.Refuse(err)
		}
		var variables []hostVariable
		var failures *multierror.Error
		for _, definition := range pickDefinitions(inv.Definitions(host), *picked) {
			variable := hostVariable{Definition: definition}
			switch value, err := resolver.Get(host, definition.Name); {
			case err == nil:
				if variable.value = value.JSON(*showSecrets); definition.Origin.File == "" && value.Default {
					variable.Origin.File = "default"
				}
			case errors.Is(err, inventory.ErrNeedsFacts):
				variable.value = json.RawMessage(`"(` + inventory.ErrNeedsFacts.Error() + `)"`)
			case errors.Is(err, inventory.ErrNotSet) && len(*picked) == 0:
				continue
			case errors.Is(err, inventory.ErrNotSet):
				failures = multierror.Append(failures, fmt.Errorf("%s is not set for %s", definition.Name, host))
				continue
			case len(*picked) == 0:
				fmt.Fprintln(cmd.ErrOrStderr(), "warning:", err)
			default:
				failures = multierror.Append(failures, err)
			}
			variables = append(variables, variable)
		}
		if failures != nil {
			return exit.Refuse(failures)
		}
		return output.print(valuesOf(variables), hostText(variables))
	}
	return cmd
}

// pickDefinitions also returns names that the inventory does not set: they may be defaults, or Ansible's own.
func pickDefinitions(all []inventory.Definition, names []string) []inventory.Definition {
	if len(names) == 0 {
		return all
	}
	return pick.Map(names, func(name string) inventory.Definition {
		if i := slices.IndexFunc(all, func(d inventory.Definition) bool { return d.Name == name }); i >= 0 {
			return all[i]
		}
		return inventory.Definition{Name: name}
	})
}

func valuesOf(variables []hostVariable) map[string]json.RawMessage {
	values := map[string]json.RawMessage{}
	for _, variable := range variables {
		if variable.value != nil {
			values[variable.Name] = variable.value
		}
	}
	return values
}

func hostText(variables []hostVariable) string {
	out := &strings.Builder{}
	for _, variable := range variables {
		if variable.value == nil {
			variable.value = []byte("(cannot be rendered)")
		}
		fmt.Fprintf(out, "%s: %s\n", variable.Name, variable.value)
		if variable.Origin.File != "" {
			fmt.Fprintf(out, "  from %s\n", variable.Origin)
		}
		for _, origin := range variable.Overridden {
			fmt.Fprintf(out, "  overrides %s\n", origin)
		}
	}
	return out.String()
}
