package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/hashicorp/go-multierror"
	"github.com/spf13/cobra"

	"github.com/drover-rke2/drover/cmd/drover/internal/vaultfile"
	"github.com/drover-rke2/drover/internal/exit"
	"github.com/drover-rke2/drover/internal/localfile"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/internal/words"
	"github.com/drover-rke2/drover/inventory"
	"github.com/drover-rke2/drover/inventory/vault"
)

func newVaultEncryptCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "encrypt [FILE...]",
		Short:   "Encrypt files in place, all or none, or the standard input",
		Example: "  drover vault encrypt inventory/group_vars/all/vault.yml --vault-id prod@prompt",
		Args:    cobra.ArbitraryArgs,
	}
	c := conversion{vaultFlags: addVaultFlags(cmd).addEncryptID(cmd), output: addVaultOutput(cmd)}
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		files, err := c.read(cmd, paths, func(path string, content []byte) error {
			if c.output.path == "" && isOwnCredential(path) {
				return errors.New("drover reads and writes this file in the clear\nSet rke2_token in a vault instead, or copy it with --output.")
			}
			if filepath.Base(cmp.Or(c.output.path, path)) == "ansible.cfg" {
				return errors.New("ansible.cfg is read before any password, so no command could decrypt it again\nLeave it out.")
			}
			return vaultfile.CheckClear(path, content)
		})
		if err != nil {
			return err
		}
		key, err := c.newKey(cmd)
		if err != nil {
			return err
		}
		return c.write(cmd, files, func(plain []byte) ([]byte, error) { return vault.Encrypt(plain, key) })
	}
	return cmd
}

// isOwnCredential reports whether a path is one of drover's token files, whose ciphertext would be taken for the token.
func isOwnCredential(path string) bool {
	path, _ = filepath.Abs(path)
	local := spec.Local{CredentialsDir: filepath.Dir(path)}
	return strings.Contains(path, "/credentials/") && (path == local.TokenPath() || path == local.OldTokensPath())
}

func newVaultDecryptCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "decrypt [FILE...]",
		Short:   "Decrypt files in place, all or none, or the standard input",
		Example: "  drover vault decrypt files/tls.key --output - --vault-password-file .vault-password",
		Args:    cobra.ArbitraryArgs,
	}
	c := conversion{vaultFlags: addVaultFlags(cmd), output: addVaultOutput(cmd), toClear: true}
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		files, err := c.read(cmd, paths, vaultfile.CheckEncrypted)
		if err != nil {
			return err
		}
		keys, err := c.keys(cmd)
		if err != nil {
			return err
		}
		return c.write(cmd, files, func(content []byte) ([]byte, error) { return vaultfile.Decrypt(content, keys.Passwords) })
	}
	return cmd
}

// vaultOutput is --output. It cannot be empty, as from an unset shell variable, which would mean to decrypt in place.
type vaultOutput struct{ path string }

func addVaultOutput(cmd *cobra.Command) *vaultOutput {
	output := &vaultOutput{}
	cmd.Flags().Var(output, "output", "write the result to this file, or with - to the standard output")
	return output
}

func (o *vaultOutput) String() string { return o.path }

func (o *vaultOutput) Type() string { return "file" }

func (o *vaultOutput) Set(path string) error {
	if o.path = inventory.ExpandPath(path); path == "" {
		return errors.New("name a file, or - for the standard output")
	}
	return nil
}

// write replaces a file that exists as any other does, and makes a new one for its owner alone.
func (o *vaultOutput) write(cmd *cobra.Command, content []byte, private bool) error {
	if o.path == "" || o.path == standardStream || localfile.IsStdout(o.path) {
		_, err := cmd.OutOrStdout().Write(content)
		return err
	}
	if !isRegularFile(o.path) {
		if err := localfile.CheckReplaceable(o.path, "output", nil); err != nil {
			return exit.Refuse(err)
		}
		return whileSaving(cmd, func(context.Context) error { return localfile.Write(o.path, 0o600, content) })
	}
	old, err := os.ReadFile(o.path)
	if err != nil {
		return exit.Refuse(err)
	}
	return replaceVaultFiles(cmd, []localfile.Change{{Path: o.path, Old: old, New: content, Private: private}})
}

// conversion is what encrypt and decrypt share.
type conversion struct {
	*vaultFlags
	output  *vaultOutput
	toClear bool
}

func (c conversion) read(cmd *cobra.Command, paths []string, check func(string, []byte) error) ([]vaultfile.File, error) {
	if c.output.path != "" && len(paths) > 1 {
		return nil, exit.Refusef("--output takes one file, and %d are named", len(paths))
	}
	return readVaultFiles(cmd, paths, func(path string, content []byte) error {
		if c.output.path == "" && path != standardStream && !isRegularFile(path) {
			return errors.New("it is not a file that could be changed in place\nAdd --output.")
		}
		return check(path, content)
	})
}

func (c conversion) write(cmd *cobra.Command, files []vaultfile.File, convert func([]byte) ([]byte, error)) error {
	var changes []localfile.Change
	var failures *multierror.Error
	for _, f := range files {
		converted, err := convert(f.Content)
		failures = multierror.Append(failures, inVaultFile(f, err), c.sparePasswords(cmp.Or(c.output.path, f.Path)))
		changes = append(changes, localfile.Change{Path: f.Path, Old: f.Content, New: converted, Private: c.toClear})
	}
	if err := failures.ErrorOrNil(); err != nil {
		return exit.Refuse(err)
	}
	if c.output.path != "" || files[0].Path == standardStream {
		return c.output.write(cmd, changes[0].New, c.toClear)
	}
	if err := replaceVaultFiles(cmd, changes); err != nil {
		return err
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "%s %sed.\n", words.Count(len(changes), "file"), cmd.Name())
	return nil
}
