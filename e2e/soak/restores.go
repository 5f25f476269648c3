package soak

import (
	"crypto/rand"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
)

// lastRestore is the line of a record that stays from a restore, whichever operations follow.
var lastRestore = regexp.MustCompile(`,~  "restored": \d+`)

// backup is a bundle, with what tells it from any other.
type backup struct{ file, id, note string }

// writeNote replaces a Secret, which only the cluster's own keys can open, and returns its text.
func (s *site) writeNote() string {
	note := rand.Text()
	s.Eventually("the note is written", func() error {
		_, err := s.TryKubectl("{apiVersion: v1, kind: Secret, metadata: {name: note}, stringData: {text: _"+note+"}}", "apply",
			"--validate=false", "-f", "-")
		return err
	})
	return "_" + note
}

// rebuiltWith requires that note from every server, and that all hosts have been through the same restore.
func rebuiltWith(note string) func(*site) error {
	return func(s *site) error {
		for _, host := range servers {
			result, err := s.KubectlOn(host, "", "get", "secret", "note", "-o", "go-template={{base64decode .data.text}}")
			if err != nil || result.Stdout != note {
				return errors.Join(fmt.Errorf("%s has the note %q, not %q", host, result.Output(), note), err)
			}
		}
		restores := map[string]string{}
		for _, host := range s.Hosts() {
			restores[host], _ = s.ask(host, "grep -s restored /var/lib/drover/record.json") // a recovery may do without a reset
			if restores[host] != restores[s.Hosts()[0]] {
				return fmt.Errorf("the hosts have been through different restores: %v", restores)
			}
		}
		return nil
	}
}

func (s *site) save() *backup {
	b := &backup{filepath.Join(s.Home, "backup-"+rand.Text()+".tar.gz"), s.id(), s.writeNote()}
	s.DroverExits(0, "snapshot", "save", "--out", b.file)
	return b
}

func (b *backup) restoration() command {
	return command{
		args: []string{"snapshot", "restore", b.file, "--confirm", "restore:" + b.id}, check: rebuiltWith(b.note), dropsWrites: true, once: true,
	}
}

func restore(s *site) command {
	s.whole()
	b := s.save()
	s.writeNote()
	return b.restoration()
}

// restoreOnBlankHosts has nothing but the bundle and the inventory. The hosts lose their blankness with the run's last task.
func restoreOnBlankHosts(s *site) command {
	if s.backup == nil {
		s.whole()
		s.backup = s.save()
	}
	s.blank()
	c := s.backup.restoration()
	c.args, c.downloads = append(c.args, "--confirm", "restore:blank"), true
	return c
}

func drill(s *site) command {
	s.whole()
	holdsNote := rebuiltWith(s.writeNote())
	return command{args: s.confirmed("drill", "snapshot", "drill"), dropsWrites: true, once: true, check: func(s *site) error {
		if names, err := s.TryKubectl("", "-n", "kube-system", "get", "configmaps", "-o", "name"); err != nil ||
			strings.Contains(names, "drover-drill") {
			return errors.Join(fmt.Errorf("the markers are not gone:\n%s", names), err)
		}
		return holdsNote(s)
	}}
}

// recoverFromSurvivor begins without a quorum, and resets etcd from a server that is not the first.
func recoverFromSurvivor(s *site) command {
	s.whole()
	c := command{args: s.confirmed("recover", "recover", "--survivor", "server2"), check: rebuiltWith(s.writeNote())}
	s.Eventually("the survivor has the note", func() error { return c.check(s) })
	for _, host := range []string{"server1", "server3"} {
		s.Sh(host, "systemctl disable -q rke2-server && rke2-killall.sh") // so that no power cut brings the quorum back
	}
	return c
}
