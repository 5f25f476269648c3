package doctor

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
)

// Shell runs a script as root on one host.
type Shell interface {
	Run(ctx context.Context, script string) ([]byte, error)
}

const (
	// Each part of a host's answer opens with a NUL, its name and another NUL. tr keeps NULs out of the logs.
	scriptStart = `exec 2>/dev/null
part() { printf '\0%s\0' "$1"; }
ending() { part "$1"; [ -f "$2" ] && tail -n "$lines" "$2" | tr -d '\0' | cut -c -4000; }
`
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
func hostScript(node *spec.Node, host *observe.Host, depth Depth) string {
	data := cluster.DataDirInUse(node, host)
	folders := append(vitalFolders(data), "/", "/var/log")
	if node.Role.Etcd {
		folders = append(folders, cluster.SnapshotFolders(node, host)...)
	}
	var script strings.Builder
	fmt.Fprintf(&script, `%slines=%d
part unit
systemctl show -p NRestarts -p Result -p ExecMainStatus -p InactiveExitTimestampMonotonic %s
read -r uptime _ </proc/uptime; echo "Uptime=$uptime"
stat -c Joined=%%Y %s; stat -c Database=%%s %s
part disks
for folder in %s; do
	[ -d "$folder" ] && timeout 5 df -B1 --output=avail,size,iavail,itotal,target "$folder" | { read -r _; read -r row && printf '%%s\t%%s\n' "$row" "$folder"; }
done
part journal
journalctl -q --no-pager -o short-iso -n "$lines" -u %[3]s | tr -d '\0' | cut -c -4000
ending 'log kubelet' %[7]s
ending 'log containerd' %s
`, scriptStart, depth.logLines(), node.Role.Unit(), remote.Quote(data.EtcdName()), remote.Quote(data.EtcdDatabase()),
		commandLine(folders...), remote.Quote(data.KubeletLog()), remote.Quote(data.Join("agent/containerd/containerd.log")))
	if node.Role.Server() {
		fmt.Fprintf(&script, `for name in %s; do ending "log $name" "$(ls -tL %s | head -n 1)"; done
if cd %s; then
	part times; find -L . -type f ! -name '.*' -printf '%%Ts  %%p\n'
	part sums; find -L . -type f ! -name '.*' -exec sha256sum {} +
fi
`, strings.Join(components, " "), componentLogs(`"$name"`), remote.Quote(data.Manifests()))
	}
	if depth == ForBundle {
		fmt.Fprintf(&script, "part credentials\necho \"password=$(cat %s)\"\ncat %s /etc/default/rke2-* /etc/sysconfig/rke2-* | tr -d '\\0'\n",
			rke2.NodePasswordPath, commandLine(rke2.RegistriesPath, data.EncryptionConfig()))
	}
	return script.String() + "part " + endPart + "\n"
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
	host := &Host{Journal: splitLines(parts["journal"]), Disks: parseDisks(parts["disks"]), Logs: map[string][]string{}, Manifests: map[string]Manifest{}}
	host.parseUnit(parts["unit"])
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
	h.Since = time.Duration(number(values["Uptime"]))*time.Second - time.Duration(number(values["InactiveExitTimestampMonotonic"]))*time.Microsecond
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
			i, disks = len(disks), append(disks, Disk{Mount: mount, Free: number(fields[0]), Size: number(fields[1]), FreeInodes: number(fields[2]), Inodes: number(fields[3])})
		}
		if !slices.Contains(disks[i].Holds, folder) {
			disks[i].Holds = append(disks[i].Holds, folder)
		}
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
	return fmt.Sprintf(`cd %s && tail -n %d "$(ls -t ./*.log | head -n 1)"`, remote.Quote(folder), lines)
}
