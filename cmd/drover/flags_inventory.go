package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drover-rke2/drover/internal/ansiblecfg"
	"github.com/drover-rke2/drover/internal/contract"
	"github.com/drover-rke2/drover/internal/exit"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/textfile"
	"github.com/drover-rke2/drover/inventory"
	"github.com/drover-rke2/drover/inventory/sops"
	"github.com/drover-rke2/drover/inventory/vault"
)

// kubesprayIgnores are the folders that Kubespray and drover write into an inventory, and what drover keeps in them by any other name.
var kubesprayIgnores = []string{"artifacts", "credentials", `^(rke2_token|rke2_old_tokens|admin\.conf.*|kubectl|snapshots)$`}

// inventoryFlags are Ansible's flags for reading an inventory.
type inventoryFlags struct {
	sources, extraVars      []string
	passwordFiles, vaultIDs []string
	askVaultPassword        bool
	// playbookDir is a further folder with group_vars and host_vars, for import.
	playbookDir string
	// config holds the settings of ansible.cfg and the ANSIBLE_* variables, once load has run.
	config ansiblecfg.Config
	// passwords are kept so that a second load does not ask again.
	passwords []vault.Password
	sops      *sops.Program
	// newPassword says that a typed password is going to encrypt, so that it is asked for twice.
	newPassword bool
	// passwordSources are the files that passwords came from.
	passwordSources []string
	onVaultFile     func(path string)
}

func addInventoryFlags(cmd *cobra.Command) *inventoryFlags {
	f, flags := &inventoryFlags{}, cmd.Flags()
	flags.StringArrayVarP(&f.sources, "inventory", "i", nil, "hosts file, folder or script at this `path`; repeatable")
	flags.StringArrayVarP(&f.extraVars, "extra-vars", "e", nil, "`variables` above all others: name=value, @file or a JSON map; repeatable")
	return f.addPasswordFlags(cmd)
}

func (f *inventoryFlags) addPasswordFlags(cmd *cobra.Command) *inventoryFlags {
	flags := cmd.Flags()
	flags.StringArrayVar(&f.passwordFiles, "vault-password-file", nil, "read a vault password from this `file` or script; repeatable")
	flags.StringArrayVar(&f.vaultIDs, "vault-id", nil, "a vault password as `id@source`, from a file, a script or 'prompt'; repeatable")
	flags.BoolVarP(&f.askVaultPassword, "ask-vault-pass", "J", false, "ask for the vault password")
	flags.Var(flags.Lookup("vault-password-file").Value, "vault-pass-file", "")
	flags.BoolVar(&f.askVaultPassword, "ask-vault-password", false, "")
	flags.Lookup("vault-pass-file").Hidden, flags.Lookup("ask-vault-password").Hidden = true, true
	return f
}

// load reads the inventory. Its errors are refusals. Showing its warnings is left to the caller: see printWarnings.
func (f *inventoryFlags) load(cmd *cobra.Command, derived []inventory.DerivedGroup) (*inventory.Inventory, error) {
	var err error
	if f.config, err = ansiblecfg.Load(); err != nil {
		return nil, exit.Refuse(err)
	}
	if f.config.Skipped != "" {
		fmt.Fprintf(cmd.ErrOrStderr(), "warning: %s: not read, since anyone can write there; set ANSIBLE_CONFIG to use it\n", f.config.Skipped)
	}
	sources := f.config.Inventory
	if len(f.sources) > 0 {
		sources = pick.Map(f.sources, inventory.ExpandPath)
	}
	if len(sources) == 0 {
		return nil, exit.Refusef("no inventory was given\nName one with -i, with ANSIBLE_INVENTORY, or as 'inventory' in ansible.cfg.")
	}
	if f.passwords == nil {
		if f.passwords, err = f.vaultPasswords(cmd); err != nil {
			return nil, err
		}
	}
	f.sops = cmp.Or(f.sops, &sops.Program{Path: f.config.SOPSProgram, Env: f.config.SOPSEnv})
	inv, err := inventory.Load(inventory.Options{
		Sources:        sources,
		Ignore:         append(f.config.IgnorePatterns, kubesprayIgnores...),
		ExtraVars:      f.extraVars,
		PlaybookDir:    f.playbookDir,
		VaultPasswords: f.passwords,
		OnVaultFile:    f.onVaultFile,
		SOPS:           f.sops,
		Derived:        derived,
		KnownGroups:    contract.KnownGroups(),
	})
	if f.config.VaultPasswordAbsent && len(f.passwords) == 0 &&
		(errors.Is(err, vault.ErrNoPassword) || err == nil && errors.Is(errors.Join(inv.CheckVault().Failed...), vault.ErrNoPassword)) {
		return nil, exit.Refusef("vault password: the inventory holds encrypted values, and %s, which ansible.cfg names, does not exist\n"+
			"Write the password into it, or give --vault-password-file.", f.config.VaultPasswordFile)
	}
	if err != nil {
		return inv, exit.Refuse(blameRepository(sources, err))
	}
	return inv, nil
}

// blameRepository replaces the errors that come of reading a whole repository, Makefile and all, as an inventory.
func blameRepository(sources []string, err error) error {
	for _, source := range sources {
		below := filepath.Join(source, "inventory")
		if info, missing := os.Stat(below); missing == nil && info.IsDir() {
			return fmt.Errorf("%w\n-i reads every file below %s as a hosts file. Did you mean -i %s?", exit.Causes(err)[0], source, below)
		}
	}
	return err
}

func printWarnings(cmd *cobra.Command, warnings []inventory.Warning) {
	for _, warning := range warnings {
		fmt.Fprintln(cmd.ErrOrStderr(), "warning:", warning)
	}
}

const promptSource = "prompt"

