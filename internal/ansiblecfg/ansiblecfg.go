// Package ansiblecfg reads the settings that drover shares with Ansible from ansible.cfg and the ANSIBLE_* variables.
package ansiblecfg

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/textfile"
	"github.com/drover-rke2/drover/inventory"
)

const fileName = "ansible.cfg"

// Config holds the settings. An environment variable wins over the file, whose paths start at its own folder.
type Config struct {
	// Skipped is an ansible.cfg that was passed over because anyone can write to its folder.
	Skipped string

	Inventory      []string
	IgnorePatterns []string

	VaultPasswordFile string
	// VaultPasswordAbsent says that ansible.cfg names a file which this machine lacks, as a fresh clone does.
	VaultPasswordAbsent bool
	VaultIdentities     []string
	AskVaultPassword    bool
	EncryptVaultID      string
	// SOPSProgram and SOPSEnv say how community.sops would run sops.
	SOPSProgram string
	SOPSEnv     []string

	RemoteUser, PrivateKeyFile string
	// SSHArgs holds ssh_args, ssh_common_args and ssh_extra_args as one text, and the options that remote_port
	// and timeout stand for.
	SSHArgs          string
	SkipHostKeyCheck bool

	AskBecomePassword                            bool
	BecomeMethod, BecomeUser, BecomePasswordFile string
}

// Load reads the first of $ANSIBLE_CONFIG, ./ansible.cfg, ~/.ansible.cfg and /etc/ansible/ansible.cfg that exists.
func Load() (Config, error) {
	path, skipped := find()
	s, err := read(path)
	if err != nil {
		return Config{}, err
	}
	vaultPassword := s.get("ANSIBLE_VAULT_PASSWORD_FILE", "defaults.vault_password_file")
	config := Config{
		Skipped:           skipped,
		Inventory:         pathsOf(s.get("ANSIBLE_INVENTORY", "defaults.inventory")),
		IgnorePatterns:    list(s.get("ANSIBLE_INVENTORY_IGNORE_REGEX", "inventory.ignore_patterns", "defaults.inventory_ignore_patterns").text),
		VaultPasswordFile: pathOf(vaultPassword),
		VaultIdentities:   list(s.get("ANSIBLE_VAULT_IDENTITY_LIST", "defaults.vault_identity_list").text),
		AskVaultPassword:  s.get("ANSIBLE_ASK_VAULT_PASS", "defaults.ask_vault_pass").isTrue(),
		EncryptVaultID:    s.get("ANSIBLE_VAULT_ENCRYPT_IDENTITY", "defaults.vault_encrypt_identity").text,
		SOPSProgram:       s.sopsProgram(),
		SOPSEnv:           s.sopsEnv(),
		RemoteUser:        s.get("ANSIBLE_REMOTE_USER", "defaults.remote_user").text,
		PrivateKeyFile:    pathOf(s.get("ANSIBLE_PRIVATE_KEY_FILE", "defaults.private_key_file")),
		SSHArgs:           s.sshArgs(),
		SkipHostKeyCheck: s.get("ANSIBLE_SSH_HOST_KEY_CHECKING ANSIBLE_HOST_KEY_CHECKING", "ssh_connection.host_key_checking",
			"defaults.host_key_checking").isFalse(),
		AskBecomePassword:  s.get("ANSIBLE_BECOME_ASK_PASS", "privilege_escalation.become_ask_pass").isTrue(),
		BecomeMethod:       s.get("ANSIBLE_BECOME_METHOD", "privilege_escalation.become_method").text,
		BecomeUser:         s.get("ANSIBLE_BECOME_USER", "privilege_escalation.become_user").text,
		BecomePasswordFile: pathOf(s.get("ANSIBLE_BECOME_PASSWORD_FILE", "defaults.become_password_file")),
	}
	if vaultPassword.origin.Line > 0 && config.VaultPasswordFile != "" {
		_, err := os.Lstat(config.VaultPasswordFile)
		config.VaultPasswordAbsent = errors.Is(err, os.ErrNotExist)
	}
	for _, ending := range list(s.get("ANSIBLE_INVENTORY_IGNORE", "inventory.ignore_extensions",
		"defaults.inventory_ignore_extensions").text) {
		config.IgnorePatterns = append(config.IgnorePatterns, regexp.QuoteMeta(ending)+"$")
	}
	// Going on would give other values than Ansible does.
	if merge := s.get("ANSIBLE_HASH_BEHAVIOUR", "defaults.hash_behaviour"); merge.text == "merge" {
		return Config{}, fmt.Errorf("%s: hash_behaviour 'merge' is not supported: a map replaces another whole\n"+
			"Merge maps with the combine filter, and set ANSIBLE_HASH_BEHAVIOUR=replace.", merge.origin)
	}
	return config, nil
}

