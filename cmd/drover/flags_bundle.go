package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"filippo.io/age"
	"github.com/spf13/cobra"

	"github.com/drover-rke2/drover/internal/backup"
	"github.com/drover-rke2/drover/internal/exit"
	"github.com/drover-rke2/drover/internal/localfile"
	"github.com/drover-rke2/drover/internal/snapshot"
)

const bundleHelp = `A bundle holds the snapshot and the server token, and so every key and Secret of the cluster.
It has mode 0600, and is encrypted with age if these flags or rke2_snapshot_recipients say to whom.`

// bundleFlags say where a bundle goes, and who can open it.
type bundleFlags struct {
	out, passphraseFile        string
	recipients, recipientFiles []string
	askPassphrase              bool
}

func addBundleFlags(cmd *cobra.Command, withoutOut string) *bundleFlags {
	f, flags := &bundleFlags{}, cmd.Flags()
	flags.StringVar(&f.out, "out", "", "write the bundle to this `file`, or into this folder (default: "+withoutOut+")")
	flags.StringArrayVar(&f.recipients, "recipient", nil, "encrypt to this age or SSH public `key`; may be repeated")
	flags.StringArrayVar(&f.recipientFiles, "recipients-file", nil, "encrypt to the public keys in this `file`; may be repeated")
	flags.BoolVar(&f.askPassphrase, "passphrase", false, "encrypt with a passphrase, asked for on the terminal")
	flags.StringVar(&f.passphraseFile, "passphrase-file", "", "encrypt with the passphrase in this `file`")
	return f
}

func (f *bundleFlags) byKey() bool { return len(f.recipients)+len(f.recipientFiles) > 0 }

func (f *bundleFlags) byPassphrase() bool { return f.askPassphrase || f.passphraseFile != "" }

// destination checks the flags, so that a mistake shows before any host is asked.
func (f *bundleFlags) destination(cmd *cobra.Command) (to backup.Destination, err error) {
	if cmd.Flags().Changed("out") {
		if to, err = destinationAt(f.out); err != nil {
			return to, exit.Refusef("--out: %w", err)
		}
		leaveStdoutTo(cmd, f.out)
	}
	switch {
	case f.byKey() && f.byPassphrase():
		err = errors.New("age encrypts to public keys or with a passphrase, not both")
	case f.byKey():
		to.Recipients, err = f.readRecipients()
	case f.byPassphrase():
		err = f.choosePassphrase(cmd, &to)
	case cmd.Flags().Changed("passphrase-file"):
		err = errors.New("--passphrase-file names no file")
	}
	return to, exit.Refuse(err)
}

func destinationAt(out string) (backup.Destination, error) {
	to, folder := backup.Destination{Path: out}, filepath.Dir(out)
	switch info, err := os.Stat(out); {
	case out == "" || out == "-":
		return to, errors.New("name a file or a folder")
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return to, err
	case (err == nil && info.IsDir()) || strings.HasSuffix(out, "/"):
		to, folder = backup.Destination{Folder: out}, filepath.Clean(out)
	case err == nil && !info.Mode().IsRegular():
		return to, localfile.CheckReplaceable(out, "bundle", nil)
	case localfile.IsStdout(out):
		return to, nil
	}
	// Missing folders are made later, so the nearest one that exists must take a file.
	for ; ; folder = filepath.Dir(folder) {
		probe, err := os.CreateTemp(folder, ".drover-")
		if err == nil {
			return to, errors.Join(probe.Close(), os.Remove(probe.Name()))
		}
		if _, missing := os.Stat(folder); missing == nil || folder == filepath.Dir(folder) {
			return to, fmt.Errorf("nothing can be written in %s: %w", folder, errors.Unwrap(err))
		}
	}
}

func (f *bundleFlags) readRecipients() ([]age.Recipient, error) {
	keys := f.recipients
	for _, path := range f.recipientFiles {
		text, err := os.ReadFile(path)
		if err != nil {
			return nil, fmt.Errorf("--recipients-file: %w", err)
		}
		before := len(keys)
		for line := range strings.Lines(string(text)) {
			if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
				keys = append(keys, line)
			}
		}
		if len(keys) == before {
			return nil, fmt.Errorf("--recipients-file: %s holds no key", path)
		}
	}
	recipients, err := snapshot.ParseRecipients(keys...)
	if err != nil {
		return nil, fmt.Errorf("the recipients: %w", err)
	}
	return recipients, nil
}

func (f *bundleFlags) choosePassphrase(cmd *cobra.Command, to *backup.Destination) error {
	passphrase, err := f.newPassphrase(cmd)
	if err != nil {
		return err
	}
	recipient, err := age.NewScryptRecipient(passphrase)
	to.Recipients, to.Keys.Passphrase = []age.Recipient{recipient}, func() (string, error) { return passphrase, nil }
	return err
}

func (f *bundleFlags) newPassphrase(cmd *cobra.Command) (string, error) {
	if f.passphraseFile != "" {
		return readPassphrase(f.passphraseFile)
	}
	terminal := operatorTerminal()
	if terminal == nil {
		return "", errors.New("--passphrase needs a terminal to ask on\nUse --passphrase-file.")
	}
	passphrase, err := terminal.Secret(cmd.Context(), "Passphrase for the bundle: ")
	if err != nil {
		return "", err
	}
	again, err := terminal.Secret(cmd.Context(), "The same again: ")
	if err == nil && again != passphrase {
		err = errors.New("the passphrases differ")
	}
	return passphrase, err
}
