package addons

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"strings"

	"gopkg.in/yaml.v3"
	"k8s.io/apimachinery/pkg/util/version"
)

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
