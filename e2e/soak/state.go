package soak

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/drover-rke2/drover/e2e/harness"
)

// state holds facts about the hosts, the cluster and the operator's machine, by name.
type state map[string]string

// hostFacts prints a name, a tab and a value on each line.
const hostFacts = `data=` + dataDir + `
owned="/etc /usr/local /opt /root /home /tmp /var/tmp /var/lib/drover $data/server/manifests"
owned="$owned $data/agent/images $data/agent/etc/kubelet.conf.d"
# RKE2 writes its own manifests at each start, and deletes those of disabled charts some time later.
packaged="-path */server/manifests/* -perm 644"
set -f
# The folder site.1 itself stays from whichever trial first ran a hook.
find $owned \( -name 'systemd-private-*' -o -name 'runc-process*' -o -name 'history.1*' -o -path /root/.kube/cache -o $packaged \) \
	-prune -o ! -path /var/lib/drover/site.1 -printf 'file %p\t%M %u:%g %l\n' 2>/dev/null
find /var/lib/rancher /run -xdev -path /run/drover-lease -prune -o \
	\( -name '.*drover*' -o -name 'drover-*' \) -printf 'leftover %p\t%M\n' 2>/dev/null
find $owned -type f ! \( $packaged \) ! -path '/etc/rancher/rke2/config.yaml*' ! -name record.json ! -path /var/lib/drover/release \
	! -path '*/kubelet.conf.d/*' \
	! -path /var/lib/drover/datastore ! -name 'history.1*' \
	! -name 'runc-process*' ! -path '/root/.kube/*' ! -path /etc/machine-id ! -path /etc/rancher/node/password \
	! -path /etc/rancher/rke2/rke2.yaml -exec cksum {} + 2>/dev/null |
	sed -E 's/^([0-9]+ [0-9]+) (.*)/sum \2\t\1/'
set +f
texts="/etc/rancher/rke2/config.yaml /etc/rancher/rke2/config.yaml.d/* /var/lib/drover/record.json $data/agent/etc/kubelet.conf.d/*"
for file in $texts; do [ ! -f "$file" ] || printf 'text %s\t%s\n' "$file" "$(tr '\n' '~' <"$file")"; done
printf 'root has the admin kubeconfig\t'; cmp -s /root/.kube/config /etc/rancher/rke2/rke2.yaml && echo yes || echo no
for unit in rke2-server rke2-agent; do
	printf 'unit %s\t%s\n' $unit "$(systemctl show -p LoadState,ActiveState,UnitFileState,NeedDaemonReload $unit | sort | xargs)"
done
systemctl list-units --all --plain --no-legend 'drover*' | while read -r unit _ active _; do printf 'unit %s\t%s\n' "$unit" "$active"; done
pgrep -lx 'rke2|etcd|kube-apiserver|kubelet' | while read -r pid name; do \
	printf 'process %s\t%s\n' "$name" "$(readlink /proc/$pid/exe)"; done
for file in /run/drover-lease/* /run/drover/*.lock; do [ ! -f "$file" ] || flock -n "$file" true || printf 'lock %s\theld\n' "$file"; done
for file in $data/server/token $data/server/agent-token; do [ ! -e $file ] || printf 'token %s\t%s\n' $file "$(sed 's/.*://' $file)"; done
[ ! -f /var/lib/drover/datastore ] || printf 'noted datastore\t%s\n' "$(tail -n 1 /var/lib/drover/datastore)"
printf 'CA\t'; cksum <$data/agent/server-ca.crt`

// observe reads the state. Its error says that the hosts are not one working cluster.
func (t *trial) observe() (state, error) {
	found := state{}
	hosts := t.Hosts()
	results := make([]harness.Result, len(hosts))
	var reading errgroup.Group
	for i, host := range hosts {
		reading.Go(func() (err error) {
			results[i], err = t.Try(host, hostFacts)
			return err
		})
	}
	if err := reading.Wait(); err != nil {
		return nil, err
	}
	for i, host := range hosts {
		for line := range strings.Lines(results[i].Stdout) {
			name, value, _ := strings.Cut(strings.TrimSpace(line), "\t")
			found[host+": "+name] = value
		}
	}
	for _, read := range []func(state) error{t.readEtcd, t.readNodes, t.readLocal} {
		if err := read(found); err != nil {
			return nil, err
		}
	}
	t.normalise(found)
	return found, nil
}

// present leaves out the host that has been removed.
func (s *site) present(hosts []string) []string {
	return slices.DeleteFunc(slices.Clone(hosts), func(host string) bool { return host == s.absent })
}