func (f *inventoryFlags) vaultPasswords(cmd *cobra.Command) ([]vault.Password, error) {
	type identity struct{ id, source string }
	var identities []identity
	for _, text := range append(f.vaultIDs, f.config.VaultIdentities...) {
		id, source, labelled := strings.Cut(text, "@")
		if !labelled {
			id, source = "", text
		}
		identities = append(identities, identity{id, source})
	}
	for _, path := range f.passwordFiles {
		identities = append(identities, identity{source: path})
	}
	if f.askVaultPassword || f.config.AskVaultPassword && len(identities) == 0 {
		identities = append(identities, identity{source: promptSource})
	}
	given := len(identities)
	if f.config.VaultPasswordFile != "" && !f.config.VaultPasswordAbsent {
		identities = append(identities, identity{source: f.config.VaultPasswordFile})
	}
	var passwords []vault.Password
	for i, identity := range identities {
		secret, err := f.readVaultPassword(cmd, identity.id, identity.source)
		if err == nil && vault.IsEncrypted([]byte(secret)) {
			secret, err = openVaultPassword(identity.source, secret, passwords)
		}
		switch {
		case errors.Is(err, remote.ErrInterrupted) || cmd.Context().Err() != nil:
			return nil, exit.With(exit.Interrupted, remote.ErrInterrupted)
		case err == nil:
			passwords = append(passwords, vault.Password{ID: identity.id, Secret: secret})
		case i == given && given > 0:
			// A flag must be able to stand in for a configured file that this machine lacks.
			fmt.Fprintln(cmd.ErrOrStderr(), "warning: the configured vault password:", err)
		default:
			return nil, exit.Refusef("vault password: %w", err)
		}
	}
	return passwords, nil
}

func (f *inventoryFlags) readVaultPassword(cmd *cobra.Command, id, source string) (password string, err error) {
	if source == promptSource {
		password, err = askVaultPassword(cmd, cmp.Or(id, vault.DefaultID), f.newPassword)
	} else {
		f.passwordSources = append(f.passwordSources, inventory.ExpandPath(source))
		password, err = readVaultPasswordFile(cmd, id, inventory.ExpandPath(source))
	}
	if err == nil && password == "" {
		err = fmt.Errorf("%s gave an empty password", source)
	}
	return password, err
}

// openVaultPassword lets the earlier passwords open one that is encrypted itself, as Ansible does.
// Taken as it is, the ciphertext would be a password that is gone with the next rekey.
func openVaultPassword(source, sealed string, earlier []vault.Password) (string, error) {
	plain, err := vault.Decrypt([]byte(sealed), earlier)
	if plain = bytes.TrimSpace(plain); err != nil || len(plain) == 0 {
		return "", fmt.Errorf("%s is encrypted itself, and no password named before it finds one in it\nName the file that holds the password.",
			source)
	}
	return string(plain), nil
}

func askVaultPassword(cmd *cobra.Command, id string, isNew bool) (string, error) {
	terminal := remote.OpenTerminal()
	if terminal == nil {
		return "", errors.New("there is no terminal to ask on\nUse --vault-password-file.")
	}
	ask := func(what string) (string, error) {
		password, err := terminal.Secret(cmd.Context(), fmt.Sprintf("%s (%s): ", what, id))
		return strings.TrimSpace(password), err
	}
	if !isNew {
		return ask("Vault password")
	}
	password, err := ask("New vault password")
	if err != nil || password == "" {
		return "", err
	}
	again, err := ask("Confirm new vault password")
	if err == nil && again != password {
		err = errors.New("the two passwords differ")
	}
	return password, err
}

func readVaultPasswordFile(cmd *cobra.Command, id, path string) (string, error) {
	if !inventory.IsProgram(path) {
		data, err := os.ReadFile(path)
		if text := inventory.Text(data); !strings.ContainsRune(text, '\ufffd') {
			_, notText := textfile.Decode(data)
			return strings.TrimSpace(text), cmp.Or(err, notText)
		}
		return string(bytes.TrimSpace(data)), err
	}
	// Ansible tells a script the vault id if the script's name says that it is a client.
	if strings.HasSuffix(strings.TrimSuffix(path, filepath.Ext(path)), "-client") {
		return runPasswordScript(cmd, path, "--vault-id", cmp.Or(id, "default"))
	}
	return runPasswordScript(cmd, path)
}

func runPasswordScript(cmd *cobra.Command, path string, args ...string) (string, error) {
	program, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	script := exec.CommandContext(cmd.Context(), program, args...)
	script.Stdin, script.Stderr = cmd.InOrStdin(), cmd.ErrOrStderr()
	output, err := script.Output()
	if err != nil {
		return "", fmt.Errorf("the script %s failed: %w", path, err)
	}
	return strings.Trim(string(output), "\r\n"), nil
}

type limitFlag struct {
	pattern string
	// given tells an empty pattern, as from an unset shell variable, from none. It must not select every host.
	given bool
}

func (f *limitFlag) add(cmd *cobra.Command) *limitFlag {
	cmd.Flags().VarP(f, "limit", "l", "only the hosts that match, such as 'agent*:!agent3' or @file")
	return f
}

func (f *limitFlag) String() string { return f.pattern }

func (f *limitFlag) Type() string { return "pattern" }

func (f *limitFlag) Set(pattern string) error {
	f.pattern, f.given = pattern, true
	return nil
}

// hosts returns nil without --limit, and otherwise at least one host. Its error is a refusal.
func (f *limitFlag) hosts(inv *inventory.Inventory) ([]string, error) {
	if !f.given {
		return nil, nil
	}
	hosts, err := inv.Match(f.pattern)
	if err != nil {
		return nil, exit.Refusef("--limit: %w", err)
	}
	return hosts, nil
}
