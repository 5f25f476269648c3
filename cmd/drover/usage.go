package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/drover-rke2/drover/internal/exit"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/words"
)

// commandSynonyms are other tools' words for drover's commands.
var commandSynonyms = map[string]string{
	"apply": "converge", "install": "converge", "up": "converge", "diff": "plan", "status": "health", "backup": "snapshot",
	"create": "save", "delete": "remove", "rm": "remove", "ls": "list", "join": "add", "scale": "add", "renew": "rotate",
	"destroy": "reset", "uninstall": "reset",
}

// refuseBadUsage makes every mistake on the command line a refusal that says what was probably meant.
func refuseBadUsage(cmd *cobra.Command) {
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error { return usageError(cmd, explainFlagError(cmd, err)) })
	accepts := cmd.Args
	if accepts == nil {
		accepts = cobra.NoArgs
	}
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		return usageError(cmd, checkArguments(cmd, accepts, args))
	}
	if !cmd.Runnable() {
		cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	}
	for _, child := range cmd.Commands() {
		refuseBadUsage(child)
	}
}

func usageError(cmd *cobra.Command, err error) error {
	if err == nil {
		return nil
	}
	return exit.Refusef("%w\nSee '%s --help'.", err, cmd.CommandPath())
}

// checkArguments words what accepts refuses, since cobra only counts arguments.
func checkArguments(cmd *cobra.Command, accepts cobra.PositionalArgs, args []string) error {
	if accepts(cmd, args) == nil {
		return nil
	}
	if cmd.HasSubCommands() {
		return unknownCommand(cmd, args[0])
	}
	for i, arg := range slices.Backward(args) {
		if accepts(cmd, args[:i]) != nil {
			continue
		}
		if _, err := os.Stat(arg); err == nil && cmd.Flag("inventory") != nil && !cmd.Flag("inventory").Changed {
			return fmt.Errorf("unexpected argument %q; name the inventory with -i", arg)
		}
		return fmt.Errorf("unexpected argument %q", arg)
	}
	_, wanted, _ := strings.Cut(cmd.Use, " ")
	example, _, _ := strings.Cut(strings.TrimSpace(cmd.Example), "\n")
	return fmt.Errorf("%s needs %s, as in:\n  %s", cmd.Name(), wanted, example)
}

// unknownCommand looks for the word among the commands below parent, then for a slip of the finger.
func unknownCommand(parent *cobra.Command, word string) error {
	var meant []string
	names := pick.Map(parent.Commands(), (*cobra.Command).Name)
	for _, child := range parent.Commands() {
		if child.Name() == commandSynonyms[word] {
			meant = []string{child.CommandPath()}
			break
		}
		for _, below := range child.Commands() {
			if below.Name() == word || below.Name() == commandSynonyms[word] && !slices.Contains(names, below.Name()) {
				meant = append(meant, below.CommandPath())
			}
		}
	}
	if near := words.Nearest(word, names, min(2, len(word)/3)); meant == nil && near != "" {
		meant = []string{parent.CommandPath() + " " + near}
	}
	if meant == nil {
		return fmt.Errorf("unknown command %q", word)
	}
	return fmt.Errorf("unknown command %q; did you mean '%s'?", word, strings.Join(meant, "' or '"))
}

func explainFlagError(cmd *cobra.Command, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return err
	}
	if cmd.Name() == "encrypt-string" {
		return errors.New("an argument starts with a dash and is no flag; since it may be the secret, it is not shown: use --prompt for that")
	}
	// A misspelt command is followed by flags that only the right one has.
	if args := cmd.Flags().Args(); cmd.HasSubCommands() && len(args) > 0 {
		return unknownCommand(cmd, args[0])
	}
	if cmd.HasSubCommands() && cmd.HasParent() {
		return fmt.Errorf("%s needs a command: %s", cmd.Name(), strings.Join(pick.Map(cmd.Commands(), (*cobra.Command).Name), ", "))
	} else if cmd.HasSubCommands() {
		return err
	}
	var names []string
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
	name := unknown.GetSpecifiedName()
	switch near := words.Nearest(name, names, min(2, len(name)/3)); {
	case slices.Contains([]string{"yes", "y", "force", "auto-approve"}, name) && slices.Contains(names, "confirm"):
		return fmt.Errorf("%w\nOnly a destructive step asks before it runs. It names its phrase, which --confirm gives in advance.", err)
	case (name == "check" || name == "C") && slices.Contains(names, "dry-run"):
		return fmt.Errorf("%w; did you mean --dry-run?", err)
	case near != "" && len(name) > 1:
		return fmt.Errorf("%w; did you mean --%s?", err, near)
	}
	return err
}
