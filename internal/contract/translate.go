// Package contract turns an inventory in Kubespray's terms into a typed cluster, and answers for every
// variable that it cannot honour. Its decisions are the rows of package table.
package contract

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/contract/table"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/secret"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/inventory"
	"github.com/drover-rke2/drover/inventory/secrecy"
)

// Observed is what the hosts and the release server have told. The zero value translates offline.
type Observed struct {
	// Facts holds the facts of the hosts that were reached, by inventory name.
	Facts map[string]spec.Facts
	// Version is the release that the cluster runs, or is to run.
	Version rke2.Version
}

// Translation is the cluster that an inventory asks for, and the account of its variables.
type Translation struct {
	// Cluster is never nil. After a refusal it is fit only to reach the hosts, and after an access refusal for nothing.
	Cluster *spec.Cluster
	// Findings holds the refusals, then the warnings.
	Findings []Finding
	// Variables says what became of each variable that the inventory sets, sorted by name.
	Variables []Usage

	translator    *translator
	notes         []string
	unknown       func(host string) []string
	unknownAddons []string
	unread        func() []Finding
}

// translator holds what one translation has decided so far.
type translator struct {
	source   source
	observed Observed
	cluster  *spec.Cluster
	findings findings
	// secrets are searched for in all output. The add-ons' objects note which of their fields hold one of noted.
	secrets, noted map[string]bool
	// shared reads the variables of the whole cluster.
	shared *reader
	// version is the release that decides which features there are. It is zero where nothing names one.
	version rke2.Version

	// all holds the settings of every node that knows them, and controlPlane what only API servers get.
	all          settings
	controlPlane controlPlaneExtras
	// endpointNames are the names and addresses that all servers answer to.
	endpointNames []string
	// values holds what has been read, as most hosts share most values.
	values      map[typedValue]value
	inheritance map[string]value
	// unknown names, by host, the variables that wait for facts.
	unknown map[string][]string
	// sources holds the files on the operator's machine that hosts get, by their paths.
	sources map[string]spec.SiteFile
	// noProxyNodes is built once, as all nodes share it.
	noProxyNodes map[bool][]string
	// alter is set in a trial, and may change each value that is read.
	alter func(host string, variable *table.Variable, v value) value
}

func newTranslator(inv *inventory.Inventory, observed Observed) *translator {
	return &translator{
		source: source{inv, inv.Resolver(observed.Context())}, observed: observed, findings: findings{index: map[[3]string]*Finding{}},
		cluster: &spec.Cluster{Protections: table.Protections}, secrets: map[string]bool{}, noted: map[string]bool{}, all: settings{},
		values: map[typedValue]value{}, inheritance: map[string]value{}, unknown: map[string][]string{}, noProxyNodes: map[bool][]string{},
		sources: map[string]spec.SiteFile{},
	}
}

// Translate builds the cluster that an inventory asks for. It connects to nothing and writes nothing.
func Translate(inv *inventory.Inventory, observed Observed) *Translation {
	t := newTranslator(inv, observed)
	readers := t.readGroups()
	if t.shared == nil {
		return t.finish(nil)
	}
	t.build(readers)
	result := t.finish(t.account(readers))
	result.notes = t.shared.notes()
	result.unknown, result.unknownAddons = t.unknownOn, t.unknownAddons()
	result.unread = func() []Finding { return t.findUnread(readers, result.Variables) }
	return result
}

// build decides all of the cluster, once its nodes are known.
func (t *translator) build(readers []*reader) {
	t.readRelease()
	t.readClusterID()
	t.readTokens()
	t.readAuthority()
	t.readDatastore()
	t.all.direct(t.shared, true, func(table.Sink) bool { return true })
	t.readNetwork()
	t.readNodes(readers)
	t.readEndpoint()
	t.readKubeVIP(readers)
	t.readCNI()
	t.readKubeProxy()
	t.readDNS()
	t.readControlPlane()
	t.readAddons()
	t.readOperations()
	for i, node := range t.cluster.Nodes {
		t.configure(readers[i], node)
	}
	t.checkServersAgree()
	t.checkTaints(readers)
	t.readHelmClient()
	t.readOwnAddons()
	t.renderCharts()
}

// Unknown names the variables of a node that were left out, as they wait for facts.
func (t *Translation) Unknown(host string) []string { return t.unknown(host) }

func (t *translator) unknownOn(host string) []string {
	names := slices.Clone(t.unknown[host])
	for _, name := range t.unknown[t.shared.host] {
		if table.Lookup(name).Scope == table.ClusterWide {
			names = appendNew(names, name)
		}
	}
	if len(t.cluster.Node(host).IPs) == 0 {
		names = appendNew(names, t.families()[0].ip)
	}
	return names
}

func (t *translator) finish(variables []Usage) *Translation {
	t.cluster.Secrets = slices.Sorted(maps.Keys(t.secrets))
	var masker secret.Masker
	masker.Add(t.cluster.Secrets...)
	result := &Translation{translator: t, Cluster: t.cluster, Variables: variables, Findings: []Finding{}}
	order := map[string]int{}
	for i, node := range t.cluster.Nodes {
		order[node.Host] = i + 1
	}
	for _, f := range t.findings.list {
		f.Reason = masker.Mask(f.Reason)
		slices.SortStableFunc(f.Hosts, func(a, b string) int { return order[a] - order[b] })
		if f.Hosts = slices.Compact(f.Hosts); f.Variable != "" && len(f.Hosts) > 1 && len(f.Hosts) == len(order) {
			f.Hosts = nil
		}
		result.Findings = append(result.Findings, *f)
	}
	slices.SortStableFunc(result.Findings, func(a, b Finding) int { return strings.Compare(string(a.Severity), string(b.Severity)) })
	return result
}

