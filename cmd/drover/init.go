package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drover-rke2/drover/internal/exit"
	"github.com/drover-rke2/drover/internal/words"
	"github.com/drover-rke2/drover/sample"
)

func newInitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "init DIR",
		Short: "Start a repository for one cluster or several, with a Makefile and pipelines",
		Long: `Init writes a commented inventory, a Makefile that pins this drover, a .gitignore, and an ansible.cfg that
names the inventory and the vault password's file. It overwrites nothing.

With --clusters, each cluster gets an inventory above a common one. The first is the default.`,
		Example: "  drover init my-cluster\n  drover init platform --clusters dev,prod --ci github",
		Args:    cobra.ExactArgs(1),
	}
	output, layout := addOutputFlag(cmd), sample.Layout{Version: droverVersion()}
	cmd.Flags().StringSliceVar(&layout.Clusters, "clusters", nil, "lay out a cluster for each of these `names`, such as dev,prod")
	cmd.Flags().StringSliceVar(&layout.CI, "ci", nil, "add a pipeline for this `service`: github or gitlab")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		files, err := layout.Sample()
		if err != nil {
			return exit.Refuse(err)
		}
		written, err := writeRepository(args[0], files)
		if err != nil {
			return err
		}
		err = output.print(map[string][]string{"files": written}, strings.Join(written, "\n")+"\n")
		if err != nil || output.format == formatJSON {
			return err
		}
		fmt.Fprintf(cmd.ErrOrStderr(), "\nPut your hosts into %s. Then, in that repository:\n"+
			"  drover validate\n  drover plan\n  drover converge\n'make' lists the same commands as targets.\n",
			filepath.Join(args[0], layout.Inventory(), "hosts.yml"))
		if len(layout.CI) > 0 {
			fmt.Fprintln(cmd.ErrOrStderr(), "The pipeline's first lines say which runner and secrets it needs.")
		}
		return nil
	}
	return cmd
}

// writeRepository writes all of the files or, where one is in the way, none. It returns their paths.
func writeRepository(dir string, files sample.Repository) ([]string, error) {
	if dir == "" {
		return nil, exit.Refusef("the folder's name is empty\nUse . for this folder.")
	}
	names := slices.Sorted(maps.Keys(files))
	var paths, taken []string
	for _, name := range names {
		path := filepath.Join(dir, name)
		paths = append(paths, path)
		if _, err := os.Lstat(path); err == nil {
			taken = append(taken, path)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, exit.Refuse(err)
		}
	}
	if len(taken) > 0 {
		return nil, exit.Refusef("drover overwrites nothing, and would have to overwrite %s\n"+
			"Choose another folder, and copy from there what you want. An existing inventory works as it is: try 'drover validate -i PATH'.",
			words.List(taken))
	}
	for i, path := range paths {
		if err := cmp.Or(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, files[names[i]], 0o644)); err != nil {
			return nil, err
		}
	}
	return paths, nil
}
