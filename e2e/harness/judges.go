package harness

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// findDataDir sets $data to RKE2's data folder.
const findDataDir = `data=$(cat /etc/rancher/rke2/config.yaml /etc/rancher/rke2/config.yaml.d/*.y*ml 2>/dev/null |
sed -n 's/^"\?data-dir"\?: *//p' | tail -n 1 | tr -d "\"'"); data=${data:-/var/lib/rancher/rke2}
`

// KubectlOn runs RKE2's kubectl as admin on one server.
func (c *Cluster) KubectlOn(host, stdin string, args ...string) (Result, error) {
	return c.try(host, findDataDir+`"$data/bin/kubectl" --kubeconfig /etc/rancher/rke2/rke2.yaml --request-timeout 20s `+Quote(args...), stdin)
}

// TryKubectl runs kubectl on the first host that runs an API server, and returns its trimmed stdout.
func (c *Cluster) TryKubectl(stdin string, args ...string) (string, error) {
	for _, host := range c.Hosts() {
		if _, err := c.output(host, "pgrep -x kube-apiserver && test -e /etc/rancher/rke2/rke2.yaml", ""); err != nil {
			continue
		}
		result, err := c.KubectlOn(host, stdin, args...)
		if err == nil && result.Code != 0 {
			err = fmt.Errorf("%s: kubectl %s: exit %d\n%s", host, Quote(args...), result.Code, result.Output())
		}
		return strings.TrimSpace(result.Stdout), err
	}
	return "", errors.New("no host runs an API server")
}

// Kubectl is TryKubectl, and requires success.
func (c *Cluster) Kubectl(args ...string) string {
	c.t.Helper()
	out, err := c.TryKubectl("", args...)
	c.must(err)
	return out
}

// Apply applies a manifest.
func (c *Cluster) Apply(manifest string) {
	c.t.Helper()
	_, err := c.TryKubectl(manifest, "apply", "--validate=false", "-f", "-")
	c.must(err)
}

// Nodes returns the cluster's Nodes by name.
func (c *Cluster) Nodes() (map[string]corev1.Node, error) {
	out, err := c.TryKubectl("", "get", "--raw", "/api/v1/nodes")
	if err != nil {
		return nil, err
	}
	var list corev1.NodeList
	if err := json.Unmarshal([]byte(out), &list); err != nil {
		return nil, err
	}
	nodes := map[string]corev1.Node{}
	for _, node := range list.Items {
		nodes[node.Name] = node
	}
	return nodes, nil
}

// ReadyNodes returns the sorted names of the Nodes that are Ready.
func (c *Cluster) ReadyNodes() ([]string, error) {
	nodes, err := c.Nodes()
	var ready []string
	for name, node := range nodes {
		for _, condition := range node.Status.Conditions {
			if condition.Type == corev1.NodeReady && condition.Status == corev1.ConditionTrue {
				ready = append(ready, name)
			}
		}
	}
	slices.Sort(ready)
	return ready, err
}

// Member is a member of an etcd cluster.
type Member struct {
	ID        uint64   `json:"ID,string"`
	Name      string   `json:"name"`
	PeerURLs  []string `json:"peerURLs"`
	IsLearner bool     `json:"isLearner"`
}

// Node is the member's name without its random suffix.
func (m Member) Node() string { return m.Name[:max(0, strings.LastIndex(m.Name, "-"))] }

// Members asks the etcd on a host for its members. It works while the unit is stopped.
func (c *Cluster) Members(host string) ([]Member, error) {
	out, err := c.output(host, findDataDir+`cd "$data/server/tls/etcd" &&
curl -fsS -m 10 --cacert server-ca.crt --cert client.crt --key client.key -d '{}' https://127.0.0.1:2382/v3/cluster/member/list`, "")
	if err != nil {
		return nil, err
	}
	var list struct{ Members []Member }
	err = json.Unmarshal([]byte(out), &list)
	return list.Members, err
}

// Voters returns the sorted node names of the voting members, as the etcd on a host sees them.
func (c *Cluster) Voters(host string) ([]string, error) {
	members, err := c.Members(host)
	var voters []string
	for _, member := range members {
		if !member.IsLearner {
			voters = append(voters, member.Node())
		}
	}
	slices.Sort(voters)
	return voters, err
}

