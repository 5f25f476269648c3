package harness

import (
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/drover-rke2/drover/e2e/internal/catalog"
	"github.com/drover-rke2/drover/e2e/release"
)

// realReleases is the folder that `make test-real` names. It is not RKE2_RELEASES, which must not move `make test` off the stand-in.
var realReleases = os.Getenv("E2E_RKE2")

// Real says that the machines run real RKE2, and not the stand-in.
var Real = realReleases != "" || onVagrant()

// Stable is the release that the channel "stable" names, and Older the one before it, from which a cluster can be upgraded.
var Older, Stable, errReleases = lastTwoReleases()

func lastTwoReleases() (older, stable string, err error) {
	if realReleases == "" {
		return catalog.All[len(catalog.All)-2].Version, catalog.Stable().Version, nil
	}
	versions, err := release.Versions(realReleases)
	if err != nil {
		return "", "", err
	}
	if len(versions) < 2 {
		return "", "", fmt.Errorf("the scenarios need two releases, and %s has only %s", realReleases, versions[0])
	}
	return versions[len(versions)-2], versions[len(versions)-1], nil
}

// Kubernetes is a release's version as kube_version spells it.
func Kubernetes(release string) string {
	version, _, _ := strings.Cut(strings.TrimPrefix(release, "v"), "+")
	return version
}

// Paced stretches a time limit for real RKE2, whose starts take minutes where clusters share a few cores.
func Paced(limit time.Duration) time.Duration {
	if Real {
		return 3 * limit
	}
	return limit
}

// Workload is the rest of a container, in YAML's flow style. It serves its host name at :8080/hostname, and ends at once when asked to.
const Workload = `image: "busybox:1", command: [busybox, sh, -c, "trap exit TERM; busybox httpd -f -p 8080 -h /etc & wait"]`

// CNI is the network plugin that a cluster gets when a scenario asks for that one. A lab has the images of only one.
func (c *Cluster) CNI(wanted string) string {
	if machines, ok := c.machines.(*labMachines); ok && Real {
		return machines.lab.Assets.Real.CNI
	}
	return wanted
}

// NeedsStandIn skips the test, or the step, on real RKE2.
func (c *Cluster) NeedsStandIn(why string) {
	c.t.Helper()
	if Real {
		c.t.Skip("only on the stand-in: " + why)
	}
}

// NeedsReal skips the test, or the step, on the stand-in.
func (c *Cluster) NeedsReal(why string) {
	c.t.Helper()
	if !Real {
		c.t.Skip("only on real RKE2: " + why)
	}
}
