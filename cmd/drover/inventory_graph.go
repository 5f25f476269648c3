package main

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drover-rke2/drover/internal/exit"
	"github.com/drover-rke2/drover/inventory"
)

// maxGraphLines stops a tree that repeats its groups exponentially, since each is drawn under every parent.
const maxGraphLines = 1_000_000

type groupNode struct {
	Name     string       `json:"name"`
	Children []*groupNode `json:"children"`
	Hosts    []string     `json:"hosts"`
	lines    int
}

func newInventoryGraphCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "graph [GROUP]",
		Short:   "Draw the groups and their hosts",
		Example: "  drover inventory graph -i inventory/hosts.yml\n  drover inventory graph kube_node -i inventory/hosts.yml -o dot",
		Args:    cobra.MaximumNArgs(1),
	}
	flags, limit, output := addInventoryFlags(cmd), new(limitFlag).add(cmd), addOutputFlag(cmd, formatDot)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		inv, err := flags.load(cmd, nil)
		if err != nil {
			return err
		}
		printWarnings(cmd, inv.Warnings())
		top := append(args, "all")[0]
		if !inv.HasGroup(top) {
			return exit.Refusef("the inventory has no group %q\nRun 'drover inventory graph' without a group to see them all.", top)
		}
		hosts, err := limit.hosts(inv)
		if err != nil {
			return err
		}
		slices.Sort(hosts)
		tree := groupTree(inv, top, hosts, map[string]*groupNode{})
		out := bufio.NewWriter(cmd.OutOrStdout())
		switch {
		case output.format == formatDot:
			fmt.Fprintln(out, "digraph inventory {\n  rankdir=LR;")
			tree.writeDot(out, map[*groupNode]bool{})
			fmt.Fprintln(out, "}")
		case tree.lines > maxGraphLines:
			return exit.Refusef("the tree has more than 1,000,000 lines, which is the limit\nName a smaller group, or use -o dot.")
		case output.format == formatJSON:
			return output.print(tree, "")
		default:
			tree.writeText(out, 0)
		}
		return out.Flush()
	}
	return cmd
}

// groupTree keeps only the hosts in the sorted list, unless that is nil.
func groupTree(inv *inventory.Inventory, name string, only []string, built map[string]*groupNode) *groupNode {
	if built[name] != nil {
		return built[name]
	}
	node := &groupNode{Name: name, Children: []*groupNode{}, Hosts: []string{}}
	built[name] = node
	hosts, children := inv.Members(name)
	for _, host := range hosts {
		if _, kept := slices.BinarySearch(only, host); kept || only == nil {
			node.Hosts = append(node.Hosts, host)
		}
	}
	node.lines = 1 + len(node.Hosts)
	for _, name := range children {
		child := groupTree(inv, name, only, built)
		node.Children, node.lines = append(node.Children, child), min(node.lines+child.lines, maxGraphLines+1)
	}
	return node
}

// writeText draws as ansible-inventory --graph does.
func (n *groupNode) writeText(w io.Writer, depth int) {
	branch := func(depth int) string {
		if depth == 0 {
			return ""
		}
		return strings.Repeat("  |", depth) + "--"
	}
	fmt.Fprintf(w, "%s@%s:\n", branch(depth), n.Name)
	for _, child := range n.Children {
		child.writeText(w, depth+1)
	}
	for _, host := range n.Hosts {
		fmt.Fprintf(w, "%s%s\n", branch(depth+1), host)
	}
}

func (n *groupNode) writeDot(w io.Writer, drawn map[*groupNode]bool) {
	if drawn[n] {
		return
	}
	drawn[n] = true
	fmt.Fprintf(w, "  %q [shape=box];\n", "@"+n.Name)
	for _, child := range n.Children {
		fmt.Fprintf(w, "  %q -> %q;\n", "@"+n.Name, "@"+child.Name)
		child.writeDot(w, drawn)
	}
	for _, host := range n.Hosts {
		fmt.Fprintf(w, "  %q -> %q;\n", "@"+n.Name, host)
	}
}
