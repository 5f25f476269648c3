package provision

import (
	"slices"

	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/kube"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/rke2"
)

// marks returns what a node of this run should carry at its end.
func (c *Set) marks(n *cluster.Node) kube.Marks {
	marks := kube.Marks{Labels: n.Labels, Taints: n.Taints, Null: n.NullLabels, Configured: labelKeys(n.Config)}
	isConfig := func(file rke2.File) bool { return file.Path == rke2.ConfigPath }
	if w := c.Work[n]; w == nil || !slices.ContainsFunc(w.ConfigFiles.Wanted, isConfig) {
		marks.Returning = labelKeys(n.Live.Config)
		return marks
	}
	for _, path := range n.Live.ForeignDropIns {
		config, _ := rke2.ParseConfig(n.Live.Files[path].Content) // one that cannot be read has been refused
		marks.Returning = append(marks.Returning, labelKeys(config)...)
	}
	return marks
}

func labelKeys(config rke2.Config) []string {
	return pick.Map(config.Words("node-label"), func(label string) string {
		key, _ := rke2.SplitFlag(label)
		return key
	})
}
