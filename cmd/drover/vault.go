package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/hashicorp/go-multierror"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/drover-rke2/drover/cmd/drover/internal/vaultfile"
	"github.com/drover-rke2/drover/internal/ansiblecfg"
	"github.com/drover-rke2/drover/internal/exit"
	"github.com/drover-rke2/drover/internal/localfile"
	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/inventory/vault"
)

// standardStream names the standard input or output.
const standardStream = "-"

func newVaultCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "vault",
		Short:   "Encrypt, edit and rekey secrets, as ansible-vault does",
		Example: "  drover vault edit inventory/group_vars/all/vault.yml",
	}
	cmd.AddCommand(newVaultCreateCommand(), newVaultEncryptCommand(), newVaultDecryptCommand(), newVaultViewCommand(),
		newVaultEditCommand(), newVaultRekeyCommand(), newVaultEncryptStringCommand())
	for _, child := range cmd.Commands() {
		child.Flags().CountP("verbose", "v", "") // as ansible-vault takes it
		child.Flags().Lookup("verbose").Hidden = true
	}
	return cmd
}

// vaultFlags are the passwords of a vault command, which needs no inventory.
type vaultFlags struct {
	*inventoryFlags
	encryptID string
}

func addVaultFlags(cmd *cobra.Command) *vaultFlags {
	return &vaultFlags{inventoryFlags: new(inventoryFlags).addPasswordFlags(cmd)}
}

func (f *vaultFlags) addEncryptID(cmd *cobra.Command) *vaultFlags {
	cmd.Flags().StringVar(&f.encryptID, "encrypt-vault-id", "", "the vault `id` to encrypt with, where there are several")
	return f
}

// keys returns at least one password. Like ansible-vault it asks for one if none is given.
func (f *vaultFlags) keys(cmd *cobra.Command) (keys vaultfile.Keys, err error) {
	if f.config, err = ansiblecfg.Load(); err != nil {
		return keys, exit.Refuse(err)
	}
	if keys.Passwords, err = f.vaultPasswords(cmd); err == nil && keys.Passwords == nil {
		f.askVaultPassword = true
		keys.Passwords, err = f.vaultPasswords(cmd)
	}
	keys.EncryptID = cmp.Or(f.encryptID, f.config.EncryptVaultID)
	return keys, err
}

// newKey returns the one password to encrypt with.
func (f *vaultFlags) newKey(cmd *cobra.Command) (vault.Password, error) {
	f.newPassword = true
	keys, err := f.keys(cmd)
	if err != nil {
		return vault.Password{}, err
	}
	key, err := vaultfile.Choose(keys.Passwords, keys.EncryptID)
	if err == nil {
		_, err = vault.Encrypt(nil, key) // a bad id is refused before anyone has typed a secret
	}
	return key, exit.Refuse(err)
}

// sparePasswords refuses to write over a password's file, as 'encrypt *' would: nothing would open again.
func (f *vaultFlags) sparePasswords(path string) error {
	if slices.ContainsFunc(f.passwordSources, func(source string) bool { return sameRegularFile(source, path) }) {
		return exit.Refusef("%s holds the vault password, so it is not written to\nLeave it out.", path)
	}
	return nil
}

func sameRegularFile(a, b string) bool {
	first, errFirst := os.Stat(a)
	second, errSecond := os.Stat(b)
	return errFirst == nil && errSecond == nil && first.Mode().IsRegular() && os.SameFile(first, second)
}

func isRegularFile(path string) bool { return sameRegularFile(path, path) }

// readVaultFiles reads the files, or without any the standard input, and refuses all that check does.
func readVaultFiles(cmd *cobra.Command, paths []string, check func(path string, content []byte) error) ([]vaultfile.File, error) {
	var files vaultfile.Files
	var failures *multierror.Error
	if len(paths) == 0 || slices.Equal(paths, []string{standardStream}) {
		content, err := readStandardInput(cmd)
		if err != nil {
			return nil, err
		}
		files.List, paths = []vaultfile.File{{Path: standardStream, Content: content}}, nil
	}
	for _, path := range paths {
		failures = multierror.Append(failures, files.Add(path))
	}
	for _, f := range files.List {
		failures = multierror.Append(failures, inVaultFile(f, check(f.Path, f.Content)))
	}
	return files.List, exit.Refuse(failures.ErrorOrNil())
}

func inVaultFile(f vaultfile.File, err error) error {
	switch {
	case err == nil:
		return nil
	case f.Path == standardStream:
		return fmt.Errorf("the standard input: %w", err)
	}
	return fmt.Errorf("%s: %w", f.Path, err)
}

// readStandardInput refuses an empty one, which is what a failed command before the pipe leaves.
func readStandardInput(cmd *cobra.Command) ([]byte, error) {
	if term.IsTerminal(int(os.Stdin.Fd())) {
		fmt.Fprintln(cmd.ErrOrStderr(), "Reading from the terminal. End with Ctrl-D, twice if the text has no final newline.")
	}
	content, err := io.ReadAll(cmd.InOrStdin())
	if err == nil && len(content) == 0 {
		err = errors.New("the standard input is empty")
	}
	return content, exit.Refuse(err)
}

// whileSaving runs a step that must clean up after itself, and so hears of Ctrl-C only through its context.
func whileSaving(cmd *cobra.Command, step func(context.Context) error) error {
	ctx, _, release := catchInterrupts(cmd.Context(), func() {})
	defer release()
	err := step(ctx)
	if err != nil && ctx.Err() != nil {
		return exit.With(exit.Interrupted, fmt.Errorf("%w; what was not saved is as it was", remote.ErrInterrupted))
	}
	return err
}

// replaceVaultFiles changes all files or none.
func replaceVaultFiles(cmd *cobra.Command, changes []localfile.Change) error {
	var warnings strings.Builder
	for _, change := range changes {
		if info, err := os.Stat(change.Path); err == nil && info.Sys().(*syscall.Stat_t).Nlink > 1 {
			fmt.Fprintf(&warnings, "warning: %s had other hard links, and they keep what it held before\n", change.Path)
		}
	}
	err := whileSaving(cmd, func(ctx context.Context) error { return localfile.ReplaceAll(ctx, changes) })
	if err == nil {
		fmt.Fprint(cmd.ErrOrStderr(), warnings.String())
	}
	return err
}
