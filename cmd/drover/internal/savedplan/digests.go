package savedplan

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/action"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/spec"
)

// digests are by part, so that a refusal can say which part differs.
type digests struct {
	Inventory map[string]string `json:"inventory"`
	Cluster   map[string]string `json:"cluster"`
	Tasks     map[string]string `json:"tasks"`
}

func (s Subject) digests(k key) (d digests, err error) {
	// Two checkouts of one inventory are the same inventory.
	var folders []string
	for _, dir := range slices.SortedFunc(slices.Values(s.InventoryDirs), func(a, b string) int { return len(b) - len(a) }) {
		quoted, _ := json.Marshal(filepath.Clean(dir))
		folders = append(folders, strings.Trim(string(quoted), `"`)+"/", "{inventory}/", `"LocalDir":`+string(quoted), `"LocalDir":"{inventory}"`)
	}
	anywhere := strings.NewReplacer(folders...)
	digestAll := func(parts map[string]any) map[string]string {
		digests := map[string]string{}
		for name, part := range parts {
			content, partErr := json.Marshal([]any{name, part})
			if partErr != nil {
				err = fmt.Errorf("%s cannot be saved: %w", name, partErr)
			}
			digests[name] = k.digest([]byte(anywhere.Replace(string(content))))
		}
		return digests
	}
	d = digests{Inventory: digestAll(s.inventoryParts()), Cluster: digestAll(s.clusterParts()), Tasks: digestAll(s.taskParts())}
	return d, err
}

// inventoryParts leaves out how hosts are logged in to, which differs between the reviewer and the runner.
func (s Subject) inventoryParts() map[string]any {
	settings := *s.Cluster
	settings.Nodes, settings.Secrets = nil, nil
	parts := map[string]any{"the cluster's settings": settings}
	for _, node := range s.Cluster.Nodes {
		wanted := *node
		wanted.Access = spec.Access{Address: node.Access.Address}
		parts["host "+node.Host] = wanted
	}
	return parts
}

// clusterParts leaves out what changes by itself, such as a Node's conditions. Where that matters, the tasks differ.
func (s Subject) clusterParts() map[string]any {
	parts := map[string]any{}
	for name, host := range s.State.Hosts {
		if !host.Reached() {
			continue
		}
		units := map[string][2]bool{}
		for unit, state := range host.Units {
			units[unit] = [2]bool{state.Active(), state.Enabled}
		}
		managed := map[string]observe.File{}
		if host.Record != nil {
			for path := range host.Record.Files {
				managed[path] = host.Files[path]
			}
		}
		parts["host "+name] = []any{host.Install.Version, units, host.Config, host.Record, managed, host.Membership}
	}
	for _, member := range s.State.Members {
		parts["etcd member "+cmp.Or(member.Name, fmt.Sprint(member.ID))] = member
	}
	for name, node := range s.State.Nodes {
		parts["Node "+name] = []any{node.Version, node.Cordoned}
	}
	return parts
}

func (s Subject) taskParts() map[string]any {
	parts := map[string]any{}
	for _, task := range s.Plan.Tasks {
		task.Files = slices.Clone(task.Files)
		for i, change := range task.Files {
			task.Files[i].After = s.withoutMadeUpToken(change)
		}
		parts[task.ID()] = []any{task, s.Plan.Groups[task.Group]}
	}
	return parts
}

func (s Subject) withoutMadeUpToken(change action.FileChange) *observe.File {
	if change.After == nil || s.MadeUpToken == "" {
		return change.After
	}
	after := *change.After
	after.Content = bytes.ReplaceAll(after.Content, []byte(s.MadeUpToken), nil)
	return &after
}
