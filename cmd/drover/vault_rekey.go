package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/go-multierror"
	"github.com/spf13/cobra"

	"github.com/drover-rke2/drover/cmd/drover/internal/vaultfile"
	"github.com/drover-rke2/drover/internal/contract"
	"github.com/drover-rke2/drover/internal/exit"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/words"
	"github.com/drover-rke2/drover/inventory"
	"github.com/drover-rke2/drover/inventory/vault"
)

type rekeyFlags struct {
	*vaultFlags
	newFile, newID, onlyID string
	// newSources are the files that the new password came from.
	newSources []string
}

func newVaultRekeyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rekey [FILE|FOLDER...]",
		Short: "Give files, folders or a whole inventory a new password: all of it, or nothing",
		Long: "Give encrypted files and inline values a new password, and leave all else in the files as it is.\n" +
			"A folder is searched. -i also finds the encrypted files that an inventory uses outside its folder.\n" +
			"If one item does not open, nothing changes. After a crash, run the same command again.",
		Example: "  drover vault rekey -i inventory --vault-password-file old-password --new-vault-password-file new-password\n" +
			"  drover vault rekey . --only-vault-id prod --vault-id prod@prompt --new-vault-id prod@prompt",
		Args: cobra.ArbitraryArgs,
	}
	f := &rekeyFlags{vaultFlags: (&vaultFlags{inventoryFlags: addInventoryFlags(cmd)}).addEncryptID(cmd)}
	cmd.Flags().StringVar(&f.newFile, "new-vault-password-file", "", "read the new password from this `file` or script; items keep their id")
	cmd.Flags().StringVar(&f.newID, "new-vault-id", "", "the new vault id and password as `id@source`")
	cmd.Flags().StringVar(&f.onlyID, "only-vault-id", "", "only the items with this vault `id`; 'default' means those with none")
	cmd.RunE = f.run
	return cmd
}

func (f *rekeyFlags) run(cmd *cobra.Command, paths []string) error {
	switch {
	case len(paths)+len(f.sources) == 0:
		return usageError(cmd, errors.New("name the files or folders to rekey, or an inventory with -i"))
	case f.newFile != "" && f.newID != "":
		return usageError(cmd, errors.New("give --new-vault-password-file or --new-vault-id, not both"))
	case f.onlyID == "" && cmd.Flags().Changed("only-vault-id"):
		return usageError(cmd, errors.New("--only-vault-id is empty"))
	}
	files, err := f.find(paths)
	if err != nil {
		return exit.Refuse(err)
	}
	keys, err := f.keys(cmd)
	if err != nil {
		return err
	}
	rekey := vaultfile.Rekey{Old: keys.Passwords, OnlyID: f.onlyID}
	if rekey.New, err = f.nextKey(cmd, keys.Passwords); err != nil {
		return err
	}
	if err := f.findUsed(cmd, files, append(slices.Clone(rekey.Old), rekey.New)); err != nil {
		return exit.Refuse(err)
	}
	plan, err := rekey.Plan(files.List)
	if err != nil {
		return exit.Refuse(err)
	}
	for _, change := range plan.Changes {
		if slices.ContainsFunc(f.newSources, func(source string) bool { return sameRegularFile(source, change.Path) }) {
			return exit.Refusef("%s would give the new password and be rekeyed too, and then nothing would open\n"+
				"Name the file that holds the new password.", change.Path)
		}
	}
	if err := replaceVaultFiles(cmd, plan.Changes); err != nil {
		return err
	}
	reportRekey(cmd, plan)
	return nil
}

func reportRekey(cmd *cobra.Command, plan vaultfile.Rekeyed) {
	printWarnings(cmd, plan.Left)
	if plan.Items == 0 {
		fmt.Fprintln(cmd.ErrOrStderr(), "warning: nothing was changed, since all of it has the new password already")
		return
	}
	for _, change := range plan.Changes {
		fmt.Fprintln(cmd.OutOrStdout(), "rekeyed:", change.Path)
	}
	fmt.Fprintf(cmd.OutOrStdout(), "%s in %s got the new password.\n", words.Count(plan.Items, "encrypted item"),
		words.Count(len(plan.Changes), "file"))
}

// nextKey returns the new password. As in ansible-vault, --encrypt-vault-id alone picks one of those that are known.
func (f *rekeyFlags) nextKey(cmd *cobra.Command, known []vault.Password) (key vault.Password, err error) {
	next := &inventoryFlags{newPassword: true}
	switch {
	case f.newFile != "":
		next.passwordFiles = []string{f.newFile}
	case f.newID != "":
		next.vaultIDs = []string{f.newID}
	case f.encryptID == "":
		next.askVaultPassword = true
	}
	given, err := next.vaultPasswords(cmd)
	if err != nil {
		return key, err
	} else if given == nil {
		given = known
	}
	f.newSources = next.passwordSources
	key, err = vaultfile.Choose(given, f.encryptID)
	return key, exit.Refuse(err)
}

// find reads the named files, and searches the folders and the inventories.
func (f *rekeyFlags) find(paths []string) (*vaultfile.Files, error) {
	var failures *multierror.Error
	var folders []string
	files := &vaultfile.Files{}
	for _, path := range paths {
		if info, err := os.Stat(path); err != nil {
			failures = multierror.Append(failures, err)
		} else if info.Mode().IsRegular() {
			failures = multierror.Append(failures, files.Add(path))
		} else {
			folders = append(folders, path)
		}
	}
	for _, file := range files.List {
		failures = multierror.Append(failures, inVaultFile(file, vaultfile.CheckEncrypted(file.Path, file.Content)))
	}
	for _, source := range pick.Map(f.sources, inventory.ExpandPath) {
		_, err := os.Stat(source)
		if failures, folders = multierror.Append(failures, err), append(folders, source); isRegularFile(source) {
			// The folder of a hosts file may be a home folder, with other projects in it.
			for _, beside := range []string{"group_vars", "host_vars", "files", "credentials"} {
				folders = append(folders, filepath.Join(filepath.Dir(source), beside))
			}
		}
	}
	for _, folder := range folders {
		failures = multierror.Append(failures, files.Search(folder))
	}
	return files, failures.ErrorOrNil()
}

// findUsed adds the files that the inventory opens wherever they are: those of -e, of lookups and of rke2_files.
func (f *rekeyFlags) findUsed(cmd *cobra.Command, files *vaultfile.Files, passwords []vault.Password) (err error) {
	if len(f.sources) == 0 {
		return nil
	}
	f.passwords, f.onVaultFile = passwords, func(path string) { err = errors.Join(err, files.Search(path)) }
	for _, argument := range f.extraVars {
		if path, isFile := strings.CutPrefix(argument, "@"); isFile {
			f.onVaultFile(inventory.ExpandPath(path))
		}
	}
	inv, fault := f.load(cmd, contract.DerivedGroups())
	if fault != nil {
		return multierror.Append(nil, append(exit.Causes(fault),
			errors.New("the inventory does not load, so the files that it uses are not known\nMend it, or name its folders in place of -i."))...)
	}
	contract.Translate(inv, contract.Observed{})
	resolver := inv.Resolver(contract.Observed{}.Context())
	for _, host := range inv.Hosts("all") {
		for _, definition := range inv.Definitions(host) {
			_, _ = resolver.Get(host, definition.Name) // only what it opens counts
		}
	}
	return err
}
