package contract

import (
	"cmp"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/addon"
	"github.com/drover-rke2/drover/internal/addon/disk"
	"github.com/drover-rke2/drover/internal/contract/table"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/words"
	"github.com/drover-rke2/drover/inventory"
)

const addonsVariable = "rke2_addons"

var (
	// A job's name, helm-install-NAME, must fit into a label.
	addonName     = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]{0,46}[a-z0-9])?$`)
	namespaceName = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$`)

	addonSources = []string{"manifests", "kustomize", "chart", "chart_config", "catalogue"}
	valuesKeys   = []string{"values_files", "values"}
	releaseKeys  = []string{"repo", "version", "namespace", "username", "password", "bootstrap", "failure_policy"}
	addonKeys    = slices.Concat([]string{"name", "enabled", "needs", "wait"}, addonSources, releaseKeys, valuesKeys)
)

// draft is an add-on before it is rendered.
type draft struct {
	name string
	// from is where a finding about it belongs.
	from    entry
	objects []addon.Object
	// chart is set for a release, and configures for the values of a packaged chart.
	chart             *addon.Chart
	configures        string
	needs             []string
	onRequest, noWait bool
}

type addonReader struct {
	*translator
	files  disk.Reader
	drafts []*draft
	policy addon.IngressPolicy
	// off holds the entries that are not enabled.
	off []string
}

// readOwnAddons reads the add-ons that RKE2 does not bundle. It comes after all that gives packaged charts their values.
func (t *translator) readOwnAddons() {
	a := &addonReader{translator: t}
	a.files = disk.Reader{Render: a.renderTemplate}
	// Only the add-ons' own secrets are noted in their objects, so that no other variable changes their files.
	clear(t.noted)

	a.readSwitches()
	a.readEntries()
	a.readGitOps()
	a.readIngressPolicy()
	a.leaveGatewayAPIToTraefik()
	a.admitPrivileged()
	list := a.render(slices.Sorted(maps.Keys(t.noted)))
	if t.refusedAny() || len(t.unknownAddons()) > 0 {
		t.cluster.Addons = list
		return
	}
	var err error
	if t.cluster.Addons, err = addon.Order(list); err != nil {
		t.shared.refuse(addonsVariable, "%v", err)
	}
}

func (t *translator) unknownAddons() []string {
	return slices.DeleteFunc(slices.Clone(t.unknown[t.shared.host]), func(name string) bool {
		return name != addonsVariable && name != gitopsVariable && name != "metallb_config"
	})
}

// UnknownAddons names the add-on variables that were left out in whole or in part, as they wait for facts.
func (t *Translation) UnknownAddons() []string { return t.unknownAddons }

