package doctor

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/shell"
	"github.com/drover-rke2/drover/internal/spec"
)

// Shell runs a script as root on one host.
type Shell interface {
	Run(ctx context.Context, script string) ([]byte, error)
}

//go:embed scripts
var scriptFiles embed.FS

var script = shell.Embedded(scriptFiles)

// The names of parts in the answer of scripts/host.sh.
const (
	endPart = "end"
	logPart = "log "
)

var components = []string{"etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"}

// componentLogs matches the logs of a static Pod, and not those of a user's Pod such as etcd-0.
func componentLogs(name string) string {
	return "/var/log/containers/" + name + "*_" + systemNamespace + "_" + name + "*.log"
}

// vitalFolders are those without room in which a node cannot run.
func vitalFolders(data rke2.DataDir) []string {
	return []string{string(data), data.Etcd(), data.Join("agent/containerd"), rke2.KubeletDir, "/run"}
}

// hostScript reads the units, disks, manifests and logs in one round trip. For a bundle it also reads
// the credentials that the probe does not, so that they can be looked for in the logs.
func hostScript(c *spec.Cluster, node *spec.Node, host *observe.Host, depth Depth) string {
	data := cluster.DataDirInUse(node, host)
	folders := append(vitalFolders(data), "/", "/var/log")
	if node.Role.Etcd {
		folders = append(folders, cluster.SnapshotFolders(node, host)...)
	}
	vars := shell.Vars{
		"root": "", "unit": node.Role.Unit(), "lines": depth.logLines(), "data": data, "components": "", "bundle": "",
		"node_password": rke2.NodePasswordPath, "registries": rke2.RegistriesPath, "sources": observe.SourcesScript(c, node),
	}
	if node.Role.Server() {
		vars["components"] = components
	}
	if depth == ForBundle {
		vars["bundle"] = "yes"
	}
	return shell.Args(folders...) + script("host", vars)
}

func parseHost(answer []byte, scrubber *Scrubber) (*Host, error) {
	parts := map[string]string{}
	for pair := range slices.Chunk(strings.Split(string(answer), "\x00")[1:], 2) {
		parts[pair[0]] = pair[len(pair)-1]
	}
	if _, whole := parts[endPart]; !whole {
		return nil, errors.New("its answer was cut short")
	}
	scrubber.LearnFile(parts["credentials"])
	host := &Host{
		Journal: splitLines(parts["journal"]), Disks: parseDisks(parts["disks"]), Logs: map[string][]string{}, Manifests: map[string]Manifest{},
	}
	host.parseUnit(parts["unit"])
	host.Sources = observe.ParseSources(parts["sources"])
	for name, text := range parts {
		if name, isLog := strings.CutPrefix(name, logPart); isLog && text != "" {
			host.Logs[name] = rke2.ContainerLines(text)
		}
	}
	times := byFile(parts["times"])
	for name, sum := range byFile(parts["sums"]) {
		host.Manifests[name] = Manifest{sum, time.Unix(number(times[name]), 0)}
	}
	return host, nil
}

func (h *Host) parseUnit(text string) {
	values := map[string]string{}
	for _, line := range splitLines(text) {
		key, value, _ := strings.Cut(line, "=")
		values[key] = value
	}
	h.Restarts, h.Result, h.ExitStatus = int(number(values["NRestarts"])), values["Result"], values["ExecMainStatus"]
	h.Since = time.Duration(number(values["Uptime"]))*time.Second -
		time.Duration(number(values["InactiveExitTimestampMonotonic"]))*time.Microsecond
	if h.DatabaseSize = number(values["Database"]); values["Joined"] != "" {
		h.Joined = time.Unix(number(values["Joined"]), 0)
	}
}

// number is 0 for what is none, such as the dash that df prints for a file system without inodes.
func number(text string) int64 {
	value, _ := strconv.ParseFloat(text, 64)
	return int64(value)
}

func parseDisks(text string) (disks []Disk) {
	for _, line := range splitLines(text) {
		row, folder, _ := strings.Cut(line, "\t")
		fields := strings.Fields(row)
		if len(fields) < 5 {
			continue
		}
		mount := strings.Join(fields[4:], " ")
		i := slices.IndexFunc(disks, func(d Disk) bool { return d.Mount == mount })
		if i < 0 {
			i, disks = len(disks), append(disks,
				Disk{Mount: mount, Free: number(fields[0]), Size: number(fields[1]), FreeInodes: number(fields[2]), Inodes: number(fields[3])})
		}
		disks[i].Holds = pick.Add(disks[i].Holds, folder)
	}
	return disks
}

// byFile reads lines of a value, two spaces and a file's path.
func byFile(text string) map[string]string {
	values := map[string]string{}
	for _, line := range splitLines(text) {
		if value, name, found := strings.Cut(line, "  ./"); found {
			values[name] = value
		}
	}
	return values
}

// podLogScript reads a Pod's log where the kubelet keeps it.
func podLogScript(pod *Pod, lines int) string {
	folder := path.Join("/var/log/pods", pod.Namespace+"_"+pod.Name.Name+"_"+pod.UID, pod.Container)
	return fmt.Sprintf(`cd %s && tail -n %d "$(ls -t ./*.log | head -n 1)"`, shell.Quote(folder), lines)
}