func (t *translator) refusedAny() bool {
	return slices.ContainsFunc(t.findings.list, func(f *Finding) bool { return f.Severity == Refusal })
}

func (t *translator) hasFacts(host string) bool {
	_, reached := t.observed.Facts[host]
	return reached
}

// keepSecret masks texts from here on. They end up under keys that give them away, so a common word is not searched for.
func (t *translator) keepSecret(texts ...string) {
	for _, text := range texts {
		if text != "" {
			t.noted[text] = true
		}
		if !secrecy.Common(strings.TrimSpace(text)) {
			t.secrets[text] = true
		}
	}
}

// keepSecretsOf masks the secrets of a value from here on.
func (t *translator) keepSecretsOf(v *inventory.Value) {
	for _, text := range v.Secrets {
		if !slices.Contains(v.InTheClear, text) {
			t.keepSecret(text)
		} else if !secrecy.Common(text) {
			t.secrets[text] = true
		}
	}
	for _, text := range v.Inconspicuous {
		t.secrets[text], t.noted[text] = true, true
	}
}

// needRelease refuses a variable whose feature the release lacks.
func (t *translator) needRelease(r *reader, name, feature string, since rke2.Since) {
	if !since.Has(t.version) {
		r.refuse(name, "%s needs RKE2 %s, and the release is %s", feature, since, t.version).instead("Upgrade the cluster first.")
	}
}

// yamlFile renders a file. Values come from YAML, so a failure is a refusal of the inventory.
func (t *translator) yamlFile(path string, documents ...any) rke2.File {
	file := rke2.File{Path: path, Mode: 0o600, Content: []byte(rke2.Header)}
	for i, document := range documents {
		text, err := rke2.MarshalYAML(document)
		if err != nil {
			t.shared.refuse("", "cannot render %s: %v", path, err)
		}
		if i > 0 {
			file.Content = append(file.Content, "---\n"...)
		}
		file.Content = append(file.Content, text...)
	}
	return file
}

// addManifest puts objects into one file of the servers' manifests folder.
func (t *translator) addManifest(name string, objects ...any) {
	t.cluster.Manifests = append(t.cluster.Manifests, t.yamlFile(name+".yaml", objects...))
}

func (t *translator) renderCharts() {
	for _, chart := range table.ChartSinks {
		if len(t.all[chart]) == 0 {
			continue
		}
		file, err := rke2.ChartConfig(string(chart), t.workableValues(string(chart), t.all[chart], t.refuseValue(chart)), t.version)
		if err != nil {
			t.shared.refuse("", "%v", err)
			continue
		}
		t.cluster.Manifests = append(t.cluster.Manifests, file)
	}
	slices.SortFunc(t.cluster.Manifests, func(a, b rke2.File) int { return strings.Compare(a.Path, b.Path) })
}

// tree is a level of a YAML document.
type tree = map[string]any

// object makes a Kubernetes object from its identity and its other fields.
func object(apiVersion, kind, namespace, name string, fields tree) tree {
	metadata := tree{"name": name}
	if namespace != "" {
		metadata["namespace"] = namespace
	}
	return merged(tree{"apiVersion": apiVersion, "kind": kind, "metadata": metadata}, fields)
}

func texts[T fmt.Stringer](values []T) []string { return pick.Map(values, T.String) }

// configure decides a node's files and preparation. Only its own variables and the cluster's count,
// so that other nodes coming and going cause it no restart.
func (t *translator) configure(r *reader, node *spec.Node) {
	runs := func(sink table.Sink) bool {
		switch sink {
		case table.APIServerArgs, table.ControllerManagerArgs, table.SchedulerArgs:
			return node.Role.ControlPlane
		case table.EtcdArgs:
			return node.Role.Etcd
		case table.KubeVIP:
			return false
		}
		return true
	}
	s := settings{table.Config: maps.Clone(t.all[table.Config])}
	for _, sink := range table.ArgumentSinks {
		if runs(sink) {
			s[sink] = maps.Clone(t.all[sink])
		}
	}
	s.direct(r, false, runs)
	if node.Role.Server() {
		t.addServerNames(r, node, s)
	}
	if node.Role.ControlPlane {
		t.addControlPlane(r, node, s)
	}
	if node.Role.Etcd {
		r.addEtcd(s)
	}
	r.addKubelet(node, s)
	r.addResolver(node, s)
	t.addRuntime(r, node, s)
	node.Registries = t.readRegistries(r, node)
	node.Proxy = t.readProxy(r)
	if r.Text("preinstall_selinux_state") == "enforcing" ||
		(!r.given("preinstall_selinux_state") && t.observed.Facts[node.Host].SELinuxEnforced) {
		s.set(table.Config, "selinux", true)
	}

	node.Config = rke2.Config{}
	for key, data := range s[table.Config] {
		if known, _ := rke2.LookupConfigKey(key); node.Role.Server() || !known.ServerOnly {
			node.Config[key] = data
		}
	}
	for _, sink := range table.ArgumentSinks {
		if len(s[sink]) > 0 {
			node.Config[string(sink)] = flagList(s[sink])
		}
	}
	t.addRawConfig(r, node)
	r.fitStaticPods(node)
	t.addPreparation(r, node)
	t.readSite(r, node)
}
