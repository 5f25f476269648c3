package addons

import "fmt"

// WorkloadKinds are the kinds of apps/v1 whose rollout is waited for.
var WorkloadKinds = []string{"Deployment", "DaemonSet", "StatefulSet"}

// Pending says what a live CRD or workload still waits for. It is nil for any other object.
func (o Object) Pending() error {
	ref := o.Ref()
	status := func(field string) int64 { return o.Number("status", field) }
	var wanted, updated, available int64
	switch {
	case ref.Is(KindDefinition) && o.Condition("Established").Text("status") != "True":
		return fmt.Errorf("%s is not established", ref)
	case ref.GVK().Group != "apps":
		return nil
	case ref.Kind == "Deployment" && o.Field("spec", "paused") != true:
		wanted, updated = o.Number("spec", "replicas"), status("updatedReplicas")
		// Old Pods count as available too.
		available = status("availableReplicas") - (status("replicas") - updated)
	case ref.Kind == "DaemonSet":
		wanted, updated, available = status("desiredNumberScheduled"), status("updatedNumberScheduled"), status("numberAvailable")
	case ref.Kind == "StatefulSet":
		wanted, available = o.Number("spec", "replicas"), status("readyReplicas")
		updated = status("updatedReplicas") + o.Number("spec", "updateStrategy", "rollingUpdate", "partition")
	default:
		return nil
	}
	if o.Text("spec", "updateStrategy", "type") == "OnDelete" {
		updated = wanted
	}
	if status("observedGeneration") < o.Number("metadata", "generation") || min(updated, available) < wanted {
		return fmt.Errorf("%s has %d of %d Pods up to date and available", ref, max(0, min(updated, available, wanted)), wanted)
	}
	return nil
}
