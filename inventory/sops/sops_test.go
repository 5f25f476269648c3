package sops

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// The samples were written by sops 3.13.1, for this key. The lab's TestSOPS runs the program itself.
const recipient = "age18s53e59d57jfl944k634lw3m8ge6eh3xq9phutvs03ct3z840vcs0x754j"

func TestParse(t *testing.T) {
	for extension, want := range map[string]Format{"yml": YAML, "json": JSON, "key": Binary, "env": Dotenv, "ini": INI} {
		name := "testdata/sample." + extension
		content, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		for _, text := range []string{string(content), "\ufeff" + strings.ReplaceAll(string(content), "\n", "\r\n")} {
			f := Parse(name, []byte(text))
			if f == nil || f.Format != want || !slices.Equal(f.Recipients, []string{recipient}) || f.text != string(content) {
				t.Errorf("%s: got %+v, want %s", name, f, want)
			}
		}
	}
	for _, text := range []string{
		"sops: {version: 3}", "a: ENC[AES256_GCM,data:YQ==]\nsops: true", "a: |\n  sops:\n    mac: ENC[AES256_GCM,",
	} {
		if f := Parse("a.yml", []byte(text)); f != nil {
			t.Errorf("%q counts as encrypted", text)
		}
	}
	groups := Parse("a.yml", []byte("sops:\n  mac: ENC[AES256_GCM,]\n  key_groups: [{pgp: [{fp: F00D}], kms: [{arn: 'arn:aws:kms:1'}]}]"))
	if !slices.Equal(groups.Recipients, []string{"arn:aws:kms:1", "F00D"}) {
		t.Errorf("got %q", groups.Recipients)
	}
}

func TestDecryptNamesTheFault(t *testing.T) {
	for script, want := range map[string]string{
		"echo token expired >&2; exit 128":             "for age1one, and no key at hand opens it\nGive sops",
		"echo Input string LEAK is wrong >&2; exit 25": "changed since without it",
		"echo error loading config >&2; exit 1":        "error loading config",
	} {
		program := &Program{Path: filepath.Join(t.TempDir(), "sops")}
		if err := os.WriteFile(program.Path, []byte("#!/bin/sh\n"+script), 0o700); err != nil {
			t.Fatal(err)
		}
		_, err := program.Decrypt(&File{Format: YAML, Recipients: []string{"age1one"}})
		_, locked := errors.AsType[*LockedError](err)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "LEAK") ||
			locked != strings.HasSuffix(script, "128") {
			t.Errorf("%s: got %v, want %q", script, err, want)
		}
	}
}
