package doctor

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/pick"
)

// missingKeyReason is the reason of the ordinary event that a missing remote key leaves under a deletionPolicy other than Retain.
const missingKeyReason = "MissingProviderSecret"

// ExternalSecret is an ExternalSecret of the External Secrets Operator, without its template.
type ExternalSecret struct {
	Name `json:"metadata"`
	Spec struct {
		SecretStoreRef StoreRef
		Target         struct {
			Name, CreationPolicy string
			// Manifest is set if the target is not a Secret.
			Manifest *struct{ Kind string }
		}
		Data []struct {
			RemoteRef RemoteRef
			SourceRef SourceRef
		}
		DataFrom []struct {
			Extract   *RemoteRef
			Find      *struct{}
			SourceRef SourceRef
		}
	}
	Status Status
}

// StoreRef names a store. Without a kind it is a SecretStore.
type StoreRef struct{ Name, Kind string }

// SourceRef gives one entry a store of its own, or a generator in place of one.
type SourceRef struct {
	StoreRef     StoreRef
	GeneratorRef *struct{}
}

type RemoteRef struct{ Key, Property string }

func (es *ExternalSecret) subject() string { return "ExternalSecret " + es.String() }

func (es *ExternalSecret) target() Name { return es.sibling(cmp.Or(es.Spec.Target.Name, es.Name.Name)) }

// stores names those that its entries read from. A ClusterSecretStore has no namespace.
func (es *ExternalSecret) stores() (names []Name) {
	use := func(source SourceRef) {
		ref := cmp.Or(source.StoreRef, es.Spec.SecretStoreRef)
		name := es.sibling(ref.Name)
		if ref.Kind == "ClusterSecretStore" {
			name.Namespace = ""
		}
		if source.GeneratorRef == nil && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	for _, entry := range es.Spec.Data {
		use(entry.SourceRef)
	}
	for _, entry := range es.Spec.DataFrom {
		use(entry.SourceRef)
	}
	if len(es.Spec.Data)+len(es.Spec.DataFrom) == 0 && es.Spec.SecretStoreRef.Name != "" {
		use(SourceRef{})
	}
	return names
}

func (es *ExternalSecret) asks() (asked []string) {
	spell := func(verb string, ref RemoteRef) {
		asked = append(asked, strings.TrimSuffix(verb+" key "+ref.Key+", property "+ref.Property, ", property "))
	}
	for _, entry := range es.Spec.Data {
		spell("it reads", entry.RemoteRef)
	}
	for _, entry := range es.Spec.DataFrom {
		if entry.Extract != nil {
			spell("it extracts", *entry.Extract)
		} else if entry.Find != nil {
			asked = append(asked, "it reads whatever dataFrom.find matches")
		}
	}
	return asked
}

// Store is a SecretStore or, without a namespace, a ClusterSecretStore.
type Store struct {
	Name
	// Class is the controller that it asks for, or empty for any.
	Class, Provider string
	// Server is the provider's host, where the store names one.
	Server string
	// RoleAnnotation is what the ServiceAccount that logs in must have, or empty if none does.
	// An empty Account is the controller's own, which may have its rights from the node instead.
	RoleAnnotation string
	Account        Name
	Status         Status
}

func (s *Store) kind() string   { return scopedKind("SecretStore", s.Name) }
func (s *Store) String() string { return s.kind() + " " + s.Name.String() }

// storeObject has the fields that say how a store logs in. A provider's other fields may be credentials.
type storeObject struct {
	Metadata Name
	Spec     struct {
		Controller string
		Provider   map[string]json.RawMessage
	}
	Status Status
}

func fromStore(object *storeObject) *Store {
	store := &Store{Name: object.Metadata, Class: object.Spec.Controller, Status: object.Status}
	store.Provider = cmp.Or(slices.Sorted(maps.Keys(object.Spec.Provider))...)
	type accountRef struct{ ServiceAccountRef Name }
	var provider struct {
		accountRef
		Server, VaultURL, AuthType string
		Auth                       struct {
			JWT, WorkloadIdentity *accountRef
			SecretRef             *struct{}
		}
	}
	// Where a provider gives one of these names another type, the rest is still read.
	_ = json.Unmarshal(object.Spec.Provider[store.Provider], &provider)
	if server, err := url.Parse(cmp.Or(provider.Server, provider.VaultURL)); err == nil {
		store.Server = server.Host
	}
	switch auth := provider.Auth; {
	case store.Provider == "aws" && auth.SecretRef == nil:
		store.RoleAnnotation, store.Account = "eks.amazonaws.com/role-arn", cmp.Or(auth.JWT, &accountRef{}).ServiceAccountRef
	case store.Provider == "azurekv" && provider.AuthType == "WorkloadIdentity":
		store.RoleAnnotation, store.Account = "azure.workload.identity/client-id", provider.ServiceAccountRef
	case store.Provider == "gcpsm" && auth.WorkloadIdentity != nil:
		store.RoleAnnotation, store.Account = "iam.gke.io/gcp-service-account", auth.WorkloadIdentity.ServiceAccountRef
	}
	return store
}

func (o *Objects) store(name Name) *Store {
	return pick.First(o.Stores, func(s *Store) bool { return s.Name == name })
}

// storesOf returns those of its stores that exist.
func (o *Objects) storesOf(es *ExternalSecret) []*Store {
	return slices.DeleteFunc(pick.Map(es.stores(), o.store), func(s *Store) bool { return s == nil })
}

func (o *Objects) controllers() []*Workload {
	return pick.Where(o.Workloads, func(w *Workload) bool { return w.Controller != nil })
}

// controllersOf returns those that work on its namespace and its stores' class.
func (o *Objects) controllersOf(es *ExternalSecret) []*Workload {
	stores := o.storesOf(es)
	return pick.Where(o.controllers(), func(w *Workload) bool {
		return cmp.Or(w.Controller.Namespace, es.Namespace) == es.Namespace &&
			!slices.ContainsFunc(stores, func(s *Store) bool { return s.Class != "" && s.Class != w.Controller.Class })
	})
}

// symptom says what is amiss with an ExternalSecret's result, or nothing.
func (o *Objects) symptom(es *ExternalSecret) string {
	switch secret, isSecret := o.secret(es.target()), es.Spec.Target.Manifest == nil; {
	case isSecret && secret == nil:
		return "there is no Secret " + es.target().String()
	case isSecret && secret.Keys == 0:
		return "the Secret " + es.target().String() + " has no keys"
	case isSecret && secret.Filled == 0:
		return "every value of the Secret " + es.target().String() + " is empty"
	case es.Status.failing():
		return "its target " + es.target().String() + " is no longer refreshed"
	}
	return ""
}

// loggedError returns the last error that a controller logged for the object, or nothing.
func loggedError(controllers []*Workload, kind string, name Name) (message string) {
	for _, w := range controllers {
		for _, pod := range w.Pods {
			for _, line := range pick.Where(pod.Log, func(line string) bool { return strings.Contains(line, `"`+name.Name+`"`) }) {
				var fields map[string]json.RawMessage
				var about Name
				var text string
				if json.Unmarshal([]byte(line), &fields) == nil && json.Unmarshal(fields[kind], &about) == nil && about == name {
					_ = json.Unmarshal(fields["error"], &text) // a line without one tells of a success, which ends the errors before it
					message = text
				}
			}
		}
	}
	return message
}
