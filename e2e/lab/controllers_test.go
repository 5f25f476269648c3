package lab

import (
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

func TestWhereALabGetsItsControllers(t *testing.T) {
	const (
		all    = "cpuset cpu io memory pids"
		hybrid = "6:name=systemd:/\n5:pids:/\n4:freezer:/\n3:devices:/\n2:memory:/job\n1:cpu,cpuacct:/\n7:cpuset:/\n0::/\n"
	)
	for name, c := range map[string]struct {
		membership string
		// files are below /sys/fs/cgroup.
		files       map[string]string
		controllers bool
		want        Cgroups
		refusal     string
	}{
		"the stand-in needs none": {membership: "0::/a/b\n", want: Cgroups{Unified: "a/b/lab", Caller: "a/b"}},
		"v2, from the nearest group that has them": {
			membership: "0::/a/b/c\n", controllers: true,
			files: map[string]string{"cgroup.subtree_control": all, "a/cgroup.subtree_control": all, "a/b/cgroup.subtree_control": "memory pids"},
			want:  Cgroups{Unified: "a/lab", Caller: "a/b/c", Delegated: true},
		},
		"v2, without cpuset": {
			membership: "0::/a\n", controllers: true, files: map[string]string{"cgroup.subtree_control": "cpu memory pids"},
			refusal: "cgroup.subtree_control lacks cpuset, and cgroup v1 lacks cpu,",
		},
		"v1, below the caller's own groups": {
			membership: hybrid, controllers: true,
			files: map[string]string{
				"systemd/x": "", "pids/x": "", "freezer/x": "", "devices/x": "", "memory/job/x": "", "cpu,cpuacct/x": "", "cpuset/x": "",
			},
			want: Cgroups{Unified: "lab", Caller: ".", V1: []string{
				"systemd/lab", "pids/lab", "freezer/lab", "devices/lab", "memory/job/lab", "cpu,cpuacct/lab", "cpuset/lab",
			}},
		},
		"v1, with a hierarchy that is not mounted": {
			membership: hybrid, controllers: true,
			files:   map[string]string{"systemd/x": "", "pids/x": "", "freezer/x": "", "devices/x": "", "cpu,cpuacct/x": "", "cpuset/x": ""},
			refusal: "cgroup v1 lacks memory.",
		},
	} {
		t.Run(name, func(t *testing.T) {
			root := t.TempDir()
			for file, content := range c.files {
				if err := writeFile(filepath.Join(root, file), []byte(content), 0o644); err != nil {
					t.Fatal(err)
				}
			}
			got, err := planCgroups(root, root, c.membership, "lab", c.controllers)
			if c.refusal != "" {
				if err == nil || !strings.Contains(err.Error(), c.refusal) {
					t.Errorf("got %+v, %v", got, err)
				}
				return
			}
			c.want.Unified, c.want.Caller = filepath.Join(root, c.want.Unified), filepath.Join(root, c.want.Caller)
			for i := range c.want.V1 {
				c.want.V1[i] = filepath.Join(root, c.want.V1[i])
			}
			if err != nil || !reflect.DeepEqual(got, c.want) {
				t.Errorf("got %+v, %v, want %+v", got, err, c.want)
			}
		})
	}
}