func (s *site) readEtcd(found state) error {
	authority := found[s.present(servers)[0]+": CA"]
	for _, host := range s.present(s.Hosts()) {
		if own := found[host+": CA"]; own == "" || own != authority {
			return fmt.Errorf("%s has the CA %q, and the first server %q", host, own, authority)
		}
		found[host+": CA"] = "the cluster's"
	}
	var agreed string
	for _, host := range s.present(servers) {
		members, err := s.Members(host)
		if err != nil {
			return err
		}
		slices.SortFunc(members, func(a, b harness.Member) int { return strings.Compare(a.Name, b.Name) })
		if seen := fmt.Sprint(members); agreed == "" {
			agreed = seen
		} else if seen != agreed {
			return fmt.Errorf("%s has the members %s, and another server %s", host, seen, agreed)
		}
		found["etcd: members"] = ""
		for _, member := range members {
			found["etcd: members"] += fmt.Sprintf("%s %v learner=%t; ", member.Node(), member.PeerURLs, member.IsLearner)
		}
	}
	return nil
}

func (s *site) readNodes(found state) error {
	server, err := s.api()
	if err != nil {
		return err
	}
	var nodes corev1.NodeList
	if err := server.request(http.MethodGet, "/api/v1/nodes", &nodes); err != nil {
		return err
	}
	var system corev1.Namespace
	if err := server.request(http.MethodGet, "/api/v1/namespaces/kube-system", &system); err != nil {
		return err
	}
	for name, value := range found {
		found[name] = strings.ReplaceAll(value, string(system.UID), "the cluster's")
	}
	var ready []string
	for _, node := range nodes.Items {
		name := node.Name
		prefix := "Node " + name + ": "
		found[prefix+"version"] = node.Status.NodeInfo.KubeletVersion
		for key, value := range node.Labels {
			found[prefix+"label "+key] = value
		}
		for key, value := range node.Annotations {
			if strings.Contains(key, "drover") || key == "rke2.io/node-args" {
				found[prefix+"annotation "+key] = value
			}
		}
		for _, taint := range node.Spec.Taints {
			found[prefix+"taint "+taint.ToString()] = "set"
		}
		if node.Spec.Unschedulable {
			return fmt.Errorf("%s is cordoned", name)
		}
		if slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
		}) {
			ready = append(ready, name)
		}
	}
	slices.Sort(ready)
	if err := harness.Exactly(s.present(s.Hosts())...)(ready, nil); err != nil {
		return fmt.Errorf("the Ready Nodes: %w", err)
	}
	secrets, err := server.names(http.MethodGet, "/api/v1/namespaces/kube-system/secrets")
	for _, secret := range secrets {
		if node, isPassword := strings.CutSuffix(secret, ".node-password.rke2"); isPassword && (!s.restored || node != servers[0]) {
			found["cluster: Secret "+secret] = "exists"
		}
	}
	return err
}

// keptSnapshot matches the snapshots that operations keep: each run takes its own, so their number varies.
var keptSnapshot = regexp.MustCompile(`^artifacts/snapshots(/[0-9a-f]{8}(/[^./][^/]*)?)?$`)

// readLocal lists what drover has written on the operator's machine.
func (s *site) readLocal(found state) error {
	kubeconfig, err := os.ReadFile(filepath.Join(s.Inventory(), "artifacts/admin.conf"))
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(s.present(servers), func(host string) bool {
		return strings.Contains(string(kubeconfig), "//"+s.Address(host)+":6443")
	}) {
		return errors.New("the exported kubeconfig names no server of the cluster")
	}
	return filepath.Walk(s.Inventory(), func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		name := strings.TrimPrefix(path, s.Inventory()+"/")
		if name == oldTokensFile {
			return nil // it stays from a rotation, which checks it
		}
		if !keptSnapshot.MatchString(name) || (!info.IsDir() && (info.Mode() != 0o600 || info.Size() == 0)) {
			found["operator: file "+name] = info.Mode().String()
		}
		return nil
	})
}

var (
	joinURL = regexp.MustCompile(`https://([0-9.]+):9345`)
	// retiredTokens gains a digest with each rotation.
	retiredTokens = regexp.MustCompile(`,~ *"retired_tokens": \[[^]]*\]`)
	joinArgument  = regexp.MustCompile(`,"--server","[^"]*"`)
)

// normalise takes out of a state what may differ between two good runs.
func (t *trial) normalise(found state) {
	varies := t.varying()
	if t.varies != nil {
		maps.Copy(varies, t.varies(t.site))
	}
	// Each new cluster has a token of its own. A host with another one than the first server's stands out.
	varies[found[t.present(servers)[0]+": token "+dataDir+"/server/token"]] = "TOKEN"
	delete(varies, "")
	for name, value := range found {
		for text, mark := range varies {
			value = strings.ReplaceAll(value, text, mark)
		}
		value = retiredTokens.ReplaceAllString(lastRestore.ReplaceAllString(value, ""), "")
		// A running node may have been started with any server to join, or none.
		value = joinArgument.ReplaceAllString(value, "")
		// Its file may name any other server of the cluster.
		found[name] = joinURL.ReplaceAllStringFunc(value, func(url string) string {
			if slices.ContainsFunc(t.present(servers), func(host string) bool {
				return url == "https://"+t.Address(host)+":9345" && !strings.HasPrefix(name, host+":")
			}) {
				return "ANOTHER-SERVER"
			}
			return url
		})
	}
}
