package rke2

// Role says which parts of RKE2 a node runs. The zero value is an agent.
type Role struct {
	// Etcd marks a member of the embedded etcd.
	Etcd bool
	// ControlPlane marks a node with an API server, a scheduler and a controller manager.
	ControlPlane bool
	// ExternalDatastore marks a control plane node whose state lives outside the cluster.
	ExternalDatastore bool
}

const (
	ServerUnit = "rke2-server"
	AgentUnit  = "rke2-agent"
)

// The labels that RKE2 gives its servers' Nodes. They are also the keys of the usual taints.
const (
	ControlPlaneLabel = "node-role.kubernetes.io/control-plane"
	EtcdLabel         = "node-role.kubernetes.io/etcd"
)

// Server reports whether the node runs rke2-server.
func (r Role) Server() bool { return r.Etcd || r.ControlPlane }

func (r Role) Unit() string {
	if r.Server() {
		return ServerUnit
	}
	return AgentUnit
}

func (r Role) String() string {
	switch {
	case r.Etcd && r.ControlPlane, r.ExternalDatastore:
		return "server"
	case r.Etcd:
		return "etcd-only"
	case r.ControlPlane:
		return "control-plane-only"
	}
	return "agent"
}

// Switches are the config keys that give a server this role.
func (r Role) Switches() Config {
	switch {
	case r.Etcd && !r.ControlPlane:
		return Config{"disable-apiserver": true, "disable-controller-manager": true, "disable-scheduler": true}
	case r.ControlPlane && !r.Etcd && !r.ExternalDatastore:
		return Config{"disable-etcd": true}
	}
	return nil
}

func ServerRole(c Config) Role {
	external := c.Text("datastore-endpoint") != ""
	return Role{
		Etcd:              !c.Bool("disable-etcd") && !external,
		ControlPlane:      !c.Bool("disable-apiserver"),
		ExternalDatastore: external,
	}
}
