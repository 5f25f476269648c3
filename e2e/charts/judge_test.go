package charts

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/drover-rke2/drover/e2e/internal/cache"
	"github.com/drover-rke2/drover/e2e/lab"
)

const crdKind, enforce = "CustomResourceDefinition", "pod-security.kubernetes.io/enforce"

// judge finds what would keep a cluster's charts from working.
type judge struct {
	dir, helm  string
	api        *api
	charts     memo[*chart]
	renderings memo[*rendering]
	verdicts   memo[struct{}]
}

func newJudge(t *testing.T, dir string) *judge {
	helm, helmErr := lab.Helm()
	server, serverErr := lab.APIServer(os.Stderr)
	if err := cmp.Or(helmErr, serverErr); err != nil {
		if os.Getenv("CI") == "true" || os.Getenv("RKE2_CHARTS") != "" {
			t.Fatal(err)
		}
		t.Skip(err)
	}
	return &judge{dir: dir, helm: helm, api: startAPI(t, server)}
}

func (j *judge) faults(c *cluster) (faults []string) {
	objects := slices.Clone(c.objects)
	for _, r := range c.deployed(filepath.Join(j.dir, c.version)) {
		made, err := j.render(c, r)
		if err != nil {
			faults = append(faults, fmt.Sprintf("%s: %v", r.name, err))
			continue
		}
		for _, fault := range made.faults {
			faults = append(faults, r.name+": "+fault)
		}
		for _, o := range made.objects {
			o.namespace = r.namespace
			objects = append(objects, o)
		}
	}
	return slices.Concat(faults, j.refusals(c, objects), j.clashes(objects), dnsFaults(c.config, objects), multusFaults(c.config, objects))
}

func (j *judge) render(c *cluster, r release) (*rendering, error) {
	dir := filepath.Join(j.dir, c.version, r.chart)
	if r.version != "" {
		dir = filepath.Join(j.dir, "catalogue", r.chart)
	}
	source, err := j.charts.get(dir, func() (*chart, error) { return loadChart(dir) })
	if err != nil {
		return nil, err
	}
	if r.version != "" && r.version != source.version {
		return nil, fmt.Errorf("drover asks for %s, and %s has %s", r.version, dir, source.version)
	}
	// Charts go by the minor version alone.
	args := []string{"--kube-version", c.version[:strings.LastIndex(c.version, ".")] + ".0"}
	if r.injected {
		args = append(args, c.config.globals()...)
	}
	return j.renderings.get(fmt.Sprintf("%s %#v %q", source.key, r, args), func() (*rendering, error) {
		made, err := source.render(j.helm, r, append(args, "--api-versions", strings.Join(j.api.kinds, ",")))
		if err != nil {
			return nil, err
		}
		secret := tree{"apiVersion": "v1", "kind": "Secret", "metadata": tree{"name": "sh.helm.release.v1." + r.name + ".v1"},
			"data": tree{"release": base64.StdEncoding.EncodeToString(made.stored)}}
		if err := j.api.try(secret, system, nil); err != nil {
			made.faults = append(made.faults, fmt.Sprintf("Helm cannot store the release, of %d bytes: %v", len(made.stored), err))
		}
		return made, nil
	})
}

