package main

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/remote/sshconfig"
	"github.com/drover-rke2/drover/internal/spec"
)

func TestBecomePasswordSources(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := errors.Join(os.WriteFile("file", []byte("\ufeff s3cret\r\n"), 0o600),
		os.WriteFile("script", []byte("#!/bin/sh\necho ' s3cret'\n"), 0o700)); err != nil {
		t.Fatal(err)
	}
	for _, source := range []string{"file", "script", "-"} {
		cmd := &cobra.Command{}
		cmd.SetContext(t.Context())
		cmd.SetIn(strings.NewReader(" s3cret\n"))
		if got, err := readBecomePassword(cmd, source); err != nil || got != " s3cret" {
			t.Errorf("%s: got %q, %v", source, got, err)
		}
	}
}

func TestInventoryDecidesHostKeyCheckingBeforeAnsibleCfg(t *testing.T) {
	for i, c := range []struct {
		inventory  *bool
		cfgSkips   bool
		flag, want string
	}{
		{nil, false, "", "ask"}, {nil, true, "", "off"}, {new(true), true, "", "ask"},
		{nil, true, "-oStrictHostKeyChecking=ask", "ask"}, {new(false), false, "-oStrictHostKeyChecking=ask", "off"},
	} {
		access := &sshAccess{skipHostKeyCheck: c.cfgSkips, defaults: remote.Target{SSHArgs: strings.Fields(c.flag + " -F none")}}
		settings, err := sshconfig.NewReader("", "").Resolve("node", access.target("node", spec.Access{HostKeyChecking: c.inventory}).SSHArgs)
		if err != nil || (settings.StrictHostKeyChecking == sshconfig.CheckOff) != (c.want == "off") {
			t.Errorf("case %d: got %+v, %v; want %s", i, settings, err, c.want)
		}
	}
}
