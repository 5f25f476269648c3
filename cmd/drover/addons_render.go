package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drover-rke2/drover/internal/addon"
	"github.com/drover-rke2/drover/internal/exit"
)

func newAddonsRenderCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "render [NAME...]",
		Short:   "Print the add-ons' objects, with secrets masked",
		Long:    "render connects to no host. It prints one YAML stream, in the order of delivery. A chart is shown as its HelmChart.",
		Example: "  drover addons render -i inventory\n  drover addons render web -i environments/prod",
		Args:    cobra.ArbitraryArgs,
	}
	source, output, showSecrets := addInventoryFlags(cmd), addOutputFlag(cmd), addShowSecretsFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		translation, err := translateOffline(cmd, source)
		if err == nil {
			err = translation.Refusal()
		}
		if err == nil {
			err = exit.Refuse(addon.CheckNames(translation.Cluster.Addons, names))
		}
		if err != nil {
			return err
		}
		if unknown := translation.UnknownAddons(); len(unknown) > 0 {
			fmt.Fprintf(cmd.ErrOrStderr(), "note: left out until the hosts' facts are known: %s\n", strings.Join(unknown, ", "))
		}
		type rendered struct {
			Name    string      `json:"name"`
			File    string      `json:"file"`
			Needs   []string    `json:"needs"`
			Objects []addon.Ref `json:"objects"`
			Content string      `json:"content"`
		}
		all, stream := []rendered{}, ""
		show := addon.NewViewer(translation.Cluster.Secrets).YAML
		if *showSecrets {
			show = addon.Object.YAMLWithSecrets
		}
		for _, a := range translation.Cluster.Addons {
			if len(names) > 0 && !slices.Contains(names, a.Name) {
				continue
			}
			var content strings.Builder
			for _, object := range a.Objects {
				fmt.Fprintf(&content, "---\n# Add-on: %s\n%s", a.Name, show(object))
			}
			all, stream = append(all, rendered{a.Name, a.File, append([]string{}, a.Needs...), a.Refs(), content.String()}), stream+content.String()
		}
		return output.print(all, stream)
	}
	return cmd
}
