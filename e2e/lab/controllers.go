package lab

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// kubeletControllers are the cgroup controllers without which a real kubelet does not start.
var kubeletControllers = []string{"cpu", "cpuset", "memory", "pids"}

// Cgroups says where a lab's processes are kept.
type Cgroups struct {
	// Unified holds every process of the lab: a child for each node, and one for the release server.
	Unified string `json:"cgroup"`
	// Caller is the cgroup2 group from which the lab was booted.
	Caller string `json:"caller_cgroup"`
	// Delegated says that the nodes get the cgroup2 controllers of Unified.
	Delegated bool `json:"delegated,omitempty"`
	// V1 is the lab's group in each cgroup v1 hierarchy, where the nodes get their controllers from those.
	V1 []string `json:"cgroups_v1,omitempty"`
}

// planCgroups places a lab of that name. root is the machine's /sys/fs/cgroup, unified its cgroup2 mount, and
// membership the caller's /proc/self/cgroup.
func planCgroups(root, unified, membership, name string, withControllers bool) (Cgroups, error) {
	var plan Cgroups
	var v1Controllers []string
	for line := range strings.Lines(membership) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) < 3 {
			continue
		}
		if fields[1] == "" {
			plan.Caller = filepath.Join(unified, fields[2])
		} else if own := filepath.Join(root, strings.TrimPrefix(fields[1], "name="), fields[2]); exists(own) {
			plan.V1 = append(plan.V1, filepath.Join(own, name))
			v1Controllers = append(v1Controllers, strings.Split(fields[1], ",")...)
		}
	}
	if plan.Caller == "" {
		return Cgroups{}, errors.New("this process is in no cgroup2 group")
	}
	plan.Unified = filepath.Join(plan.Caller, name)
	if !withControllers {
		plan.V1 = nil
		return plan, nil
	}
	missingV1 := missing(v1Controllers, slices.Concat(kubeletControllers, []string{"cpuacct", "devices", "freezer", "name=systemd"}))
	if len(missingV1) == 0 {
		return plan, nil
	}
	// cgroup2 gives no controller to the children of a group that has processes, so the caller's own will seldom do.
	var missingV2 []string
	for parent := plan.Caller; strings.HasPrefix(parent, unified); parent = filepath.Dir(parent) {
		offered, _ := os.ReadFile(filepath.Join(parent, "cgroup.subtree_control")) // a group that cannot be read offers none
		if missingV2 = missing(strings.Fields(string(offered)), kubeletControllers); len(missingV2) == 0 {
			return Cgroups{Unified: filepath.Join(parent, name), Caller: plan.Caller, Delegated: true}, nil
		}
	}
	return Cgroups{}, fmt.Errorf("real RKE2 needs cgroup controllers: %s/cgroup.subtree_control lacks %s, and cgroup v1 lacks %s.\n"+
		"With cgroup v2, put `systemd-run --scope -p Delegate=yes` before the command",
		unified, strings.Join(missingV2, ", "), strings.Join(missingV1, ", "))
}

func missing(have, want []string) []string {
	return slices.DeleteFunc(slices.Clone(want), func(name string) bool { return slices.Contains(have, name) })
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// create makes the lab's groups, ready for children with controllers.
func (c Cgroups) create() error {
	for _, group := range c.V1 {
		if err := makeV1Group(group); err != nil {
			return err
		}
	}
	if err := os.Mkdir(c.Unified, 0o755); err != nil || !c.Delegated {
		return err
	}
	offered, err := os.ReadFile(filepath.Join(c.Unified, "cgroup.controllers"))
	if err != nil {
		return err
	}
	enable := "+" + strings.Join(strings.Fields(string(offered)), " +")
	return os.WriteFile(filepath.Join(c.Unified, "cgroup.subtree_control"), []byte(enable), 0)
}

// joinV1 moves this process into a node's group of every v1 hierarchy.
func (c Cgroups) joinV1(node string) error {
	for _, parent := range c.V1 {
		group := filepath.Join(parent, node)
		if err := errors.Join(makeV1Group(group), enter(group)); err != nil {
			return err
		}
	}
	return nil
}

func makeV1Group(group string) error {
	if err := os.Mkdir(group, 0o755); err != nil {
		return err
	}
	// A new cpuset has no processor and no memory.
	for _, setting := range []string{"cpuset.cpus", "cpuset.mems"} {
		if inherited, err := os.ReadFile(filepath.Join(filepath.Dir(group), setting)); err == nil {
			if err := os.WriteFile(filepath.Join(group, setting), inherited, 0); err != nil {
				return err
			}
		}
	}
	return nil
}

func enter(group string) error {
	return os.WriteFile(filepath.Join(group, "cgroup.procs"), []byte(strconv.Itoa(os.Getpid())), 0)
}
