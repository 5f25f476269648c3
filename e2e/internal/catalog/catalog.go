// Package catalog lists the releases that the lab serves, and where nodes find what real ones pull as images.
package catalog

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strings"
)

const (
	// ImageStore is mounted read-only on every node. It has a folder per Kubernetes version, and RuntimeImage.
	ImageStore = "/usr/lib/lab/images"
	// RuntimeImage is the folder of the store with etcd and the stand-in kubelet.
	RuntimeImage = "runtime"

	stampMark = "\nrke2-release:"
	stampSize = 64
)

// Release is one version of RKE2.
type Release struct {
	Version string
	// Kubernetes is the version of the real binaries that it runs.
	Kubernetes string
	// ExecCondition is set where a unit skips its start while the other role runs, instead of stopping that role.
	ExecCondition bool
	// CloudSetupCheck is set where a unit fails while nm-cloud-setup.service is enabled.
	CloudSetupCheck bool
	// WrapsShutdown is set where some fatal conditions log "Shutdown request received" and exit 0.
	WrapsShutdown bool
	// ClearsRemoveRequest is set where the annotation that asks for an etcd member's removal is dropped once answered.
	ClearsRemoveRequest bool
	// HelmControllerArg is set where the flag of that name exists.
	HelmControllerArg bool
	// HelmRetries is set where the Helm controller knows forceConflicts and the failure policy retry.
	HelmRetries bool
}

// All lists the releases, oldest first.
var All = []Release{
	{Version: "v1.33.4+rke2r1", Kubernetes: "1.33.4", CloudSetupCheck: true},
	{Version: "v1.33.13+rke2r2", Kubernetes: "1.33.4", ExecCondition: true, WrapsShutdown: true,
		ClearsRemoveRequest: true, HelmControllerArg: true, HelmRetries: true},
	{Version: "v1.34.3+rke2r3", Kubernetes: "1.34.3", WrapsShutdown: true},
}

// Stable is the release that the channel "stable" names.
func Stable() Release { return All[len(All)-1] }

// Tag is the version as image tags spell it.
func (r Release) Tag() string { return strings.ReplaceAll(r.Version, "+", "-") }

// Stamp is appended to the stand-in's executable, so that one build serves as every release.
func (r Release) Stamp(arch string) []byte {
	return fmt.Appendf(nil, "%-*s", stampSize, stampMark+r.Version+" "+arch)
}

// Running reads the stamp of the running executable.
func Running() (Release, error) {
	self, err := os.Open("/proc/self/exe")
	if err != nil {
		return Release{}, err
	}
	defer self.Close()
	info, err := self.Stat()
	if err != nil {
		return Release{}, err
	}
	stamp := make([]byte, stampSize)
	if _, err := self.ReadAt(stamp, info.Size()-stampSize); err != nil {
		return Release{}, err
	}
	for _, release := range All {
		if bytes.HasPrefix(stamp, []byte(stampMark+release.Version+" ")) {
			return release, nil
		}
	}
	return Release{}, errors.New("this executable did not come from one of the lab's releases")
}
