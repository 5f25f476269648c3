package operate

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"

	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/exit"
)

// sumLargeFiles reads each large file of the site's once. Commands that write none are spared that.
func (s *Session) sumLargeFiles() error {
	sums := map[string]string{}
	for _, node := range s.Cluster.Nodes {
		for i, file := range node.Site.Files {
			if file.Source == "" {
				continue
			}
			if sums[file.Source] == "" {
				sum, err := sumOf(file.Source)
				if sums[file.Source] = sum; err != nil {
					return exit.Refusef("rke2_files: %w", err)
				}
			}
			node.Site.Files[i].SHA256 = sums[file.Source]
		}
	}
	return nil
}

func sumOf(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	sum := sha256.New()
	_, err = io.Copy(sum, file)
	return fmt.Sprintf("%x", sum.Sum(nil)), err
}

// reachFirewalls reaches the agents beyond the limit too, if their firewalls must let a new node in.
func (s *Session) reachFirewalls(ctx context.Context) error {
	joins := func(n *cluster.Node) bool { return s.withinLimit(n.Node) && n.Reached() && !n.IsMember() }
	if !s.Cluster.ManagesFirewalls() || !s.View().Nodes.Any(joins) {
		return nil
	}
	return s.reachUsable(ctx, s.Cluster.Nodes)
}
