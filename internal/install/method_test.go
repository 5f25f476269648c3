package install

import (
	"fmt"
	"strings"
	"testing"

	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/shell/shelltest"
	"github.com/drover-rke2/drover/internal/spec"
)

var (
	older   = rke2.Version{Major: 1, Minor: 33, Patch: 4, Revision: 1}
	current = rke2.Version{Major: 1, Minor: 34, Patch: 3, Revision: 3}
)

// hostOf reads the package manager, then ID, VERSION_ID and ID_LIKE as the distribution's /etc/os-release has them.
func hostOf(line string) *observe.Host {
	f := strings.Fields(line)
	return &observe.Host{
		Facts:   spec.Facts{OSID: f[1], OSVersion: f[2], OSLike: strings.Join(f[3:], " "), Machine: "aarch64"},
		Install: observe.Install{Prefix: rke2.TarPrefix, Manager: strings.Trim(f[0], "-"), HasCurl: true},
	}
}

func TestNewHostsFollowRKE2sInstaller(t *testing.T) {
	for line, want := range map[string]string{
		"- debian 12":                             "tar",
		"yum ubuntu 24.04 debian":                 "tar",
		"yum rhel 10.0 centos fedora":             "rpm centos/10",
		"yum rocky 9.4 rhel centos fedora":        "rpm centos/9",
		"yum ol 8.9 fedora":                       "rpm centos/8",
		"yum amzn 2023 fedora":                    "rpm centos/8",
		"zypper sles 15.4 suse":                   "tar slemicro",
		"zypper sles 16.0 suse":                   "rpm slemicro",
		"zypper opensuse-leap 16.0 suse opensuse": "tar microos",
	} {
		host := hostOf(line)
		if got := fmt.Sprint(Method(spec.Release{ArtifactURL: rke2.OfficialArtifactURL}, host), " ",
			repositoryOS(host.Facts)); strings.TrimSpace(got) != want {
			t.Errorf("%s: got %s, want %s", line, got, want)
		}
		if got := Method(spec.Release{ArtifactURL: "https://mirror.example"}, host); got != spec.InstallTar {
			t.Errorf("%s: got %s from a mirror of tarballs", line, got)
		}
	}
}

func TestTarAndRPMAreNeverMixed(t *testing.T) {
	byRPM := observe.Install{Version: older, Prefix: rke2.RPMPrefix, Packages: []string{rke2.ServerUnit}, Manager: "yum"}
	byTar := observe.Install{Version: older, Prefix: rke2.TarPrefix, Manager: "yum"}
	both, transactional, otherRole := byTar, byRPM, byRPM
	both.Packages, transactional.Transactional, otherRole.Packages = byRPM.Packages, true, []string{rke2.AgentUnit}
	official := spec.Release{ArtifactURL: rke2.OfficialArtifactURL}
	for _, c := range []struct {
		have    observe.Install
		release spec.Release
		want    string
	}{
		{byRPM, spec.Release{ArtifactURL: "https://mirror.example"}, "rpm <nil>"},
		{byTar, official, "tar <nil>"},
		{byRPM, spec.Release{Method: spec.InstallTar}, "installed by rpm, and rke2_install_method is tar"},
		{byTar, spec.Release{Method: spec.InstallRPM}, "installed by tar, and rke2_install_method is rpm"},
		{byRPM, spec.Release{PushFromOperator: true}, "pushes only tarballs"},
		{both, official, "must not be mixed"},
		{transactional, official, "only after a reboot"},
		{otherRole, official, "its role needs rke2-server"},
	} {
		host, node := hostOf("yum rhel 9.4 fedora"), &spec.Node{Role: rke2.Role{Etcd: true}}
		host.Install = c.have
		need, err := NeedOf(&spec.Cluster{Release: c.release, Nodes: []*spec.Node{node}}, node, host, current)
		if got := fmt.Sprint(need.Method, " ", err); !strings.Contains(got, c.want) {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}

func TestRPMsAreStagedWithoutBeingInstalled(t *testing.T) {
	candidate := rke2.Version{Major: 1, Minor: 36, Patch: 3, Candidate: 2, Revision: 1}
	for _, c := range []struct {
		host    string
		version rke2.Version
		want    []string
	}{
		{"yum rhel 9.4 fedora", current, []string{
			"/etc/yum.repos.d/rancher-rke2.repo", "baseurl=https://rpm.rancher.io/rke2/latest/1.34/centos/9/aarch64\nenabled=0",
			"yum -q -y --enablerepo=rancher-rke2-common,rancher-rke2-release --setopt=rancher-rke2-release.metadata_expire=0 " +
				"install --downloadonly rke2-common-1.34.3~rke2r3 rke2-agent-1.34.3~rke2r3",
		}},
		{"zypper sles 16.0 suse", candidate, []string{
			"/etc/zypp/repos.d/rancher-rke2.repo", "baseurl=https://rpm-testing.rancher.io/rke2/testing/common/slemicro/noarch",
			"install --oldpackage --download-only rke2-common-1.36.3~rc2~rke2r1 rke2-agent-1.36.3~rc2~rke2r1",
		}},
	} {
		rpms := RPMs{Version: c.version, Node: &spec.Node{Proxy: spec.Proxy{HTTPS: "http://proxy.example"}}, Host: hostOf(c.host)}
		h := shelltest.New(t)
		h.Fake(rpms.Host.Install.Manager, `echo "$https_proxy" >"$ROOT/proxy"`)
		h.Must(rpms.StageScript())
		got := h.Files("/etc") + h.Read(h.Files("/etc")) + h.Calls() + h.Read("/proxy")
		for _, want := range append(c.want, "gpgcheck=1", "http://proxy.example") {
			if !strings.Contains(got, want) {
				t.Errorf("%q is missing from:\n%s", want, got)
			}
		}
		h.Must(rpms.InstallScript())
		if calls := h.Calls(); strings.Contains(calls, "download") || !strings.Contains(calls, " rke2-agent-1.") {
			t.Errorf("the install called:\n%s", calls)
		}
	}
}
