package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/hashicorp/go-multierror"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/drover-rke2/drover/cmd/drover/internal/vaultfile"
	"github.com/drover-rke2/drover/internal/exit"
	"github.com/drover-rke2/drover/internal/remote"
)

func newVaultViewCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "view FILE...",
		Short:   "Print encrypted files, or files with their inline values, in the clear",
		Example: "  drover vault view inventory/group_vars/all/vault.yml",
		Args:    cobra.MinimumNArgs(1),
	}
	flags := addVaultFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		_, drafts, err := flags.openDrafts(cmd, paths, vaultfile.CheckEncrypted)
		for i := 0; i < len(drafts) && err == nil; i++ {
			_, err = cmd.OutOrStdout().Write(drafts[i].Text)
		}
		return err
	}
	return cmd
}

func newVaultEditCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "edit FILE...",
		Short: "Change an encrypted file, or a file's inline values, in your editor",
		Long: "Change an encrypted file, or a file's inline values, in the editor that EDITOR names.\n" +
			"An inline value is shown as !vault 'text', and whatever is written like that is encrypted on saving.",
		Example: "  drover vault edit inventory/group_vars/all/vault.yml --vault-password-file .vault-password",
		Args:    cobra.MinimumNArgs(1),
	}
	flags := addVaultFlags(cmd).addEncryptID(cmd)
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		files, drafts, err := flags.openDrafts(cmd, paths, func(path string, content []byte) error {
			if !isRegularFile(path) {
				return errors.New("only a file can be edited")
			}
			return vaultfile.CheckEncrypted(path, content)
		})
		for i := 0; i < len(drafts) && err == nil; i++ {
			err = editDraft(cmd, files[i], drafts[i])
		}
		return err
	}
	return cmd
}

func newVaultCreateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "create FILE",
		Short:   "Write a new encrypted file in your editor",
		Example: "  drover vault create inventory/group_vars/all/vault.yml",
		Args:    cobra.ExactArgs(1),
	}
	flags := addVaultFlags(cmd).addEncryptID(cmd)
	cmd.Flags().Bool("skip-tty-check", false, "") // as ansible-vault takes it; there is no such check here
	cmd.Flags().Lookup("skip-tty-check").Hidden = true
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		if _, name := filepath.Split(paths[0]); name == "" || paths[0] == standardStream {
			return exit.Refusef("%q is not the name of a file", paths[0])
		}
		if _, err := os.Stat(paths[0]); err == nil {
			return exit.Refusef("%s exists\nUse 'drover vault edit' or 'drover vault encrypt'.", paths[0])
		} else if !errors.Is(err, os.ErrNotExist) {
			return exit.Refuse(err)
		}
		key, err := flags.newKey(cmd)
		if err != nil {
			return err
		}
		return editDraft(cmd, vaultfile.File{Path: paths[0]}, vaultfile.New(paths[0], key))
	}
	return cmd
}

// openDrafts opens all files, or none.
func (f *vaultFlags) openDrafts(cmd *cobra.Command, paths []string, check func(string, []byte) error,
) (files []vaultfile.File, drafts []*vaultfile.Draft, err error) {
	if files, err = readVaultFiles(cmd, paths, check); err != nil {
		return nil, nil, err
	}
	keys, err := f.keys(cmd)
	if err != nil {
		return nil, nil, err
	}
	var failures *multierror.Error
	for _, file := range files {
		draft, err := vaultfile.Open(file, keys)
		if failures = multierror.Append(failures, inVaultFile(file, err)); err != nil {
			continue
		}
		for _, cause := range draft.Shut {
			fmt.Fprintf(cmd.ErrOrStderr(), "warning: %v; it stays encrypted\n", inVaultFile(file, cause))
		}
		drafts = append(drafts, draft)
	}
	return files, drafts, exit.Refuse(failures.ErrorOrNil())
}

func editDraft(cmd *cobra.Command, file vaultfile.File, draft *vaultfile.Draft) error {
	return whileSaving(cmd, func(ctx context.Context) error {
		changed, err := vaultfile.Edit(ctx, file, draft, func(cause error) bool {
			terminal := remote.OpenTerminal()
			if terminal == nil || !term.IsTerminal(int(os.Stdin.Fd())) {
				return false
			}
			answer, err := terminal.Line(ctx, cause.Error()+"\nPress Enter to go back to the editor, or type 'drop' to drop the edit: ")
			return err == nil && answer != "drop"
		})
		if err == nil && !changed {
			fmt.Fprintf(cmd.ErrOrStderr(), "%s: not changed. An editor that opens a window must wait for it, as 'code --wait' does.\n", file.Path)
		}
		return err
	})
}