// Exactly returns an error unless got holds the wanted names and no others. It takes a judge's error too.
func Exactly(want ...string) func(got []string, err error) error {
	want = slices.Sorted(slices.Values(want))
	return func(got []string, err error) error {
		if err == nil && !slices.Equal(got, want) {
			return fmt.Errorf("got %v, want %v", got, want)
		}
		return err
	}
}

// AwaitReadyNodes waits until exactly these Nodes are Ready.
func (c *Cluster) AwaitReadyNodes(names ...string) {
	c.t.Helper()
	c.Eventually("the Nodes are Ready", func() error { return Exactly(names...)(c.ReadyNodes()) })
}

// AwaitVoters waits until each of these hosts sees exactly these hosts as etcd's voters.
func (c *Cluster) AwaitVoters(hosts ...string) {
	c.t.Helper()
	for _, host := range hosts {
		c.Eventually(host+" sees the voters", func() error { return Exactly(hosts...)(c.Voters(host)) })
	}
}

// AwaitLeader waits until the etcd on each of these hosts serves a read, as it does once a lost leader has a successor.
func (c *Cluster) AwaitLeader(hosts ...string) {
	c.t.Helper()
	for _, host := range hosts {
		c.Eventually(host+" has a leader", func() error {
			_, err := c.output(host, "curl -fsS -m 3 http://127.0.0.1:2381/health", "")
			return err
		})
	}
}

// Invocations returns each host's InvocationID of its RKE2 unit, which changes at every start. It is empty for a
// unit that never ran. Without arguments it covers all hosts.
func (c *Cluster) Invocations(hosts ...string) map[string]string {
	c.t.Helper()
	return c.onEach(hosts, "systemctl show --value -p InvocationID rke2-server rke2-agent | tr -d '\\n'")
}

// StartTimes returns when each host's RKE2 process last started, in microseconds on a clock that the lab's nodes share.
// It is 0 for a unit that never ran. Without arguments it covers all hosts.
func (c *Cluster) StartTimes(hosts ...string) map[string]int64 {
	c.t.Helper()
	times := map[string]int64{}
	for host, text := range c.onEach(hosts,
		"systemctl show --value -p ExecMainStartTimestampMonotonic rke2-server rke2-agent | sort -n | tail -n 1") {
		micros, err := strconv.ParseInt(text, 10, 64)
		c.must(err)
		times[host] = micros
	}
	return times
}

// installed is what an installer writes, and a running RKE2 does not.
const installed = `/etc /usr/local /opt "$data/server/manifests" "$data/agent/images" "$data/agent/etc/kubelet.conf.d"`

// packagedManifest matches RKE2's own charts. It deletes those of disabled ones some time after each start.
const packagedManifest = `-path '*/server/manifests/rke2-*' -perm 644`

// Stamps maps "host:path" to the inode, change time, mode and size of every file that an installer may write. Any write,
// even of the same content, changes a stamp. Without arguments it covers all hosts.
func (c *Cluster) Stamps(hosts ...string) map[string]string {
	c.t.Helper()
	stamps := map[string]string{}
	for host, list := range c.onEach(hosts,
		findDataDir+"find "+installed+` ! -type d ! \( `+packagedManifest+` \) -printf '%p\t%i %C@ %m %s\n' 2>/dev/null; true`) {
		for line := range strings.SplitSeq(list, "\n") {
			path, stamp, _ := strings.Cut(line, "\t")
			stamps[host+":"+path] = stamp
		}
	}
	return stamps
}

// Changed returns the sorted keys that differ between two answers of a judge, such as Stamps or Invocations.
func Changed[V comparable](before, after map[string]V) []string {
	var keys []string
	for key, value := range after {
		if earlier, ok := before[key]; !ok || earlier != value {
			keys = append(keys, key)
		}
	}
	for key := range before {
		if _, ok := after[key]; !ok {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

// CAHashes returns the SHA-256 of the cluster CA that each host holds, or "" for none. Without arguments it covers all hosts.
func (c *Cluster) CAHashes(hosts ...string) map[string]string {
	c.t.Helper()
	return c.onEach(hosts, findDataDir+`sha256sum "$data/server/tls/server-ca.crt" "$data/agent/server-ca.crt" 2>/dev/null | head -c 64`)
}

func (c *Cluster) onEach(hosts []string, script string) map[string]string {
	c.t.Helper()
	if len(hosts) == 0 {
		hosts = c.Hosts()
	}
	answers := map[string]string{}
	for _, host := range hosts {
		answers[host] = c.Sh(host, script)
	}
	return answers
}
