package cluster

import (
	"errors"
	"slices"

	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/words"
)

// Nodes is a selection of nodes. Its methods keep their order.
type Nodes []*Node

func (nodes Nodes) Where(keep func(*Node) bool) Nodes { return pick.Where(nodes, keep) }

// First returns the first node that passes the first test that any passes, or nil.
func (nodes Nodes) First(tests ...func(*Node) bool) *Node { return pick.First(nodes, tests...) }

func (nodes Nodes) Any(test func(*Node) bool) bool { return slices.ContainsFunc(nodes, test) }

func (nodes Nodes) With(status Status) Nodes {
	return nodes.Where(func(n *Node) bool { return n.Status == status })
}

func (nodes Nodes) Members() Nodes { return nodes.With(Member) }

func (nodes Nodes) Reached() Nodes { return nodes.Where((*Node).Reached) }

// Etcd are those that the inventory gives an etcd member, whether or not they have one.
func (nodes Nodes) Etcd() Nodes { return nodes.Where(func(n *Node) bool { return n.Role.Etcd }) }

// Hosts is nil for no nodes.
func (nodes Nodes) Hosts() (hosts []string) {
	for _, n := range nodes {
		hosts = append(hosts, n.Host)
	}
	return hosts
}

// List names the hosts in a sentence.
func (nodes Nodes) List() string { return words.List(nodes.Hosts()) }

// Err says why those that were asked did not answer.
func (nodes Nodes) Err() error {
	return errors.Join(pick.Map(nodes, func(n *Node) error { return n.Live.Err })...)
}
