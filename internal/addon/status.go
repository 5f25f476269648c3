package addon

import (
	"cmp"
	"slices"
)

// Phase is an add-on's state in a word.
type Phase string

const (
	Ready Phase = "ready"
	// Unready is on its way up, or has Pods that are down.
	Unready Phase = "not-ready"
	Failed  Phase = "failed"
	// Outdated differs from the inventory's, and Drifted has been changed in the cluster.
	Outdated     Phase = "outdated"
	Drifted      Phase = "drifted"
	NotInstalled Phase = "not-installed"
	// Departed has left the inventory, and its objects have stayed.
	Departed Phase = "not-in-inventory"
	Unknown  Phase = "unknown"
)

// Who keeps an add-on up.
const OwnerDrover, OwnerRKE2, OwnerOther = "drover", "rke2", "other"

// Status is a row of the list of add-ons. It is also the JSON form.
type Status struct {
	Name  string `json:"name"`
	Owner string `json:"owner"`
	// Version is the inventory's, and LiveVersion the cluster's. Each is empty where there is none.
	Version     string `json:"version"`
	LiveVersion string `json:"live_version"`
	State       Phase  `json:"state"`
	Detail      string `json:"detail,omitempty"`
}

// LiveChart is a HelmChart in the cluster.
type LiveChart struct {
	Object
	// Problem is nil once its release is rolled out.
	Problem error
	Failed  bool
}

// VersionOf is that of the first chart among the objects, or else the first by the label that Kubernetes recommends.
func VersionOf(objects ...Object) (version string) {
	if i := slices.IndexFunc(objects, func(o Object) bool { return o.Ref().Is(KindChart) }); i >= 0 {
		return cmp.Or(objects[i].Text("spec", "version"), packedVersion(objects[i].Text("spec", "chartContent")))
	}
	for _, o := range objects {
		version = cmp.Or(version, o.Text("metadata", "labels", "app.kubernetes.io/version"))
	}
	return version
}
