package ansiblecfg

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/drover-rke2/drover/internal/textfile"
)

// enter starts in a folder with this ansible.cfg, and without the caller's own settings.
func enter(t *testing.T, text string, mode os.FileMode) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "ANSIBLE_") {
			t.Setenv(name, "")
		}
	}
	t.Chdir(t.TempDir())
	t.Setenv("HOME", "/home/ops")
	if err := errors.Join(os.WriteFile(fileName, []byte(text), 0o600), os.Chmod(".", mode)); err != nil {
		t.Fatal(err)
	}
}

func TestLoad(t *testing.T) {
	enter(t, "\ufeff# comment\r\n[defaults]\r\ninventory = a.ini,\r\n  ~/b\r\nRemote_User: 'ops' ; comment\r\nprivate_key_file=~/.ssh/id\r\n"+
		"inventory_ignore_extensions = .creds\r\nhost_key_checking=True\r\n[privilege_escalation]\r\nbecome=True\r\nbecome_method=su\r\n", 0o700)
	t.Setenv("ANSIBLE_BECOME_METHOD", "sudo")
	t.Setenv("ANSIBLE_SSH_HOST_KEY_CHECKING", "False")
	want := Config{
		Inventory: []string{"a.ini", "/home/ops/b"}, IgnorePatterns: []string{`\.creds$`},
		RemoteUser: "ops", PrivateKeyFile: "/home/ops/.ssh/id", BecomeMethod: "sudo", SkipHostKeyCheck: true,
	}
	got, err := Load()
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
}

func TestFolderThatAnyoneCanWrite(t *testing.T) {
	enter(t, "[defaults]\nremote_user = planted\n", 0o777)
	if got, err := Load(); err != nil || got.RemoteUser == "planted" || got.Skipped != fileName {
		t.Errorf("got %+v, %v", got, err)
	}
	t.Setenv("ANSIBLE_CONFIG", fileName)
	if got, err := Load(); err != nil || got.RemoteUser != "planted" {
		t.Errorf("when named: got %+v, %v", got, err)
	}
}

func TestRefusals(t *testing.T) {
	for text, want := range map[string]string{
		"inventory = a\n":                    "ansible.cfg:1: expected a [section]",
		"[defaults]\nhash_behaviour=merge\n": "ansible.cfg:2: hash_behaviour 'merge' is not supported",
	} {
		enter(t, text, 0o700)
		if _, err := Load(); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestUTF16WithoutAMarkIsRefusedByName(t *testing.T) {
	enter(t, "[\x00a\x00]\x00", 0o700)
	if _, err := Load(); !errors.Is(err, textfile.ErrNotText) {
		t.Errorf("got %v", err)
	}
}
