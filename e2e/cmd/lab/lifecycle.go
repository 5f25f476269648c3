package main

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/drover-rke2/drover/e2e/lab"
)

func lifecycleCommands() []*cobra.Command {
	serve := onLab("serve OWNER", "", cobra.ExactArgs(1), func(l *lab.Lab, args []string) error {
		owner, err := strconv.Atoi(args[0])
		if err != nil {
			return err
		}
		return l.Serve(owner)
	})
	boot := onNodes("boot", "", (*lab.Lab).Boot)
	serve.Hidden, boot.Hidden = true, true
	var shape lab.Shape
	check := &cobra.Command{
		Use: "check", Short: "Say why this machine cannot run a lab, and exit 1 if so", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return lab.Check(shape.RKE2 != "") },
	}
	setup := &cobra.Command{
		Use: "setup", Short: "Install and build what a lab needs", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			useStandardUmask()
			_, err := lab.Setup(shape, os.Stderr)
			return err
		},
	}
	up := upCommand(&shape)
	for _, command := range []*cobra.Command{check, setup, up} {
		command.Flags().StringVar(&shape.RKE2, "rke2", "", "serve the real releases in `DIR`, laid out as by 'drover release download'")
	}
	return []*cobra.Command{
		serve, boot, check, setup, up,
		onLab("status", "List the nodes", cobra.NoArgs, func(l *lab.Lab, _ []string) error { return printNodes(l) }),
		{
			Use: "down", Short: "Remove every trace of the lab", Args: cobra.NoArgs,
			RunE: func(*cobra.Command, []string) error {
				l, err := lab.Open(labDir())
				if errors.Is(err, lab.ErrNoLab) {
					return nil
				} else if err != nil {
					return err
				}
				return l.Down()
			},
		},
	}
}

func upCommand(shape *lab.Shape) *cobra.Command {
	var owner int
	up := &cobra.Command{
		Use: "up", Short: "Boot blank nodes and write their inventory", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			useStandardUmask()
			l, err := lab.Up(labDir(), *shape, owner, os.Stderr)
			if err != nil {
				return err
			}
			fmt.Fprintln(os.Stderr, "lab: up; the inventory is", l.Inventory())
			return printNodes(l)
		},
	}
	flags := up.Flags()
	flags.IntVar(&shape.Servers, "servers", 1, "control plane nodes; they run etcd too unless --etcd is given")
	flags.IntVar(&shape.Agents, "agents", 0, "worker nodes; without any, the servers are workers too")
	flags.IntVar(&shape.Etcd, "etcd", 0, "etcd-only nodes")
	flags.IntVar(&shape.Spare, "spare", 0, "nodes in no role group")
	flags.BoolVar(&shape.Python, "python", false, "install Python on the nodes, for Ansible")
	flags.StringVar(&shape.Packages, "packages", "", "install these further `packages` of the distribution on the nodes, with commas between")
	flags.BoolVar(&shape.OwnDisks, "own-disks", false, "give each node a file system of its own, for 'lab fill'")
	flags.IntVar(&owner, "owner", 0, "remove the lab when the process with this `PID` ends")
	return up
}

func printNodes(l *lab.Lab) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NODE\tADDRESS\tPOWER")
	for _, node := range l.Nodes {
		power := "off"
		if l.Running(node) {
			power = "on"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\n", node.Name, node.Address, power)
	}
	return table.Flush()
}