// refusals submits every object, and a Pod for each workload, since Pod Security only warns of the workload itself.
func (j *judge) refusals(c *cluster, objects []object) (faults []string) {
	definitions, labels := map[schema.GroupKind]*object{}, map[string]map[string]string{}
	for _, o := range objects {
		switch o.GetKind() {
		case crdKind:
			definitions[schema.GroupKind{Group: o.text("spec", "group"), Kind: o.text("spec", "names", "kind")}] = &o
		case "Namespace":
			labels[o.GetName()] = o.GetLabels()
		}
	}
	for _, o := range objects {
		kind := o.GroupVersionKind().GroupKind()
		if kind.Group == "cilium.io" && slices.Contains(c.config.CNI, "cilium") {
			continue // its operator brings the definitions, not its chart
		}
		space := map[string]string{}
		if _, isWorkload := podOf(o); isWorkload {
			if c.config.Profile == "" {
				space[enforce] = "privileged" // RKE2's default without CIS
			}
			maps.Copy(space, labels[o.home()])
			maps.DeleteFunc(space, func(key, _ string) bool { return !strings.HasPrefix(key, enforce) })
		}
		key := []string{o.source, o.home(), fmt.Sprint(space)}
		if definitions[kind] != nil {
			key = append(key, definitions[kind].source)
		}
		_, err := j.verdicts.get(cache.Key(key...), func() (none struct{}, _ error) {
			namespace, err := j.api.namespace(o.home(), space)
			if err == nil {
				err = j.api.try(o.Object, namespace, definitions[kind])
			}
			if pod, isWorkload := podOf(o); isWorkload && err == nil {
				err = j.api.try(pod, namespace, nil)
			}
			return none, err
		})
		if err != nil {
			faults = append(faults, fmt.Sprintf("%s: %s: %v", o.owner, o, err))
		}
	}
	return faults
}

func podOf(o object) (tree, bool) {
	path, isWorkload := map[string]string{
		"Pod": "spec", "CronJob": "spec.jobTemplate.spec.template.spec",
		"Deployment": "spec.template.spec", "DaemonSet": "spec.template.spec", "StatefulSet": "spec.template.spec", "Job": "spec.template.spec",
	}[o.GetKind()]
	spec, _, _ := unstructured.NestedFieldNoCopy(o.Object, strings.Split(path, ".")...)
	return tree{"apiVersion": "v1", "kind": "Pod", "metadata": tree{"name": o.GetName()}, "spec": spec}, isWorkload
}

// clashes finds objects with two owners: Helm installs nothing over what is another's.
func (j *judge) clashes(objects []object) (faults []string) {
	owners := map[string]string{}
	for _, o := range objects {
		if !o.owned {
			continue
		}
		kind := o.GroupVersionKind().GroupKind()
		key := kind.String() + " " + o.GetName()
		if mapping, err := j.api.mapper.RESTMapping(kind); err == nil && mapping.Scope == meta.RESTScopeNamespace {
			key += " " + o.home()
		} else if err != nil {
			key += " " + o.GetNamespace()
		}
		if other, taken := owners[key]; taken && other != o.owner {
			faults = append(faults, fmt.Sprintf("%s: %s is also in %s", o.owner, o, other))
		}
		owners[key] = o.owner
	}
	return faults
}

func dnsFaults(config serverConfig, objects []object) (faults []string) {
	first, _, _ := strings.Cut(config.DNS, ",")
	asked := first
	for _, arg := range config.Kubelet {
		if own, isDNS := strings.CutPrefix(arg, "cluster-dns="); isDNS {
			asked = own
		}
	}
	if config.podRange(strings.Contains(asked, ":")) == "" {
		faults = append(faults, fmt.Sprintf("pods in %s cannot reach their resolver, %s", config.Pods, asked))
	}
	answers := slices.Contains(config.Disable, "rke2-coredns")
	for _, o := range objects {
		answers = answers || o.GetKind() == "Service" && o.text("spec", "clusterIP") == first ||
			o.GetKind() == "CiliumLocalRedirectPolicy" && o.text("spec", "redirectFrontend", "addressMatcher", "ip") == first
		// With a slash, it only starts a name, such as a provisioner's.
		if !strings.Contains(o.source, config.Domain) && o.GetKind() != crdKind &&
			strings.Count(o.source, "cluster.local") > strings.Count(o.source, "cluster.local/") {
			faults = append(faults, fmt.Sprintf("%s: %s names cluster.local, and the domain is %s", o.owner, o, config.Domain))
		}
	}
	if !answers {
		faults = append(faults, "no Service answers DNS at "+first)
	}
	return faults
}

func multusFaults(config serverConfig, objects []object) []string {
	if slices.Contains(config.CNI, "multus") &&
		slices.ContainsFunc(objects, func(o object) bool {
			return o.GetName() == "cilium-config" && o.text("data", "cni-exclusive") == "true"
		}) {
		return []string{"Cilium is exclusive, so it removes Multus's configuration"}
	}
	return nil
}
