package config

import (
	"net"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/drover-rke2/drover/e2e/internal/catalog"
	"github.com/drover-rke2/drover/e2e/standin/disk"
)

func load(t *testing.T, flags Flags, files map[string]string, args ...string) (Values, error) {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		if err := disk.Write(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("RKE2_CONFIG_FILE", filepath.Join(dir, "c.yaml"))
	return flags.Load(args)
}

func TestFilesMerge(t *testing.T) {
	t.Setenv("RKE2_TOKEN", "from the environment")
	t.Setenv("RKE2_NODE_NAME", "from the environment")
	got, err := load(t, Server(catalog.Stable()), map[string]string{
		"c.yaml": "tls-san: [a]\nnode-label: [a]\nnode-taint: [a]\ndisable: [a]\ntoken: t\nserver: s\n" +
			"write-kubeconfig-mode: 0644\nselinux: yes\n",
		"c.yaml.d/1.yml":     "tls-san+: b\nnode-label+: [b]\nnode-taint: []\ntypo: 1\nhelm-controller-arg: [too-new]\n",
		"c.yaml.d/2.yaml":    "node-label: c\n",
		"c.yaml.d/3.yaml.no": "token: unread\n",
	}, "--server=", "--disable", "b")
	if err != nil {
		t.Fatal(err)
	}
	for key, want := range map[string]string{
		"tls-san": "a b", "node-label": "c", "node-taint": "", "disable": "a b", "token": "t", "node-name": "from the environment",
		"write-kubeconfig-mode": "420", "selinux": "true", "helm-controller-arg": "", "cni": "canal", "etcd-s3-timeout": "5m",
	} {
		if got := strings.Join(got.List(key), " "); got != want {
			t.Errorf("%s is %q, want %q", key, got, want)
		}
	}
	if got.String("server") != "" || !got.IsSet("server") {
		t.Errorf("--server= left %q", got.String("server"))
	}
	if args := strings.Join(got.Redacted(), " "); !strings.Contains(args, "--token "+Stars) || !strings.Contains(args, "--typo 1") {
		t.Errorf("the annotation would be %s", args)
	}
}

func TestRefusals(t *testing.T) {
	for _, c := range []struct{ file, arg, want string }{
		{"etcd-s3: [", "--debug", "yaml:"},
		{"etcd-s3:", "--debug", "invalid boolean value"},
		{"etcd-s3-timeout: 5", "--debug", "parse error"},
		{"", "--typo", "flag provided but not defined"},
		{"etcd-s3: true", "--s3=false", "Cannot use two forms of the same flag"},
	} {
		if _, err := load(t, Snapshot, map[string]string{"c.yaml": c.file}, c.arg); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestCriticalValues(t *testing.T) {
	critical := func(args ...string) Critical {
		settings, err := Server(catalog.Stable()).Parse(args)
		if err != nil {
			t.Fatal(err)
		}
		cluster, err := settings.Cluster(net.IPv4(192, 0, 2, 1))
		if err != nil {
			t.Fatal(err)
		}
		return cluster.Critical
	}
	for arg, same := range map[string]bool{
		"--cluster-dns=10.43.0.10": true, "--cni=cilium": true, "--disable-kube-proxy": true,
		"--cluster-cidr=10.0.0.0/16": false, "--embedded-registry": false, "--secrets-encryption-provider=secretbox": false,
	} {
		if err := critical().Compare(critical(arg)); (err == nil) != same {
			t.Errorf("%s: got %v", arg, err)
		}
	}
}

func TestComponentArgs(t *testing.T) {
	got := ComponentArgs(map[string]string{"a": "1", "b": "1", "c": "1"}, []string{"a=2", "--a=3", "b+=2", "c-=0", "d", "e=x=y"})
	if want := strings.Fields("--a=2 --a=3 --b=1 --b=2 --c=0 --c=1 --d=true --e=x=y"); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
