package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/drover-rke2/drover/cmd/drover/internal/vaultfile"
	"github.com/drover-rke2/drover/internal/exit"
	"github.com/drover-rke2/drover/internal/localfile"
	"github.com/drover-rke2/drover/internal/remote"
)

type stringFlags struct {
	names             []string
	stdinName         string
	prompt, showInput bool
}

// namedText is a value to encrypt. Its name may be empty.
type namedText struct {
	name string
	text []byte
}

func newVaultEncryptStringCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "encrypt-string [TEXT...]",
		Aliases: []string{"encrypt_string"},
		Short:   "Print a value as an inline !vault variable",
		Long: "Print a value as an inline !vault variable. It comes from --prompt, the standard input or the arguments.\n" +
			"An argument can be seen in the process list and in the shell's history.",
		Example: "  drover vault encrypt-string --prompt --name rke2_token >> inventory/group_vars/all/secrets.yml",
		Args:    cobra.ArbitraryArgs,
	}
	flags, output, f := addVaultFlags(cmd).addEncryptID(cmd), addVaultOutput(cmd), &stringFlags{}
	cmd.Flags().StringArrayVarP(&f.names, "name", "n", nil, "the variable's `name`; repeatable, one for each value")
	cmd.Flags().StringVar(&f.stdinName, "stdin-name", "", "read a value from the standard input, and give it this `name`")
	cmd.Flags().BoolVarP(&f.prompt, "prompt", "p", false, "ask for the value on the terminal")
	cmd.Flags().BoolVar(&f.showInput, "show-input", false, "show the value while it is typed")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if info, err := os.Stat(output.path); err == nil && info.Mode().IsRegular() && info.Size() > 0 && !localfile.IsStdout(output.path) {
			return exit.Refusef("%s exists, and --output would drop all that it holds\nAdd to it with >> instead.", output.path)
		}
		values, err := f.values(cmd, args)
		if errors.Is(err, remote.ErrInterrupted) {
			return exit.With(exit.Interrupted, err)
		} else if err != nil {
			return exit.Refuse(err)
		}
		key, err := flags.newKey(cmd)
		if err != nil {
			return err
		}
		var variables []byte
		for _, value := range values {
			variable, err := vaultfile.Variable(value.name, value.text, key)
			if err != nil {
				return exit.Refuse(err)
			}
			variables = append(variables, variable...)
		}
		return output.write(cmd, variables, false)
	}
	return cmd
}

// values returns what was typed or piped, and then the arguments. As in ansible-vault, the names go to the arguments first.
func (f *stringFlags) values(cmd *cobra.Command, args []string) (values []namedText, err error) {
	piped := slices.Contains(args, standardStream) || f.stdinName != "" || len(args) == 0 && !f.prompt
	names := f.names
	for _, text := range slices.DeleteFunc(args, func(arg string) bool { return arg == standardStream }) {
		values = append(values, namedText{text: []byte(text)})
		if len(names) > 0 {
			values[len(values)-1].name, names = names[0], names[1:]
		}
	}
	first := namedText{name: f.stdinName}
	if (piped || f.prompt) && first.name == "" && len(names) > 0 {
		first.name, names = names[0], names[1:]
	}
	switch {
	case piped && f.prompt:
		return nil, errors.New("--prompt does not go with a value from the standard input")
	case len(names) > 0:
		return nil, errors.New("there are more names than values")
	case len(f.names) > 0 && len(values) > len(f.names):
		fmt.Fprintln(cmd.ErrOrStderr(), "warning: there are more values than names; quote a value that holds spaces")
	}
	if piped || f.prompt {
		if err := f.read(cmd, &first); err != nil {
			return nil, err
		}
		values = slices.Insert(values, 0, first)
	}
	for _, value := range values {
		if len(value.text) == 0 {
			return nil, errors.New("the value is empty")
		} else if vaultfile.CheckClear("", value.text) != nil {
			return nil, errors.New("the value is encrypted already")
		}
	}
	return values, nil
}

func (f *stringFlags) read(cmd *cobra.Command, value *namedText) (err error) {
	if !f.prompt {
		value.text, err = readStandardInput(cmd)
		if err == nil && bytes.IndexByte(value.text, '\n') == len(value.text)-1 {
			fmt.Fprintln(cmd.ErrOrStderr(), "warning: the value ends in a newline, which is encrypted with it; printf, unlike echo, adds none")
		}
		return err
	}
	terminal := remote.OpenTerminal()
	if terminal == nil {
		return errors.New("there is no terminal to ask on\nPipe the value in, with --stdin-name.")
	}
	if value.name == "" {
		if value.name, err = terminal.Line(cmd.Context(), "Variable name (Enter for none): "); err != nil {
			return err
		}
	}
	ask := terminal.Secret
	if f.showInput {
		ask = terminal.Line
	}
	text, err := ask(cmd.Context(), "String to encrypt: ")
	value.text = []byte(text)
	return err
}
