// Package harness runs bin/drover against disposable machines, and judges the result by SSH and the Kubernetes API alone.
package harness

import (
	"context"
	"os/exec"
)

// Machines is all that a scenario may assume about where it runs.
type Machines interface {
	// Hosts lists the machines: servers, agents, etcd nodes, spares.
	Hosts() []Host
	// Inventory is a folder with hosts.yml and group_vars/all/, which the scenario may edit.
	Inventory() string
	// Command prepares a program to run on the operator's machine, from where the hosts can be reached.
	Command(env []string, argv ...string) *exec.Cmd
	// Run runs a shell script as root over SSH. An exit code other than 0 is not an error.
	Run(ctx context.Context, host, script, stdin string) (Result, error)
	// Do acts on a machine's power, disk or network.
	Do(action Action, host string) error
	// Remove destroys the machines.
	Remove() error
}

// Host is one machine.
type Host struct{ Name, Address string }

// Action is something done to a machine from outside.
type Action string

// The actions.
const (
	PowerOff Action = "stop"
	PowerOn  Action = "start"
	Wipe     Action = "wipe"
	Cut      Action = "cut"
	Heal     Action = "heal"
)

// The actions that only the lab has. Fill needs Shape.OwnDisks.
const (
	Fill   Action = "fill"
	Free   Action = "free"
	Freeze Action = "freeze"
	Jam    Action = "jam"
	Thaw   Action = "thaw"
)

// Result is how a program ended.
type Result struct {
	Stdout, Stderr string
	// Code is the exit code, or 128 plus the signal that killed the program.
	Code int
}

// Output is stdout followed by stderr.
func (r Result) Output() string { return r.Stdout + r.Stderr }
