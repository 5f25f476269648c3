package doctor

import (
	"slices"
	"strings"
	"time"
)

// Objects holds, of the API's objects, only the fields that the rules need. So it has no place for a credential.
type Objects struct {
	Workloads       []*Workload
	Addons          []*Addon
	Charts          []*Chart
	Jobs            []*Job
	Events          []*Event
	Ingresses       []*Ingress
	IngressClasses  []*IngressClass
	Services        []*Service
	Webhooks        []*Webhook
	Certificates    []*Certificate
	Issuers         []*Issuer
	Challenges      []*Challenge
	ExternalSecrets []*ExternalSecret
	Stores          []*Store
	Accounts        []*Account
	Secrets         []*Secret
	EgressPolicies  []Name
	// CannotCreateIn lists the namespaces in which no External Secrets controller may create a Secret.
	CannotCreateIn []string

	secretsByName map[Name]*Secret
}

// Name names an object. Namespace is empty for a kind without them.
type Name struct {
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

func (n Name) String() string { return strings.TrimPrefix(n.Namespace+"/"+n.Name, "/") }

// sibling names another object of the same namespace.
func (n Name) sibling(name string) Name { return Name{n.Namespace, name} }

type Condition struct{ Type, Status, Reason, Message string }

func (c Condition) String() string {
	text := c.Type + "=" + c.Status
	for _, part := range []string{c.Reason, c.Message} {
		if part != "" {
			text += ": " + part
		}
	}
	return text
}

// Status is the part of a status that operators' objects share.
type Status struct{ Conditions []Condition }

func (s Status) condition(kind string) Condition {
	if i := slices.IndexFunc(s.Conditions, func(c Condition) bool { return c.Type == kind }); i >= 0 {
		return s.Conditions[i]
	}
	return Condition{Type: kind, Status: "Unknown", Message: "no controller has reported"}
}

func (s Status) ready() bool   { return s.condition("Ready").Status == "True" }
func (s Status) failing() bool { return s.condition("Ready").Status == "False" }

// Workload is a Deployment, DaemonSet or StatefulSet.
type Workload struct {
	Kind string
	Name
	Created time.Time
	// App is the label app.kubernetes.io/name. Release and Addon name the Helm release or the manifest that made it.
	App, Release, Addon string
	Wanted, Ready       int32
	// Serving says that some Pod is ready, if only one of an earlier revision.
	Serving bool
	// Refusal says why its Pods cannot be made.
	Refusal  string
	Selector string
	Account  string
	// Secrets are those that its Pods cannot start without.
	Secrets []string
	// Controller is set for a controller of External Secrets.
	Controller *Controller
	// Pods are read only where they may matter.
	Pods []*Pod
}

func (w *Workload) String() string { return w.Kind + " " + w.Name.String() }

// Controller says which ExternalSecrets a controller works on. An empty Namespace is all of them.
type Controller struct{ Class, Namespace string }

type Pod struct {
	Name
	UID, Node string
	Ready     bool
	Succeeded bool
	// Since is when it was made or, if later, stopped being ready.
	Since time.Time
	// Container is the one in trouble, or else the first.
	Container string
	Restarts  int32
	// Trouble says why it is not ready. Failing says that waiting will not fix it.
	Trouble string
	Failing bool
	Log     []string `json:"-"`
}

// Job is a Job of the Helm controller.
type Job struct {
	Name
	UID              string
	Created          time.Time
	Complete, Failed bool
	Pods             []*Pod
}

// Addon is RKE2's note of a manifest. Checksum is that of the last file that it could apply.
type Addon struct {
	Name `json:"metadata"`
	Spec struct{ Checksum string }
}

// Chart is a HelmChart.
type Chart struct {
	Name   `json:"metadata"`
	Status struct{ JobName string }
}

// Event is a warning, or External Secrets' word that a remote key is missing.
type Event struct {
	Kind            string
	Object          Name
	Reason, Message string
	Last            time.Time
}

func (e *Event) String() string { return "event " + e.Reason + ": " + e.Message }

// lastEvent returns nil if the object has none.
func (o *Objects) lastEvent(kind string, name Name) (latest *Event) {
	for _, event := range o.Events {
		if event.Kind == kind && event.Object == name && (latest == nil || !event.Last.Before(latest.Last)) {
			latest = event
		}
	}
	return latest
}

// Secret is a Secret without its data. Keys and Filled are known only of an ExternalSecret's target.
type Secret struct {
	Name `json:"metadata"`
	// Keys counts its keys, and Filled those whose value is not empty.
	Keys   int `json:"keys,omitempty"`
	Filled int `json:"filled,omitempty"`
}

// secret returns nil if there is none.
func (o *Objects) secret(name Name) *Secret {
	if o.secretsByName == nil {
		o.secretsByName = make(map[Name]*Secret, len(o.Secrets))
		for _, s := range o.Secrets {
			o.secretsByName[s.Name] = s
		}
	}
	return o.secretsByName[name]
}

// Account is a ServiceAccount, with the names of its annotations.
type Account struct {
	Name
	Annotations []string
}
