// Command floor does the least that any tool must do over SSH: it logs in to all hosts at once, and runs one
// command under sudo. The benchmarks hold drover against it.
package main

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
	"golang.org/x/sync/errgroup"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "floor:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) < 4 {
		return errors.New("usage: floor USER KEY KNOWN_HOSTS ADDRESS [ADDRESS ...]")
	}
	key, err := os.ReadFile(args[1])
	if err != nil {
		return err
	}
	signer, err := ssh.ParsePrivateKey(key)
	if err != nil {
		return err
	}
	known, err := knownhosts.New(args[2])
	if err != nil {
		return err
	}
	config := &ssh.ClientConfig{
		User: args[0], Auth: []ssh.AuthMethod{ssh.PublicKeys(signer)},
		HostKeyCallback: known, HostKeyAlgorithms: []string{ssh.KeyAlgoED25519},
	}
	var hosts errgroup.Group
	for _, address := range args[3:] {
		hosts.Go(func() error {
			if err := visit(address, config); err != nil {
				return fmt.Errorf("%s: %w", address, err)
			}
			return nil
		})
	}
	return hosts.Wait()
}

func visit(address string, config *ssh.ClientConfig) error {
	client, err := ssh.Dial("tcp", address+":22", config)
	if err != nil {
		return err
	}
	defer client.Close()
	session, err := client.NewSession()
	if err != nil {
		return err
	}
	return session.Run("sudo -n true")
}
