package main

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drover-rke2/drover/internal/exit"
	"github.com/drover-rke2/drover/internal/words"
	"github.com/drover-rke2/drover/sample"
)

func newInitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "init DIR",
		Short:   "Start a repository for a cluster: an inventory, a Makefile and a .gitignore",
		Long:    "init writes a commented inventory, a Makefile that pins this drover, and a .gitignore.\nIt overwrites nothing.",
		Example: "  drover init my-cluster",
		Args:    cobra.ExactArgs(1),
	}
	output := addOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		written, err := writeSample(args[0])
		if err != nil {
			return err
		}
		err = output.print(map[string][]string{"files": written}, strings.Join(written, "\n")+"\n")
		if err != nil || output.format == formatJSON {
			return err
		}
		fmt.Fprintf(cmd.ErrOrStderr(), "\nPut your hosts into %s. Then, in that repository:\n"+
			"  drover validate -i inventory\n  drover plan -i inventory\n  drover converge -i inventory\n"+
			"'make' lists the same commands as targets.\n",
			filepath.Join(args[0], "inventory", "hosts.yml"))
		return nil
	}
	return cmd
}

// writeSample writes all of the sample or, where one of its files is in the way, none.
func writeSample(dir string) ([]string, error) {
	if dir == "" {
		return nil, exit.Refusef("the folder's name is empty\nUse . for this folder.")
	}
	var paths, taken []string
	contents := map[string][]byte{}
	err := fs.WalkDir(sample.Files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		path := filepath.Join(dir, name)
		if _, err := os.Lstat(path); err == nil {
			taken = append(taken, path)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		content, err := sample.Files.ReadFile(name)
		paths = append(paths, path)
		contents[path] = bytes.Replace(content, []byte("DROVER_VERSION :=\n"), []byte("DROVER_VERSION := "+droverVersion()+"\n"), 1)
		return err
	})
	if err != nil {
		return nil, exit.Refuse(err)
	}
	if len(taken) > 0 {
		return nil, exit.Refusef("init overwrites nothing, and would have to overwrite %s\n"+
			"Choose another folder. An existing inventory needs no init: try 'drover validate -i PATH'.", words.List(taken))
	}
	for _, path := range paths {
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, contents[path], 0o644)); err != nil {
			return nil, err
		}
	}
	return paths, nil
}