func (s settings) sshArgs() string {
	args := []string{
		s.get("ANSIBLE_SSH_ARGS", "ssh_connection.ssh_args").text,
		s.get("ANSIBLE_SSH_COMMON_ARGS", "ssh_connection.ssh_common_args").text,
		s.get("ANSIBLE_SSH_EXTRA_ARGS", "ssh_connection.ssh_extra_args").text,
	}
	if port := s.get("ANSIBLE_REMOTE_PORT", "defaults.remote_port"); port.text != "" {
		args = append(args, "-o Port="+port.text)
	}
	if timeout := s.get("ANSIBLE_SSH_TIMEOUT ANSIBLE_TIMEOUT", "ssh_connection.timeout", "defaults.timeout"); timeout.text != "" {
		args = append(args, "-o ConnectTimeout="+timeout.text)
	}
	return strings.TrimSpace(strings.Join(args, " "))
}

func find() (path, skipped string) {
	var candidates []string
	if named := inventory.ExpandPath(os.Getenv("ANSIBLE_CONFIG")); named != "" {
		candidates = []string{named, filepath.Join(named, fileName)}
	}
	for _, candidate := range append(candidates, fileName, inventory.ExpandPath("~/."+fileName), "/etc/ansible/"+fileName) {
		if info, err := os.Stat(candidate); err != nil || info.IsDir() {
			continue
		}
		// Another user could plant a file there, and it can name scripts to run.
		if folder, err := os.Stat("."); candidate == fileName && !slices.Contains(candidates, fileName) &&
			err == nil && folder.Mode()&0o002 != 0 {
			skipped = candidate
			continue
		}
		return candidate, skipped
	}
	return "", skipped
}

type setting struct {
	text   string
	origin inventory.Origin
}

func (s setting) isTrue() bool {
	return slices.Contains([]string{"true", "yes", "on", "1", "y", "t"}, strings.ToLower(s.text))
}

func (s setting) isFalse() bool {
	return slices.Contains([]string{"false", "no", "off", "0", "n", "f"}, strings.ToLower(s.text))
}

// settings maps "section.key" to its value.
type settings map[string]setting

// read follows Python's configparser as Ansible sets it up: an indented line continues a value, and " ;" starts a comment.
func read(path string) (settings, error) {
	s := settings{}
	if path == "" {
		return s, nil
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if _, err := textfile.Decode(data); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	section, key, keyIndent := "", "", 0
	for i, whole := range strings.Split(inventory.Text(data), "\n") {
		at := inventory.Origin{File: path, Line: i + 1}
		whole, _, _ = strings.Cut(strings.ReplaceAll(whole, "\t;", " ;"), " ;")
		line, indent := strings.TrimSpace(whole), len(whole)-len(strings.TrimLeft(whole, " \t"))
		switch separator := strings.IndexAny(line, "=:"); {
		case line == "" || line[0] == '#' || line[0] == ';':
		case key != "" && indent > keyIndent:
			s[key] = setting{strings.TrimSpace(s[key].text + "\n" + line), s[key].origin}
		case line[0] == '[' && strings.Contains(line, "]"):
			section, key = line[1:strings.Index(line, "]")], ""
		case separator < 0 || section == "":
			return nil, &inventory.Error{Origin: at, Err: errors.New("expected a [section], or key = value under one")}
		default:
			key, keyIndent = section+"."+strings.ToLower(strings.TrimSpace(line[:separator])), indent
			s[key] = setting{strings.TrimSpace(line[separator+1:]), at}
		}
	}
	return s, nil
}

// get returns the first that is set of the environment variables, which spaces separate, and then of the keys.
func (s settings) get(variables string, keys ...string) setting {
	for variable := range strings.FieldsSeq(variables) {
		if text := os.Getenv(variable); text != "" {
			return setting{text, inventory.Origin{File: variable}}
		}
	}
	for _, key := range keys {
		if found, ok := s[key]; ok {
			return setting{unquote(found.text), found.origin}
		}
	}
	return setting{}
}

func pathOf(value setting) string {
	path := inventory.ExpandPath(value.text)
	if path == "" || filepath.IsAbs(path) || value.origin.Line == 0 {
		return path
	}
	return filepath.Join(filepath.Dir(value.origin.File), path)
}

func pathsOf(value setting) (paths []string) {
	for _, item := range list(value.text) {
		paths = append(paths, pathOf(setting{item, value.origin}))
	}
	return paths
}

func list(text string) (items []string) {
	for item := range strings.SplitSeq(text, ",") {
		if item = unquote(strings.TrimSpace(item)); item != "" {
			items = append(items, item)
		}
	}
	return items
}

func unquote(text string) string {
	if last := len(text) - 1; last > 0 && (text[0] == '"' || text[0] == '\'') && strings.IndexByte(text[1:], text[0]) == last-1 {
		return text[1:last]
	}
	return text
}
