package install

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
)

// Need is what one host lacks of a release.
type Need struct {
	Arch   rke2.Arch
	Method spec.InstallMethod
	// Program says that the binary, the units and the scripts must be installed.
	Program bool
	// Push says that the files come through the operator's machine.
	Push bool
	// Images lists the sets whose archives the host should have. It is nil if it has them all, or pulls its images.
	Images []rke2.ImageSet
}

func (n Need) Tarball() bool { return n.Program && n.Method == spec.InstallTar }

// NeedOf compares a host that has answered with a release. Its error says why the release cannot be installed there.
func NeedOf(cluster *spec.Cluster, node *spec.Node, host *observe.Host, version rke2.Version) (Need, error) {
	arch, err := rke2.ParseArch(host.Facts.Machine)
	if err != nil {
		return Need{}, err
	}
	release, have := cluster.Release, host.Install
	need := Need{
		Arch: arch, Method: Method(release, host), Program: have.Version != version,
		Push: release.ArtifactDir != "" || release.PushFromOperator || !have.HasCurl,
	}
	if release.ArtifactDir != "" {
		need.Images = ImageSets(cluster, version)
		placed := slices.DeleteFunc(slices.Clone(have.Placed.Archives), func(name string) bool { return !slices.Contains(have.Archives, name) })
		if _, missing := rke2.PickArchives(need.Images, arch, placed); len(missing) == 0 && have.Placed.Release == version.String() {
			need.Images = nil
		}
	}
	if have.Prefix == rke2.RPMPrefix && len(have.Packages) > 0 && !slices.Contains(have.Packages, node.Role.Unit()) {
		advice := "Run rke2-uninstall.sh on it first."
		if host.Membership.Any() {
			advice = "It has been in a cluster: put it back into its groups. To change its role, 'drover node remove' it from there first."
		}
		return need, fmt.Errorf("it has the RPM %s, and its role needs %s.\n%s", have.Packages[0], node.Role.Unit(), advice)
	}
	if !need.Program {
		return need, nil
	}
	return need, Conflict(release, host)
}

// ImageSets lists the image archives that each of the cluster's nodes needs.
func ImageSets(cluster *spec.Cluster, version rke2.Version) []rke2.ImageSet {
	return rke2.ImageSets(cluster.Servers()[0].Config, version)
}

// Method keeps the kind of install that a host has. For a new one it follows RKE2's own installer,
// unless the inventory names a source of tarballs.
func Method(release spec.Release, host *observe.Host) spec.InstallMethod {
	have, facts := host.Install, host.Facts
	switch {
	case have.Prefix == rke2.RPMPrefix:
		return spec.InstallRPM
	case !have.Version.IsZero():
		return spec.InstallTar
	case release.Method != "":
		return release.Method
	case release.OwnSource() || have.Transactional || repositoryOS(facts) == "":
		return spec.InstallTar
	case have.Manager == "yum", have.Manager == "zypper" && facts.OSID == "sles" && strings.HasPrefix(facts.OSVersion, "16"):
		return spec.InstallRPM
	}
	return spec.InstallTar
}

// Conflict says why no release can be installed on a host, or is nil.
func Conflict(release spec.Release, host *observe.Host) error {
	have, method := host.Install, Method(release, host)
	const reinstall = "take the node out of the cluster and run rke2-uninstall.sh on it"
	switch {
	case len(have.Packages) > 0 && have.Prefix != rke2.RPMPrefix:
		return fmt.Errorf("it has RKE2's RPMs, and its binary is not theirs but belongs in %s: tar and RPM must not be mixed.\n"+
			"Remove one of the two, or %s.", have.Prefix, reinstall)
	case release.Method != "" && release.Method != method:
		return fmt.Errorf("its RKE2 was installed by %s, and rke2_install_method is %s: the two must not be mixed.\nUnset the variable, or %s.",
			method, release.Method, reinstall)
	case method == spec.InstallTar:
		return nil
	case release.ArtifactDir != "" || release.PushFromOperator:
		return fmt.Errorf("its RKE2 was installed by rpm, and drover pushes only tarballs: the two must not be mixed.\n"+
			"Unset rke2_artifact_dir and download_run_once, or %s.", reinstall)
	case have.Manager == "" || repositoryOS(host.Facts) == "":
		return fmt.Errorf("RKE2 has no RPMs for %s.\nSet rke2_install_method: tar.", host.Facts.OSID)
	case have.Transactional:
		return errors.New("an RPM takes effect on it only after a reboot, which drover does not do.\n" +
			"Set rke2_install_method: tar, or install the release with transactional-update.")
	}
	return nil
}
