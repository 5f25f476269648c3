package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drover-rke2/drover/cmd/drover/internal/operate"
	"github.com/drover-rke2/drover/cmd/drover/internal/ui"
	"github.com/drover-rke2/drover/internal/exit"
	"github.com/drover-rke2/drover/internal/snapshot"
)

// snapshotKeyFlags are the flags of every command that reads a snapshot from a file.
type snapshotKeyFlags struct {
	identityFiles  []string
	passphraseFile string
	tokenFile      string
}

func addSnapshotKeyFlags(cmd *cobra.Command) *snapshotKeyFlags {
	f := &snapshotKeyFlags{}
	cmd.Flags().StringArrayVar(&f.identityFiles, "identity", nil, "decrypt with the age or SSH private key in this `file`; may be repeated")
	cmd.Flags().StringVar(&f.passphraseFile, "passphrase-file", "", "decrypt with the passphrase in this `file` (default: ask, on a terminal)")
	addTokenFileFlag(cmd, &f.tokenFile)
	return f
}

func addTokenFileFlag(cmd *cobra.Command, path *string) {
	cmd.Flags().StringVar(path, "token-file", "", "the `file` with the server token of the snapshot's time; it may list several, one a line")
}

// keys reads the private keys. A passphrase is read, or asked for, only when a file needs it.
func (f *snapshotKeyFlags) keys(cmd *cobra.Command) (snapshot.Keys, error) {
	keys := snapshot.Keys{Passphrase: askSecret(cmd, "Passphrase of the snapshot: ")}
	if f.passphraseFile != "" {
		keys.Passphrase = func() (string, error) { return readPassphrase(f.passphraseFile) }
	}
	for _, path := range f.identityFiles {
		identities, err := snapshot.ReadIdentities(path, askSecret(cmd, "Passphrase of "+ui.Printable(path)+": "))
		if err != nil {
			return keys, exit.Refusef("--identity: %w", err)
		}
		keys.Identities = append(keys.Identities, identities...)
	}
	return keys, nil
}

func (f *snapshotKeyFlags) choose(cmd *cobra.Command, source string) (choice operate.SnapshotChoice, err error) {
	choice.Source = source
	if choice.Keys, err = f.keys(cmd); err == nil {
		choice.Tokens, err = readTokenFile(f.tokenFile)
	}
	return choice, err
}

// askSecret returns nil without a terminal.
func askSecret(cmd *cobra.Command, prompt string) func() (string, error) {
	terminal := operatorTerminal()
	if terminal == nil {
		return nil
	}
	return func() (string, error) { return terminal.Secret(cmd.Context(), prompt) }
}

func readPassphrase(path string) (string, error) {
	text, err := os.ReadFile(path)
	passphrase := strings.TrimRight(string(text), "\r\n")
	if err == nil && passphrase == "" {
		err = fmt.Errorf("%s is empty", path)
	}
	if err != nil {
		return "", exit.Refusef("--passphrase-file: %w", err)
	}
	return passphrase, nil
}

// readTokenFile returns nothing for an empty path.
func readTokenFile(path string) ([]string, error) {
	if path == "" {
		return nil, nil
	}
	tokens, err := snapshot.ReadTokens(path)
	if err == nil && len(tokens) == 0 {
		err = fmt.Errorf("%s is empty", path)
	}
	if err != nil {
		return nil, exit.Refusef("--token-file: %w", err)
	}
	return tokens, nil
}
