package main

import (
	"strings"
	"testing"

	"github.com/drover-rke2/drover/internal/spec"
)

func TestKubeconfigTellsAUserFromTheLogin(t *testing.T) {
	for _, c := range []struct {
		flags, ansibleUser string
		issues             bool
	}{
		{"", "", false}, {"-u ana", "ops", false}, {"--user ana", "", false}, {"--user ops", "ops", false},
		{"--user ana", "ops", true}, {"--user=", "", true}, {"--user ana -u ops", "", true},
		{"--user ops --ttl 8h", "ops", true}, {"--user ana --group dev", "", true},
	} {
		flags, f, server := newKubeconfigCommand().Flags(), &kubeconfigFlags{}, &spec.Node{}
		if err := flags.Parse(strings.Fields(c.flags)); err != nil {
			t.Fatal(err)
		}
		f.user.Name, server.Access.User = flags.Lookup("user").Value.String(), c.ansibleUser
		if f.issues(flags.Changed, []*spec.Node{server}) != c.issues {
			t.Errorf("%+v does not hold", c)
		}
	}
}
