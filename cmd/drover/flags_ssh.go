package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/drover-rke2/drover/cmd/drover/internal/ui"
	"github.com/drover-rke2/drover/internal/ansiblecfg"
	"github.com/drover-rke2/drover/internal/exit"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/shlex"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/internal/textfile"
	"github.com/drover-rke2/drover/inventory"
)

// sshFlags are Ansible's connection flags.
type sshFlags struct {
	user, keyFile            string
	becomeUser, becomeMethod string
	askPass, askBecome       bool
	becomePasswordFile       string
	commonArgs, extraArgs    string
	timeoutSeconds           uint
	acceptNewHostKeys        bool
}

func addSSHFlags(cmd *cobra.Command) *sshFlags {
	f, flags := &sshFlags{}, cmd.Flags()
	login := "user"
	if flags.Lookup(login) != nil { // kubeconfig has a user of its own
		login = "ssh-user"
	}
	flags.StringVarP(&f.user, login, "u", "", "log in as this `user`")
	flags.StringVar(&f.keyFile, "private-key", "", "log in with the key in this `file`")
	flags.StringVar(&f.keyFile, "key-file", "", "the same as --private-key `file`")
	flags.BoolP("become", "b", false, "accepted for Ansible's sake: drover always becomes root")
	flags.StringVar(&f.becomeUser, "become-user", "", "accepted for Ansible's sake, if the `user` is root")
	flags.StringVar(&f.becomeMethod, "become-method", "", "accepted for Ansible's sake, if the `method` is sudo")
	flags.BoolVarP(&f.askPass, "ask-pass", "k", false, "ask for the SSH password")
	flags.BoolVarP(&f.askBecome, "ask-become-pass", "K", false, "ask for the sudo password")
	flags.StringVar(&f.becomePasswordFile, "become-password-file", "", "read the sudo password from this `file`, script or - (standard input)")
	flags.StringVar(&f.commonArgs, "ssh-common-args", "", "`arguments` as for ssh, such as '-J bastion'")
	flags.StringVar(&f.extraArgs, "ssh-extra-args", "", "further `arguments` as for ssh")
	flags.UintVarP(&f.timeoutSeconds, "timeout", "T", 0, "`seconds` to wait for a host to answer a login (default 10)")
	flags.BoolVar(&f.acceptNewHostKeys, "accept-new-host-keys", false, "record the keys of unknown hosts without asking")
	return f
}

// sshAccess is the way to the hosts. The caller closes the fleet.
type sshAccess struct {
	fleet *remote.Fleet
	// defaults fill in what a host's variables leave open.
	defaults         remote.Target
	skipHostKeyCheck bool
	// secrets are the passwords that were typed or read from a file.
	secrets []string
}

// open asks for the passwords that the flags call for. The settings of ansible.cfg rank below the flags.
// trace may be nil.
func (f *sshFlags) open(
	cmd *cobra.Command, config ansiblecfg.Config, console *ui.Console, trace func(host, message string),
) (*sshAccess, error) {
	access := &sshAccess{
		defaults:         remote.Target{User: cmp.Or(f.user, config.RemoteUser), KeyFile: cmp.Or(f.keyFile, config.PrivateKeyFile)},
		skipHostKeyCheck: config.SkipHostKeyCheck,
	}
	user, method := cmp.Or(f.becomeUser, config.BecomeUser, "root"), cmp.Or(f.becomeMethod, config.BecomeMethod, "sudo")
	if user != "root" || method != "sudo" {
		return nil, exit.Refusef("drover becomes root with sudo, and cannot become %s with %s\n"+
			"Change become_user and become_method, in the flags or in ansible.cfg.", user, method)
	}
	if !f.askBecome && f.becomePasswordFile == "" {
		f.askBecome, f.becomePasswordFile = config.AskBecomePassword && config.BecomePasswordFile == "", config.BecomePasswordFile
	}
	var err error
	if access.defaults.SSHArgs, err = shlex.Split(f.commonArgs + " " + f.extraArgs); err != nil {
		return nil, exit.Refusef("--ssh-common-args or --ssh-extra-args: %w", err)
	}
	configured, err := shlex.Split(config.SSHArgs)
	if err != nil {
		return nil, exit.Refusef("the SSH arguments of ansible.cfg or of ANSIBLE_SSH_ARGS: %w", err)
	}
	access.defaults.SSHArgs = append(access.defaults.SSHArgs, configured...)
	var prompter remote.Prompter
	if terminal := remote.OpenTerminal(); terminal != nil {
		prompter = clearingPrompter{terminal, console}
	}
	if access.defaults.Password, access.defaults.BecomePassword, err = f.passwords(cmd, prompter); err != nil {
		return nil, err
	}
	access.secrets = pick.Where([]string{access.defaults.Password, access.defaults.BecomePassword}, func(s string) bool { return s != "" })
	access.fleet = remote.NewFleet(remote.Options{
		AcceptNewHostKeys: f.acceptNewHostKeys,
		Timeout:           time.Duration(f.timeoutSeconds) * time.Second,
		Prompter:          prompter,
		Warn:              console.Warn,
		Trace:             trace,
	})
	return access, nil
}

