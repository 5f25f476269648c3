package main

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func TestBecomePasswordSources(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := errors.Join(os.WriteFile("file", []byte("\ufeff s3cret\r\n"), 0o600), os.WriteFile("script", []byte("#!/bin/sh\necho ' s3cret'\n"), 0o700)); err != nil {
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
