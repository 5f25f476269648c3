package install

import (
	"fmt"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/prepare"
	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/shell"
	"github.com/drover-rke2/drover/internal/spec"
)

const (
	commonRepository  = "rancher-rke2-common"
	releaseRepository = "rancher-rke2-release"
)

// repositoryOS is the part of a repository's URL that names the distribution, or nothing for one without RPMs.
func repositoryOS(facts spec.Facts) string {
	family := strings.Fields(facts.OSID + " " + facts.OSLike)
	among := func(ids ...string) bool {
		return slices.ContainsFunc(ids, func(id string) bool { return slices.Contains(family, id) })
	}
	major, _, _ := strings.Cut(facts.OSVersion, ".")
	switch {
	case among("sles", "sle-micro", "sl-micro"):
		return "slemicro"
	case among("suse"):
		return "microos"
	case !among("rhel", "centos", "fedora"):
		return ""
	case slices.Contains([]string{"7", "8", "9", "10"}, major):
		return "centos/" + major
	}
	return "centos/8"
}

// RPMs are the packages of one release for one host.
type RPMs struct {
	Version rke2.Version
	Node    *spec.Node
	Host    *observe.Host
}

// Names lists the packages with their exact version.
func (r RPMs) Names() []string {
	version := strings.NewReplacer("+", "~", "-", "~").Replace(strings.TrimPrefix(r.Version.String(), "v"))
	return []string{"rke2-common-" + version, r.Node.Role.Unit() + "-" + version}
}

// Repositories is the file that RKE2's uninstall script knows. Both are disabled, since an unattended update would
// restart RKE2, and may be out of reach, so that a site's own mirror of the packages can serve instead.
func (r RPMs) Repositories() rke2.File {
	site, channel := "https://rpm.rancher.io", "latest"
	if r.Version.Candidate > 0 {
		site, channel = "https://rpm-testing.rancher.io", "testing"
	}
	text, system := rke2.Header, repositoryOS(r.Host.Facts)
	for _, repository := range [][2]string{
		{commonRepository, "common/" + system + "/noarch"},
		{releaseRepository, fmt.Sprintf("%d.%d/%s/%s", r.Version.Major, r.Version.Minor, system, r.Host.Facts.Machine)},
	} {
		text += fmt.Sprintf("[%[1]s]\nname=%[1]s\nbaseurl=%[2]s/rke2/%[3]s/%[4]s\nenabled=0\nskip_if_unavailable=1\ngpgcheck=1\n"+
			"repo_gpgcheck=1\ngpgkey=%[2]s/public.key\n",
			repository[0], site, channel, repository[1])
	}
	dir := "/etc/yum.repos.d"
	if r.Host.Install.Manager == "zypper" {
		dir = "/etc/zypp/repos.d"
	}
	return rke2.File{Path: dir + "/rancher-rke2.repo", Mode: 0o644, Content: []byte(text)}
}

// StageScript brings the packages into the manager's cache, and installs nothing.
func (r RPMs) StageScript() string {
	file := r.Repositories()
	return "set -e\n" + remote.WriteFileScript(file.Path, file.Mode, file.Content) + r.command("yes")
}

// InstallScript installs the packages. Their own scripts would restart a unit that runs and wait for it without
// a deadline, inside the transaction. So it is stopped meanwhile, which its containers outlive.
func (r RPMs) InstallScript() string {
	return script("stop-meanwhile", shell.Vars{"paused_unit": r.Node.Role.Unit()}) + r.command("")
}

func (r RPMs) command(onlyDownload string) string {
	return prepare.ExportProxy(r.Node.Proxy) + shell.Args(r.Names()...) + script("rpm", shell.Vars{
		"root": "", "manager": r.Host.Install.Manager, "common": commonRepository, "release": releaseRepository,
		"only_download": onlyDownload,
	})
}
