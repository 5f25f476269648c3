package doctor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/drover-rke2/drover/internal/cluster/identity"
	"github.com/drover-rke2/drover/internal/etcd"
	"github.com/drover-rke2/drover/internal/kube"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/secret"
	"github.com/drover-rke2/drover/internal/spec"
)

var (
	now     = time.Date(2026, 6, 1, 13, 0, 0, 0, time.UTC)
	release = rke2.Version{Major: 1, Minor: 34, Patch: 3, Revision: 3}
)

// world is a healthy cluster of the servers s1, s2 and s3 and the agent a1, bootstrapped an hour ago. It also serves the API.
type world struct {
	*Evidence
	objects []map[string]any
	logs    map[string]string
	// broken is a path that fails, and locked a namespace in which no controller may create Secrets.
	broken, locked string
}

func newWorld() *world {
	state := &observe.State{Hosts: map[string]*observe.Host{}, Nodes: map[string]kube.Node{}}
	w := &world{logs: map[string]string{}, Evidence: &Evidence{
		Now: now, Cluster: &spec.Cluster{}, State: state, Hosts: map[string]*Host{}, Certificates: map[string][]observe.Certificate{},
		InventoryArgs: []string{"-i", "my inventory"}, Scrubber: NewScrubber(new(secret.Masker).Mask),
	}}
	for i, name := range []string{"s1", "s2", "s3", "a1"} {
		server := name[0] == 's'
		node := &spec.Node{Host: name, Name: name, DataDir: rke2.DefaultDataDir, Role: rke2.Role{Etcd: server, ControlPlane: server}}
		probed := &observe.Host{
			Units: map[string]observe.Unit{node.Role.Unit(): {State: "active", Sub: "running"}}, Config: rke2.Config{},
			Install: observe.Install{Version: release}, System: observe.System{Clock: observe.Clock{Asked: now, Read: now, Answered: now}},
			Membership: observe.Membership{
				Identity: identity.OfHash("0123456789abcdef"), NodePassword: true, Server: server, EtcdData: server, EtcdName: name + "-0a",
			},
		}
		w.Hosts[name] = &Host{Since: time.Hour, Manifests: map[string]Manifest{}, Logs: map[string][]string{}}
		if server {
			probed.Etcd, probed.API = observe.Health{OK: true, Running: true}, observe.Health{OK: true, Running: true}
			state.Members, w.Hosts[name].Joined = append(state.Members, etcd.Member{ID: uint64(i + 1), Name: name + "-0a"}), now.Add(-time.Hour)
		}
		w.Cluster.Nodes, state.Hosts[name], state.Nodes[name] = append(w.Cluster.Nodes, node), probed, kube.Node{
			Name: name, Ready: true, Version: release,
		}
	}
	w.workload("daemonsets", "kube-system/rke2-canal", 4, 4, "")
	w.workload("deployments", "kube-system/"+dnsName, 1, 1, "")
	return w
}

// put adds or replaces an object. body is YAML.
func (w *world) put(resource, place, body string) {
	var object map[string]any
	if err := yaml.Unmarshal([]byte("{"+body+"}"), &object); err != nil {
		panic(fmt.Sprint(body, err))
	}
	namespace, name, _ := strings.Cut(place, "/")
	metadata := map[string]any{"namespace": namespace, "name": name, "uid": name, "creationTimestamp": now.Add(-time.Hour)}
	given, _ := object["metadata"].(map[string]any)
	for key, value := range given {
		metadata[key] = value
	}
	object["metadata"], object["at"] = metadata, resource+" "+place
	w.drop(resource, place)
	w.objects = append(w.objects, object)
}

func (w *world) drop(resource, place string) {
	w.objects = slices.DeleteFunc(w.objects, func(o map[string]any) bool { return o["at"] == resource+" "+place })
}

func (w *world) workload(resource, place string, wanted, ready int, container string) {
	_, name, _ := strings.Cut(place, "/")
	w.put(resource, place, fmt.Sprintf(`metadata: {annotations: {meta.helm.sh/release-name: %[1]s}},
  spec: {replicas: %[2]d, selector: {matchLabels: {app: %[1]s}}, template: {spec: {containers: [{name: %[1]s, %[4]s}]}}},
  status: {observedGeneration: 1, desiredNumberScheduled: %[2]d, numberReady: %[3]d, readyReplicas: %[3]d, updatedReplicas: %[2]d}`,
		name, wanted, ready, container))
}

