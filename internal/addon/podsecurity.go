package addon

// sharedKey marks a Namespace that an add-on only labels. It is never deleted, and others may own it too.
const sharedKey = "drover.io/shared"

const podSecurityPrefix = "pod-security.kubernetes.io/"

// SharedNamespace returns a Namespace that stays when it leaves its add-on.
func SharedNamespace(name string) Object {
	return Object{"apiVersion": "v1", "kind": KindNamespace.Kind, "metadata": map[string]any{
		"name": name, "labels": map[string]any{keepLabel: "false"}, "annotations": map[string]any{sharedKey: "true"},
	}}
}

func (o Object) isShared() bool { return o.Ref().Is(KindNamespace) && o.Annotation(sharedKey) != "" }

// AllowPrivileged gives a Namespace the labels that let any Pod in, unless it has a level of its own.
func (o Object) AllowPrivileged() {
	if o.Map("metadata", "labels") == nil {
		o.Map("metadata")["labels"] = map[string]any{}
	}
	labels := o.Map("metadata", "labels")
	if labels[podSecurityPrefix+"enforce"] != nil {
		return
	}
	for _, mode := range []string{"enforce", "audit", "warn"} {
		if labels[podSecurityPrefix+mode] == nil {
			labels[podSecurityPrefix+mode] = "privileged"
		}
	}
}
