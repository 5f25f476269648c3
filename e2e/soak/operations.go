// Package soak runs drover's operations under faults, runs them again, and requires the state of an undisturbed run.
package soak

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/drover-rke2/drover/e2e/harness"
)

// operation is one command of drover's, with the state that it starts from.
type operation struct {
	name string
	// arrange brings the site to that state, without faults, and returns the command.
	arrange func(s *site) command
}

// command is one use of an operation.
type command struct {
	args []string
	// varies returns the texts that must differ from one use to the next, each with the name that stands for it in
	// a state. It is asked after the run, and may be nil.
	varies func(s *site) map[string]string
	// check judges what a comparison of states cannot, and may be nil. An error is tried again for a while.
	check func(s *site) error
	// dropsWrites excuses the loss of acknowledged writes.
	dropsWrites bool
	// once says that a run which succeeds is not repeated, since the next would do all the work anew.
	once bool
	// downloads says that hosts fetch a release.
	downloads bool
}

// operations are in an order in which each leaves what the next one starts from.
var operations = []operation{
	{"install", install},
	{"reconfigure", reconfigure},
	{"remove-agent", remove("agent1")},
	{"add-agent", add("agent1")},
	{"remove-server", remove("server1")},
	{"add-server", add("server1")},
	{"reboot", reboot},
	{"certs", rotateCertificates},
	{"rotate-ca", rotateCAs},
	{"token", rotateToken},
	{"restore", restore},
	{"drill", drill},
	{"recover", recoverFromSurvivor},
	{"upgrade", upgrade},
	{"restore-blank", restoreOnBlankHosts},
}

// needPeers names the operations that a lone server cannot do.
var needPeers = []string{"remove-server", "add-server", "recover"}

func install(s *site) command {
	s.blank()
	s.release = harness.Older
	return command{args: []string{"converge"}, downloads: true}
}

// reconfigure restarts every node, for a value that none has had before.
func reconfigure(s *site) command {
	s.whole()
	s.maxPods++
	s.SetGroupVars("all", harness.Vars{"kubelet_max_pods": s.maxPods})
	return command{args: []string{"converge"}}
}

func reboot(s *site) command {
	s.whole()
	const bootID = "cat /proc/sys/kernel/random/boot_id"
	before := map[string]string{}
	for _, host := range s.Hosts() {
		before[host] = s.Sh(host, bootID)
	}
	return command{args: []string{"reboot"}, once: true, check: func(s *site) error {
		for host, old := range before {
			if now, err := s.ask(host, bootID); err != nil || now == old {
				return errors.Join(fmt.Errorf("%s has not rebooted", host), err)
			}
		}
		return nil
	}}
}

func removal(host string) []string {
	return []string{"node", "remove", host, "--confirm", "remove:" + host}
}

func remove(host string) func(*site) command {
	return func(s *site) command {
		s.whole()
		s.absent = host
		return command{args: removal(host)}
	}
}

func add(host string) func(*site) command {
	return func(s *site) command {
		if s.absent != host || s.release != harness.Older {
			s.whole()
			s.DroverExits(0, removal(host)...)
		}
		s.absent = ""
		return command{args: []string{"node", "add", host}, downloads: true}
	}
}

func upgrade(s *site) command {
	s.whole()
	s.release = harness.Stable
	s.SetGroupVars("all", harness.Vars{"rke2_version": harness.Stable})
	return command{args: []string{"upgrade"}, downloads: true}
}

// varying names the values that the site itself changes between uses.
func (s *site) varying() map[string]string {
	return map[string]string{
		"max-pods=" + strconv.Itoa(s.maxPods): "max-pods=LATEST", "maxPods: " + strconv.Itoa(s.maxPods): "maxPods: LATEST",
	}
}