// pod adds a Pod that is not ready to the workload or the Job at place.
func (w *world) pod(place, node, waiting string, age time.Duration) {
	_, owner, _ := strings.Cut(place, "/")
	w.put("pods", place+"-pod", fmt.Sprintf(`owner: %s, metadata: {creationTimestamp: %q}, spec: {nodeName: %q, containers: [{name: main}]},
  status: {phase: Pending, containerStatuses: [{name: main, restartCount: 1, state: {waiting: {reason: %s}}}]}`,
		owner, now.Add(-age).Format(time.RFC3339), node, waiting))
}

// chart adds a HelmChart whose Job has a Pod in that state or, for none, is complete.
func (w *world) chart(name, waiting string, age time.Duration) {
	w.put("helmcharts", "kube-system/"+name, "")
	status := "{conditions: [{type: Complete, status: 'True'}]}"
	if waiting != "" {
		status = "{}"
		w.pod("kube-system/helm-install-"+name, "s1", waiting, age)
	}
	w.put("jobs", "kube-system/helm-install-"+name, fmt.Sprintf("metadata: {creationTimestamp: %q}, status: %s",
		now.Add(-age).Format(time.RFC3339), status))
}

func (w *world) event(kind, place, reason, message string) {
	namespace, name, _ := strings.Cut(place, "/")
	w.put("events", place+kind, fmt.Sprintf("involvedObject: {kind: %s, namespace: %q, name: %s}, reason: %s, message: %q",
		kind, namespace, name, reason, message))
}

func (w *world) unit(host, state, sub string, restarts int, journal ...string) {
	w.State.Hosts[host].Units[w.Cluster.Node(host).Role.Unit()] = observe.Unit{State: state, Sub: sub}
	w.Hosts[host].Restarts, w.Hosts[host].Journal = restarts, journal
}

func (w *world) notReady(name, reason string) {
	w.State.Nodes[name] = kube.Node{Name: name, Reason: reason, Version: release}
}

// Read serves lists one object a page.
func (w *world) Read(_ context.Context, path string, query url.Values) ([]byte, error) {
	parts := strings.Split(path, "/")
	resource := parts[len(parts)-1]
	if resource == w.broken {
		return nil, errors.New("read " + path + ": conversion webhook failed")
	}
	if resource == "log" {
		return []byte(w.logs[parts[6]]), nil
	}
	items := pick.Where(w.objects, func(o map[string]any) bool {
		at := o["at"].(string)
		if len(parts) == 7 {
			return at == parts[5]+" "+parts[4]+"/"+parts[6]
		}
		return strings.HasPrefix(at, resource+" ") &&
			(resource != "pods" || strings.HasSuffix(query.Get("labelSelector"), fmt.Sprint("=", o["owner"])))
	})
	if len(parts) == 7 {
		return json.Marshal(items[0])
	}
	done, next := len(query.Get("continue")), ""
	if done+1 < len(items) {
		next = strings.Repeat("x", done+1)
	}
	return json.Marshal(map[string]any{"metadata": map[string]any{"continue": next}, "items": items[done:min(done+1, len(items))]})
}

func (w *world) ReadNames(ctx context.Context, path string, query url.Values) ([]byte, error) {
	return w.Read(ctx, path, query)
}

func (w *world) MayCreateSecrets(_ context.Context, _, _, namespace string) (bool, error) {
	return namespace != w.locked, nil
}

func (w *world) examine(depth Depth) Report {
	if w.State.Nodes != nil {
		(&gatherer{Evidence: w.Evidence, api: w, depth: depth}).readObjects(context.Background())
	}
	return Examine(w.Evidence)
}

// fault is something planted in a world, the findings that it must cause in their order, and texts that the report must hold.
type fault struct {
	name  string
	plant func(*world)
	want  string
	says  []string
}

func says(texts ...string) []string { return texts }

func checkFaults(t *testing.T, start func() *world, faults []fault) {
	for _, f := range faults {
		t.Run(f.name, func(t *testing.T) {
			w := start()
			f.plant(w)
			report := w.examine(ForFindings)
			text := strings.Join(report.Notes, "\n")
			var got []string
			for _, finding := range report.Findings {
				got, text = append(got, string(finding.Code)+" "+finding.Subject), text+fmt.Sprintln(*finding)
				if finding.Cause == "" || len(finding.Evidence) == 0 || finding.Remedy == "" || finding.Next.Line == "" {
					t.Errorf("incomplete: %+v", finding)
				}
			}
			if diff := cmp.Diff(f.want, strings.Join(got, "; ")); diff != "" {
				t.Errorf("%s\n%s", diff, text)
			}
			for _, want := range f.says {
				if !strings.Contains(text, want) {
					t.Errorf("%q is missing from:\n%s", want, text)
				}
			}
		})
	}
}
