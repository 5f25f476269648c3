package addon

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/drover-rke2/drover/internal/rke2"
)

// Chart is a Helm release for RKE2's Helm controller to install.
type Chart struct {
	// Name is the chart's name in Repo, an oci:// reference or the URL of an archive. Archive stands in for all three.
	Name, Repo, Version string
	Archive             []byte
	Namespace           string
	Values              map[string]any
	Username, Password  string
	// Bootstrap runs the Helm job on a server before there is a Pod network.
	Bootstrap bool
	// OnFailure is Retry if empty. Where the Helm controller cannot retry, the HelmChart says Abort, and drover reopens the release.
	OnFailure rke2.FailurePolicy
	// Privileged says that its Pods need more than Pod Security's baseline allows.
	Privileged bool
}

// Objects returns the HelmChart of a release, after the Secret with its credentials if it has any.
// canRetry says that the Helm controller knows Retry and forceConflicts, which came together.
func (c Chart) Objects(release string, canRetry bool) ([]Object, error) {
	spec := map[string]any{"chart": c.Name, "repo": c.Repo, "version": c.Version, "chartContent": base64.StdEncoding.EncodeToString(c.Archive)}
	maps.DeleteFunc(spec, func(_ string, text any) bool { return text == "" })
	maps.Copy(spec, map[string]any{"targetNamespace": c.Namespace, "createNamespace": true, "failurePolicy": cmp.Or(c.OnFailure, rke2.Retry)})
	if canRetry {
		// Helm 4 applies on the server, where one edit by hand would fail every later upgrade.
		spec["forceConflicts"] = true
	} else if spec["failurePolicy"] == rke2.Retry {
		spec["failurePolicy"] = rke2.Abort
	}
	if c.Bootstrap {
		spec["bootstrap"] = true
	}
	if err := setValues(spec, c.Values); err != nil {
		return nil, err
	}
	var documents []map[string]any
	if c.Username != "" {
		name := release + "-chart-login"
		field, kind, data := "authSecret", "kubernetes.io/basic-auth", map[string]string{"username": c.Username, "password": c.Password}
		if reference, isOCI := strings.CutPrefix(c.Name, "oci://"); isOCI {
			registry, _, _ := strings.Cut(reference, "/")
			login := map[string]string{"auth": base64.StdEncoding.EncodeToString([]byte(c.Username + ":" + c.Password))}
			config, _ := json.Marshal(map[string]any{"auths": map[string]any{registry: login}}) // texts always encode
			field, kind, data = "dockerRegistrySecret", "kubernetes.io/dockerconfigjson", map[string]string{".dockerconfigjson": string(config)}
		}
		spec[field] = map[string]any{"name": name}
		documents = append(documents,
			map[string]any{"apiVersion": "v1", "kind": "Secret", "metadata": inSystem(name), "type": kind, "stringData": data})
	}
	metadata := inSystem(release)
	metadata["annotations"] = map[string]any{releaseKey: release}
	return NewObjects(append(documents,
		map[string]any{"apiVersion": rke2.HelmAPI, "kind": KindChart.Kind, "metadata": metadata, "spec": spec})...)
}

func ChartConfig(chart string, values map[string]any) ([]Object, error) {
	spec := map[string]any{}
	if err := setValues(spec, values); err != nil {
		return nil, err
	}
	return NewObjects(map[string]any{"apiVersion": rke2.HelmAPI, "kind": KindChartConfig.Kind, "metadata": inSystem(chart), "spec": spec})
}

func NewObjects(documents ...map[string]any) ([]Object, error) {
	objects := make([]Object, len(documents))
	for i, document := range documents {
		var err error
		if objects[i], err = NewObject(document); err != nil {
			return nil, err
		}
	}
	return objects, nil
}

func inSystem(name string) map[string]any {
	return map[string]any{"name": name, "namespace": SystemNamespace}
}

func setValues(spec, values map[string]any) error {
	if len(values) == 0 {
		return nil
	}
	text, err := rke2.MarshalYAML(values)
	if err != nil {
		return fmt.Errorf("render the values: %w", err)
	}
	spec["valuesContent"] = string(text)
	return nil
}

// IsRelease reports whether an object is a HelmChart that drover made from a chart add-on.
func (o Object) IsRelease() bool { return o.Ref().Is(KindChart) && o.Annotation(releaseKey) != "" }

// RunsHelm reports whether an object sets off the job of the HelmChart with its name.
func (r Ref) RunsHelm() bool { return r.Is(KindChart) || r.Is(KindChartConfig) }

// Accepted is the delivery in the form that the cluster takes: its Fallback, if the HelmChart's schema is older than the release implies.
func (d Delivery) Accepted(state *State) Delivery {
	if d.Fallback != nil && state != nil && state.Found[d.Name].FellBack {
		d.Addon = *d.Fallback
	}
	return d
}

// MustFallBack reports whether the API server refuses a field that the delivery's Fallback does without.
func (d Delivery) MustFallBack(found Found) bool {
	return d.Fallback != nil && slices.ContainsFunc(d.Objects, func(o Object) bool {
		refusal := found.Live[o.Ref().Key()].Refusal
		return strings.Contains(refusal, "spec.failurePolicy") || strings.Contains(refusal, "spec.forceConflicts")
	})
}

// Downgrades gives a sentence for each chart that a delivery takes to an older version than the cluster or a server's file has.
func (d Delivery) Downgrades(state *State) (losses []string) {
	for _, wanted := range d.Objects {
		ref := wanted.Ref()
		if !ref.Is(KindChart) {
			continue
		}
		have := d.Previous[ref.Key()]
		if state != nil && state.Found[d.Name].Live[ref.Key()].Object != nil {
			have = state.Found[d.Name].Live[ref.Key()].Object
		}
		if was, is := have.Text("spec", "chart"), wanted.Text("spec", "chart"); is == GatewayChart && was == formerGatewayChart {
			continue
		}
		if from, to := have.chartVersion(), wanted.chartVersion(); from != nil && to != nil && to.LessThan(from) {
			losses = append(losses, fmt.Sprintf("Chart versions: %s goes back from %s to %s.", ref.Name, from, to))
		}
	}
	return losses
}

// chartVersion is nil for a HelmChart that names no one version.
func (o Object) chartVersion() *version.Version {
	text := cmp.Or(o.Text("spec", "version"), packedVersion(o.Text("spec", "chartContent")))
	if exact, err := version.ParseSemantic(text); err == nil {
		return exact
	}
	short, _ := version.ParseGeneric(text)
	return short
}

func packedVersion(content string) string {
	packed, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(content)))
	if err != nil {
		return ""
	}
	for archive := tar.NewReader(packed); ; {
		header, err := archive.Next()
		if err != nil {
			return ""
		}
		if _, file, _ := strings.Cut(header.Name, "/"); file == "Chart.yaml" {
			var about struct{ Version string }
			_ = yaml.NewDecoder(archive).Decode(&about) // Helm reports a file that cannot be read
			return about.Version
		}
	}
}
