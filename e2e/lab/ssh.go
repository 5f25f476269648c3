package lab

import (
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

func (l *Lab) hostKey(node Node) string { return l.path("nodes", node.Name, "host_key") }

func (l *Lab) writeKeys() error {
	if _, err := writeKeyPair(l.PrivateKey()); err != nil {
		return err
	}
	var known strings.Builder
	for _, node := range l.Nodes {
		key, err := writeKeyPair(l.hostKey(node))
		if err != nil {
			return err
		}
		fmt.Fprintln(&known, knownhosts.Line([]string{node.Address}, key))
	}
	return writeFile(l.KnownHosts(), []byte(known.String()), 0o644)
}

func writeKeyPair(path string) (ssh.PublicKey, error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	block, err := ssh.MarshalPrivateKey(private, "")
	if err != nil {
		return nil, err
	}
	key, err := ssh.NewPublicKey(public)
	if err != nil {
		return nil, err
	}
	return key, errors.Join(
		writeFile(path, pem.EncodeToMemory(block), 0o600),
		writeFile(path+".pub", ssh.MarshalAuthorizedKey(key), 0o644))
}

func readSigner(path string) (ssh.Signer, error) {
	key, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return ssh.ParsePrivateKey(key)
}

// Connect logs in to a node as root.
func (l *Lab) Connect(node Node) (*ssh.Client, error) {
	if !l.Running(node) {
		return nil, fmt.Errorf("%s is powered off", node.Name)
	}
	login, err := readSigner(l.PrivateKey())
	if err != nil {
		return nil, err
	}
	host, err := readSigner(l.hostKey(node))
	if err != nil {
		return nil, err
	}
	address := node.Address + ":22"
	conn, err := l.Dial(address, 2*time.Second)
	if err != nil {
		return nil, err
	}
	giveUp := time.AfterFunc(30*time.Second, func() { conn.Close() })
	defer giveUp.Stop()
	session, channels, requests, err := ssh.NewClientConn(conn, address, &ssh.ClientConfig{
		User:              "root",
		Auth:              []ssh.AuthMethod{ssh.PublicKeys(login)},
		HostKeyCallback:   ssh.FixedHostKey(host.PublicKey()),
		HostKeyAlgorithms: []string{ssh.KeyAlgoED25519},
	})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", node.Name, err)
	}
	return ssh.NewClient(session, channels, requests), nil
}

// SSHCommand is the OpenSSH command line that runs a command as root on a node. A command of one word is
// a line for the node's shell; several words arrive as they are; none opens a login shell.
func (l *Lab) SSHCommand(node Node, command []string, terminal bool) []string {
	argv := []string{
		"ssh", "-F", "none", "-i", l.PrivateKey(), "-o", "IdentitiesOnly=yes", "-o", l.knownHostsOption(),
		"-o", "BatchMode=yes", "-o", "ConnectTimeout=10", "-o", "LogLevel=ERROR", "-o", "KexAlgorithms=curve25519-sha256",
	}
	if terminal {
		argv = append(argv, "-t")
	}
	argv = append(argv, "--", "root@"+node.Address)
	if len(command) > 1 {
		return append(argv, Quote(command...))
	}
	return append(argv, command...)
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// Quote joins words so that a POSIX shell reads them back unchanged.
func Quote(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		if quoted[i] = word; !plainWord.MatchString(word) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}
