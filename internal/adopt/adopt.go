// Package adopt compares a cluster that drover did not build with an inventory, and words the inventory lines
// that keep what runs. It does no I/O.
package adopt

import (
	"fmt"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
)

// Node is a member whose configuration is not drover's yet.
type Node struct {
	*spec.Node
	Live *observe.Host
	// Runs is the configuration that it last started with.
	Runs rke2.Config
	// EtcdAddress is the address of its etcd member, if it has one.
	EtcdAddress string
}

// Input is all that a comparison may know.
type Input struct {
	Cluster *spec.Cluster
	Version rke2.Version
	Nodes   []Node
	Charts  observe.Charts
	// OwnConfigs names the charts whose config an earlier run, which adopted only some of the servers, has written.
	OwnConfigs []string
	// Origin says where the inventory sets a variable for a host, and is empty where it does not.
	Origin func(host, variable string) string
}

// Comparison is what stands between an inventory and the adoption of a cluster.
type Comparison struct {
	// Lines keep what the inventory would change without having asked to.
	Lines Lines
	// Obstacles are settings that no inventory can keep, each with its remedy.
	Obstacles []string
	// Changes are the differences that the inventory asks for.
	Changes []string
}

type comparer struct {
	Input
	Comparison
}

// Compare finds where an unset variable, or one that is fixed for life, differs from what runs.
func Compare(in Input) Comparison {
	c := &comparer{Input: in}
	c.Lines.origin = in.Origin
	c.Lines.nodes = pick.Map(in.Nodes, func(n Node) *spec.Node { return n.Node })
	// An etcd-only server deploys no charts, so its configuration may leave out the cluster's.
	witness := slices.IndexFunc(in.Nodes, func(n Node) bool { return n.Role.ControlPlane })
	if witness >= 0 {
		c.compareNetwork(in.Nodes[witness])
		c.compareCharts(in.Nodes[witness])
		c.compareDatastore(in.Nodes[witness])
	}
	for _, n := range in.Nodes {
		c.compareIdentity(n)
		c.compareProxyMode(n)
		c.compareKubelet(n)
		c.compareKeys(n)
		c.compareRegistries(n)
		c.compareEnvironment(n)
	}
	if witness >= 0 {
		c.compareChartConfigs(in.Nodes[witness])
	}
	return c.Comparison
}

func (c *comparer) given(n Node, variable string) bool { return c.Origin(n.Host, variable) != "" }

// DefaultsFile is where an import writes what it takes the cluster to run with. Nobody has asked for those values.
// By its name it loses to any other file of its group.
const DefaultsFile = "00-rke2-defaults.yml"

func (c *comparer) asked(n Node, variable string) bool {
	return c.given(n, variable) && !strings.Contains(c.Origin(n.Host, variable), DefaultsFile+":")
}

// keep asks for a line where the live value differs and the variable is unset. Otherwise the difference is wanted.
func (c *comparer) keep(n Node, where scope, variable string, live, wanted any, why string) {
	switch {
	case fmt.Sprint(live) == fmt.Sprint(wanted):
	case c.asked(n, variable):
		c.change("%s goes from %v to %v", variable, live, wanted)
	default:
		c.Lines.set(n, where, variable, live, why)
	}
}

// fix asks for a line where the live value differs, whatever the inventory says.
func (c *comparer) fix(n Node, where scope, variable string, live, wanted any) {
	if fmt.Sprint(live) != fmt.Sprint(wanted) {
		c.Lines.set(n, where, variable, live, "cannot change on a live cluster")
	}
}

func (c *comparer) change(format string, args ...any) {
	c.Changes = pick.Add(c.Changes, fmt.Sprintf(format, args...))
}

func (c *comparer) obstacle(n Node, format string, args ...any) {
	c.Obstacles = append(c.Obstacles, n.Host+": "+fmt.Sprintf(format, args...))
}