func (a *addonReader) renderTemplate(template string) ([]byte, error) {
	host := a.shared.host
	rendered, err := a.source.Render(host, template)
	if errors.Is(err, inventory.ErrNeedsFacts) && !a.hasFacts(host) {
		a.unknown[host] = appendNew(a.unknown[host], addonsVariable)
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	a.keepSecretsOf(rendered)
	if text, isText := rendered.Data.(string); isText {
		return []byte(text), nil
	}
	return rke2.MarshalYAML(rendered.Data)
}

func (a *addonReader) find(name string) *draft {
	return pick.First(a.drafts, func(d *draft) bool { return d.name == name })
}

// add refuses a name that is taken.
func (a *addonReader) add(d *draft) *draft {
	if other := a.find(d.name); other != nil {
		d.from.refuse("there is already an add-on %s, from %s", d.name, other.from.variable)
	} else {
		a.drafts = append(a.drafts, d)
	}
	return d
}

// addObjects adds an add-on of objects that drover has built.
func (a *addonReader) addObjects(from entry, name string, objects []addon.Object, err error, needs ...string) *draft {
	if err != nil {
		from.refuse("%v", err)
	}
	return a.add(&draft{name: name, from: from, objects: objects, needs: needs})
}

func (a *addonReader) fromCatalogue(from entry, name, listed string) *draft {
	chart, _ := addon.Catalogue(listed)
	// Flux's controllers call each other by their full names. No other chart of the catalogue does.
	if domain := a.cluster.Network.Domain; listed == addon.Flux && domain != "cluster.local" {
		chart.Values = merged(chart.Values, tree{"clusterDomain": domain})
	}
	return &draft{name: name, from: from, chart: &chart}
}

func (a *addonReader) readEntries() {
	switched := slices.Clone(a.drafts)
	for _, e := range a.shared.entriesOf(addonsVariable, addonKeys...) {
		if !e.require("name") {
			continue
		}
		name := e.text("name", table.Text)
		if !addonName.MatchString(name) {
			e.refuse("name must be at most 48 lower-case letters, digits and dashes")
			continue
		}
		if e.place = name + ": "; e.get("enabled", table.Bool) == false {
			a.off = append(a.off, name)
			continue
		}
		sources := pick.Where(addonSources, e.has)
		var d *draft
		if i := slices.IndexFunc(switched, func(d *draft) bool { return d.name == name && d.chart != nil }); i >= 0 && len(sources) == 0 {
			// An entry with the name of a switch's chart adds to it.
			d = switched[i]
			switched = slices.Delete(switched, i, i+1)
			a.readRelease(e, d.chart)
		} else if d = a.readSource(e, name, sources); d != nil {
			a.add(d)
		} else {
			continue
		}
		d.needs, d.noWait = appendNew(d.needs, e.words("needs")...), e.get("wait", table.Bool) == false
	}
}

// readSource returns nil for an entry that it refuses.
func (a *addonReader) readSource(e entry, name string, sources []string) *draft {
	if _, listed := addon.Catalogue(name); listed && len(sources) == 0 {
		sources = []string{"catalogue"}
	}
	if len(sources) != 1 {
		e.refuse("needs exactly one of %s", strings.Join(addonSources, ", "))
		return nil
	}
	kind, location := sources[0], e.text(sources[0], table.Text)
	if location == "" && e.has(kind) {
		return nil // refused as no text
	}
	foreign := map[string][]string{"manifests": slices.Concat(releaseKeys, valuesKeys), "chart_config": releaseKeys}
	foreign["kustomize"] = foreign["manifests"]
	if stray := pick.Where(foreign[kind], e.has); len(stray) > 0 {
		e.refuse("%s does not take %s", kind, words.List(stray))
	}
	d := &draft{name: name, from: e}
	var err error
	switch kind {
	case "manifests":
		d.objects, err = readAt(a.shared, location, a.files.Manifests)
	case "kustomize":
		d.objects, err = readAt(a.shared, location, a.files.Kustomize)
	case "chart_config":
		d.configures = location
		a.checkDefaultClass(e, location)
		d.objects, err = addon.ChartConfig(location, a.workableValues(location, a.layerValues(e, a.all[table.Sink(location)]), e.refuseValue))
		if !slices.Contains(rke2.PackagedCharts, location) {
			e.refuse("RKE2 packages no chart %s", location).
				instead(Suggest(location, rke2.PackagedCharts, "They are "+strings.Join(rke2.PackagedCharts, ", ")+"."))
		} else if slices.Contains(a.cluster.UnmanagedCharts, location) {
			e.refuse("rke2_unmanaged_charts says that the values of %s are not drover's to write", location).instead("Keep one of the two.")
		}
	case "catalogue":
		location = cmp.Or(location, name)
		if names := addon.CatalogueNames(); !slices.Contains(names, location) {
			e.refuse("the catalogue has no %s", location).instead(Suggest(location, names, "It has "+strings.Join(names, ", ")+"."))
			return nil
		}
		d = a.fromCatalogue(e, name, location)
		a.readRelease(e, d.chart)
	case "chart":
		d.chart = &addon.Chart{Name: location, Namespace: name}
		a.readRelease(e, d.chart)
		err = a.locateChart(d.chart)
	}
	if err == nil && d.chart == nil && len(d.objects) == 0 && len(a.unknownAddons()) == 0 {
		err = errors.New(location + " holds no object; 'drover addons prune' is the way to delete all of an add-on")
	}
	if err != nil {
		e.refuse("%v", err)
	}
	return d
}

// readAt reads what a path in rke2_addons leads to.
func readAt[T any](r *reader, path string, read func(path string) (T, error)) (nothing T, err error) {
	if path, err = r.locate(addonsVariable, path); err != nil {
		return nothing, err
	}
	return read(path)
}

// locateChart packs a chart that is on the disk, and wants a version of any other.
func (a *addonReader) locateChart(chart *addon.Chart) (err error) {
	switch isURL := strings.HasPrefix(chart.Name, "https://") || strings.HasPrefix(chart.Name, "http://"); {
	case isURL: // it names its own version
	case chart.Repo != "" || strings.HasPrefix(chart.Name, "oci://"):
		if chart.Version == "" {
			err = errors.New("needs a version: without one, each run of the Helm job could install another")
		}
	case chart.Version != "":
		err = errors.New("has a version but no repo; a chart on the disk has its version in Chart.yaml")
	default:
		chart.Archive, err = readAt(a.shared, chart.Name, a.files.Chart)
		chart.Name = ""
	}
	return err
}

// readRelease lays an entry's settings over a chart's.
func (a *addonReader) readRelease(e entry, chart *addon.Chart) {
	if repo := e.text("repo", table.URL); repo != "" {
		name := chart.Name[strings.LastIndex(chart.Name, "/")+1:]
		if chart.Name, chart.Repo = name, repo; strings.HasPrefix(repo, "oci://") {
			chart.Name, chart.Repo = strings.TrimSuffix(repo, "/")+"/"+name, ""
		}
	}
	if _, isNumber := e.fields["version"].(float64); isNumber {
		e.refuse("version must be in quotes, since YAML reads 1.10 as 1.1")
	}
	chart.Version = cmp.Or(e.text("version", table.Text), chart.Version)
	chart.Namespace = cmp.Or(e.text("namespace", table.Text), chart.Namespace)
	if e.has("username") || e.has("password") {
		e.require("username", "password")
	}
	chart.Username, chart.Password, chart.Bootstrap = e.text("username", table.Text), e.secret("password"), e.on("bootstrap")
	chart.OnFailure = rke2.FailurePolicy(e.text("failure_policy", table.Text))
	if !slices.Contains([]rke2.FailurePolicy{"", rke2.Retry, rke2.Abort, rke2.Reinstall}, chart.OnFailure) {
		e.refuse("failure_policy must be retry, abort or reinstall")
	}
	chart.Values = a.layerValues(e, chart.Values)
}

// layerValues lays each values file, and then the values, over base. A null stays, for Helm to drop the chart's default.
func (a *addonReader) layerValues(e entry, base tree) tree {
	for _, file := range e.words("values_files") {
		values, err := readAt(a.shared, file, a.files.Values)
		if err != nil {
			e.refuse("%v", err)
		}
		base = merged(base, values)
	}
	return merged(base, e.entry("values").fields)
}
