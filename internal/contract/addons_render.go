package contract

import (
	"errors"
	"slices"

	"github.com/drover-rke2/drover/internal/addon"
	"github.com/drover-rke2/drover/internal/contract/table"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/rke2"
)

// render refuses an object with two owners, and an Ingress that offends against the policy.
func (a *addonReader) render(secrets []string) []addon.Addon {
	if len(a.drafts) == 0 {
		return nil
	}
	owners := map[string]string{}
	for _, file := range a.cluster.Manifests {
		objects, _ := addon.Parse(file.Content) // what does not parse owns nothing
		for _, object := range objects {
			owners[object.Ref().Key()] = "drover's " + file.Path
		}
	}
	var list []addon.Addon
	for _, d := range a.drafts {
		canRetry := rke2.KeepPolicy(a.version) == rke2.Retry
		made, err := a.renderDraft(d, canRetry, secrets)
		for _, object := range made.Objects {
			a.checkObject(d, object, owners)
		}
		if err != nil {
			d.from.refuse("%v", err)
			continue
		}
		if d.chart != nil && canRetry {
			fallback, _ := a.renderDraft(d, false, secrets) // it only has fewer fields
			made.Fallback = &fallback
		}
		if d.configures != "" {
			// The file also goes with the other chart configs, since a CNI needs its values before the first start.
			made.File = addon.ConfigFileOf(d.configures)
			a.cluster.Manifests = append(a.cluster.Manifests, rke2.File{Path: made.File, Mode: 0o600, Content: made.Content})
			delete(a.all, table.Sink(d.configures))
		}
		list = append(list, made)
	}
	for _, addon := range list {
		for _, need := range addon.Needs {
			if other := a.find(need); other != nil && other.onRequest && !addon.OnRequest {
				a.find(addon.Name).from.refuse("needs %s, which only 'drover gitops bootstrap' installs", need).
					instead("List " + need + " in rke2_addons too.")
			}
		}
	}
	return list
}

func (a *addonReader) renderDraft(d *draft, canRetry bool, secrets []string) (addon.Addon, error) {
	objects := d.objects
	for _, object := range objects {
		a.keepChart(object)
	}
	if d.chart != nil {
		if !namespaceName.MatchString(d.chart.Namespace) {
			return addon.Addon{}, errors.New("the namespace must be at most 63 lower-case letters, digits and dashes")
		}
		d.chart.Values = a.workableValues("", d.chart.Values, d.from.refuseValue)
		release, err := d.chart.Objects(d.name, canRetry)
		if err != nil {
			return addon.Addon{}, err
		}
		objects = slices.Concat(objects, release)
	}
	made, err := addon.New(d.name, objects, secrets)
	made.Needs = pick.Where(d.needs, func(need string) bool { return !slices.Contains(a.off, need) || a.find(need) != nil })
	made.OnRequest, made.NoWait = d.onRequest, d.noWait
	made.Retries = d.configures != "" || d.chart != nil && d.chart.OnFailure != rke2.Abort
	return made, err
}

func (a *addonReader) checkObject(d *draft, object addon.Object, owners map[string]string) {
	ref := object.Ref()
	packaged := ref.Namespace == addon.SystemNamespace && slices.Contains(rke2.PackagedCharts, ref.Name)
	switch owner := owners[ref.Key()]; {
	case owner == "the add-on "+d.name:
		d.from.refuse("has %s twice", ref)
	case owner != "":
		d.from.refuse("%s is also in %s", ref, owner).instead("An object has one owner: keep it in one of the two.")
	case packaged && ref.Is(addon.KindChart):
		d.from.refuse("%s is RKE2's own", ref).instead("Give it values with chart_config.")
	case packaged && ref.Is(addon.KindChartConfig) && d.configures == "" && len(a.all[table.Sink(ref.Name)]) > 0:
		d.from.refuse("%s is also made from the inventory's variables", ref).instead("Give it values with chart_config, which go over those.")
	case ref.Key() == (addon.Ref{APIVersion: "v1", Kind: "ConfigMap", Namespace: addon.SystemNamespace, Name: addon.LedgerName}).Key():
		d.from.refuse("%s is drover's ledger", ref)
	}
	owners[ref.Key()] = "the add-on " + d.name
	if err := a.policy.Check(object); err != nil {
		d.from.refuse("%s refuses %v", policyVariable, err)
	}
}