func (f *sshFlags) passwords(cmd *cobra.Command, prompter remote.Prompter) (login, become string, err error) {
	ask := func(prompt string) (string, error) {
		password, err := prompter.Secret(cmd.Context(), prompt)
		if errors.Is(err, remote.ErrInterrupted) || cmd.Context().Err() != nil {
			return "", exit.With(exit.Interrupted, remote.ErrInterrupted)
		}
		return password, exit.Refuse(err)
	}
	switch {
	case f.askBecome && f.becomePasswordFile != "":
		return "", "", exit.Refusef("-K and --become-password-file both give the sudo password\nUse one of them.")
	case (f.askPass || f.askBecome) && prompter == nil:
		return "", "", exit.Refusef("-k and -K need a terminal to ask on\n" +
			"Use --become-password-file, or ansible_password and ansible_become_password in a vault.")
	case f.becomePasswordFile != "":
		if become, err = readBecomePassword(cmd, f.becomePasswordFile); err != nil {
			return "", "", exit.Refusef("--become-password-file: %w", err)
		}
		if become == "" {
			return "", "", exit.Refusef("--become-password-file: %s is empty", f.becomePasswordFile)
		}
	}
	prompt := "sudo password: "
	if f.askPass {
		if login, err = ask("SSH password: "); err != nil {
			return "", "", err
		}
		prompt = "sudo password (Enter for the SSH password): "
	}
	if f.askBecome {
		become, err = ask(prompt)
		become = cmp.Or(become, login)
	}
	return login, become, err
}

func readBecomePassword(cmd *cobra.Command, source string) (string, error) {
	var data []byte
	var err error
	switch path := inventory.ExpandPath(source); {
	case source == "-":
		data, err = io.ReadAll(cmd.InOrStdin())
	case inventory.IsProgram(path):
		return runPasswordScript(cmd, path)
	default:
		data, err = os.ReadFile(path)
	}
	text, notText := textfile.Decode(data)
	return strings.TrimRight(text, "\r\n"), cmp.Or(err, notText)
}

// target follows Ansible's precedence: variables, then flags, then ansible.cfg. What is still open is left to ssh_config.
func (a *sshAccess) target(name string, access spec.Access) remote.Target {
	target := remote.Target{
		Name:           name,
		Local:          access.Local,
		Address:        access.Address,
		Port:           access.Port,
		User:           cmp.Or(access.User, a.defaults.User),
		KeyFile:        cmp.Or(access.KeyFile, a.defaults.KeyFile),
		Password:       cmp.Or(access.Password, a.defaults.Password),
		BecomePassword: cmp.Or(access.BecomePassword, a.defaults.BecomePassword),
		SSHArgs:        slices.Concat(access.SSHArgs, a.defaults.SSHArgs),
	}
	const noCheck = "-oStrictHostKeyChecking=no"
	switch checking := access.HostKeyChecking; {
	case checking != nil && !*checking:
		target.SSHArgs = slices.Insert(target.SSHArgs, len(access.SSHArgs), noCheck)
	case checking == nil && a.skipHostKeyCheck:
		target.SSHArgs = append(target.SSHArgs, noCheck)
	}
	if access.Bastion != nil {
		bastion := a.target(access.Bastion.Address, *access.Bastion)
		target.Bastion = &bastion
	}
	return target
}

// clearingPrompter takes the status line away before it asks, so that no later redraw lands on the question.
type clearingPrompter struct {
	remote.Prompter
	console *ui.Console
}

func (p clearingPrompter) Confirm(ctx context.Context, question string) (bool, error) {
	p.console.Status("")
	return p.Prompter.Confirm(ctx, question)
}

func (p clearingPrompter) Secret(ctx context.Context, prompt string) (string, error) {
	p.console.Status("")
	return p.Prompter.Secret(ctx, prompt)
}
