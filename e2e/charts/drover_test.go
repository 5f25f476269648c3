package charts

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

const drover, system = "../../bin/drover", "kube-system"

var errRefused = errors.New("drover refuses the inventory")

// cluster is what drover gives the first server.
type cluster struct {
	version  string
	config   serverConfig
	releases []release
	// objects are those of the manifests and add-ons that are not for the Helm controller.
	objects []object
}

type serverConfig struct {
	Pods     string   `json:"cluster-cidr"`
	Services string   `json:"service-cidr"`
	DNS      string   `json:"cluster-dns"`
	Domain   string   `json:"cluster-domain"`
	Registry string   `json:"system-default-registry"`
	Cloud    string   `json:"cloud-provider-name"`
	Profile  string   `json:"profile"`
	CNI      []string `json:"cni"`
	Ingress  []string `json:"ingress-controller"`
	Disable  []string `json:"disable"`
	Kubelet  []string `json:"kubelet-arg"`
}

// release is a HelmChart. That of a packaged chart has no version.
type release struct {
	name, chart, version, namespace string
	values                          tree
	// injected is set where RKE2 adds the cluster's settings to the values.
	injected bool
}

func packaged(chart string, values tree) release {
	return release{name: chart, chart: chart, namespace: system, values: values, injected: true}
}

func render(dir string, own tree, version, profile string) (*cluster, error) {
	vars := tree{"rke2_version": version, "enable_nodelocaldns": false}
	if maps.Copy(vars, own); profile != "" {
		vars["rke2_profile"] = profile
	}
	text, err := yaml.Marshal(tree{"all": tree{"vars": vars, "children": tree{
		"kube_control_plane": tree{"hosts": tree{"server1": tree{"ip": "192.0.2.11", "ip6": "2001:db8::11"}}},
		"etcd":               tree{"hosts": tree{"server1": nil}},
		"kube_node":          tree{"hosts": tree{"agent1": tree{"ip": "192.0.2.21", "ip6": "2001:db8::21"}}},
	}}})
	hosts := filepath.Join(dir, "hosts.yml")
	if err := errors.Join(err, os.WriteFile(hosts, text, 0o600)); err != nil {
		return nil, err
	}
	c := &cluster{version: version}
	// A chart's values may be both a server's file and an add-on.
	manifests := map[string]string{}
	for _, command := range [][]string{{"render", "server1"}, {"addons", "render"}} {
		out, err := run(nil, drover, append(command, "-i", hosts, "-o", "json", "--show-secrets")...)
		if exit := (*exec.ExitError)(nil); errors.As(err, &exit) && exit.ExitCode() == 3 {
			return nil, fmt.Errorf("%w: %w", errRefused, err)
		} else if err != nil {
			return nil, err
		}
		var files []struct{ Path, File, Content string }
		if err := json.Unmarshal(out, &files); err != nil {
			return nil, err
		}
		for _, file := range files {
			if file.Path == "/etc/rancher/rke2/config.yaml" {
				if err := yaml.Unmarshal([]byte(file.Content), &c.config); err != nil {
					return nil, err
				}
			} else if file.File != "" || strings.Contains(file.Path, "/server/manifests/") {
				manifests[filepath.Base(cmp.Or(file.File, file.Path))] = file.Content
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(manifests)) {
		if err := c.add(name, manifests[name]); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	return c, nil
}

func (c *cluster) add(file, content string) error {
	objects, err := parse(file, content)
	for _, o := range objects {
		if o.GetAPIVersion() != "helm.cattle.io/v1" {
			c.objects = append(c.objects, o)
			continue
		}
		r := packaged(o.GetName(), nil)
		if o.GetKind() == "HelmChart" {
			r.chart, r.version = filepath.Base(o.text("spec", "chart")), o.text("spec", "version")
			r.namespace = cmp.Or(o.text("spec", "targetNamespace"), system)
			r.injected = o.GetAnnotations()["rke2.cattle.io/inject-cluster-config"] != "false"
		}
		err = errors.Join(err, yaml.Unmarshal([]byte(o.text("spec", "valuesContent")), &r.values))
		c.releases = append(c.releases, r)
	}
	return err
}

// deployed adds the packaged charts that run without values of drover's. dir holds those of the cluster's release.
func (c *cluster) deployed(dir string) []release {
	names := []string{"rke2-coredns", "rke2-metrics-server"}
	for _, choice := range slices.Concat(c.config.CNI, c.config.Ingress) {
		if choice != "none" {
			names = append(names, "rke2-"+choice)
		}
	}
	if c.config.Cloud == "rancher-vsphere" {
		names = append(names, "rancher-vsphere-cpi", "rancher-vsphere-csi")
	}
	// Not every release has these.
	optional := []string{"rke2-snapshot-controller", "rke2-snapshot-controller-crd", "rke2-snapshot-validation-webhook",
		"rke2-runtimeclasses", "rke2-security-responder"}
	for _, name := range names {
		optional = append(optional, name+"-crd")
	}
	for _, name := range optional {
		if _, err := os.Stat(filepath.Join(dir, name)); err == nil {
			names = append(names, name)
		}
	}
	all := slices.Clone(c.releases)
	for _, name := range names {
		if !slices.Contains(c.config.Disable, name) && !slices.ContainsFunc(all, func(r release) bool { return r.name == name }) {
			all = append(all, packaged(name, nil))
		}
	}
	return all
}

func (c serverConfig) podRange(v6 bool) string {
	for cidr := range strings.SplitSeq(c.Pods, ",") {
		if strings.Contains(cidr, ":") == v6 {
			return cidr
		}
	}
	return ""
}

// globals are the arguments that RKE2's spec.set becomes.
func (c serverConfig) globals() []string {
	args := []string{"--set", "global.prime.enabled=false"}
	for _, pair := range [][2]string{
		{"clusterCIDR", c.Pods}, {"clusterCIDRv4", c.podRange(false)}, {"clusterCIDRv6", c.podRange(true)}, {"serviceCIDR", c.Services},
		{"clusterDNS", c.DNS}, {"clusterDomain", c.Domain}, {"rke2DataDir", "/var/lib/rancher/rke2"},
		{"systemDefaultIngressClass", c.Ingress[0]}, {"systemDefaultRegistry", c.Registry}, {"cattle.systemDefaultRegistry", c.Registry},
	} {
		args = append(args, "--set-string", "global."+pair[0]+"="+strings.ReplaceAll(pair[1], ",", `\,`))
	}
	return args
}

type tree = map[string]any

// object is shared between tests, and never changed.
type object struct {
	*unstructured.Unstructured
	// owner is the release or the file that it comes from.
	owner string
	// namespace is that of its release.
	namespace string
	source    string
	// owned is unset for what Helm passes over if it exists: hooks, and the files of a chart's crds folder.
	owned bool
}

func (o object) text(path ...string) string {
	text, _, _ := unstructured.NestedString(o.Object, path...)
	return text
}

func (o object) home() string { return cmp.Or(o.GetNamespace(), o.namespace, "default") }

func (o object) String() string { return o.GetKind() + " " + o.GetName() }

func run(stdin []byte, program string, args ...string) ([]byte, error) {
	var stderr bytes.Buffer
	cmd := exec.Command(program, args...)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w: %s", filepath.Base(program), err, bytes.TrimSpace(stderr.Bytes()))
	}
	return out, nil
}
