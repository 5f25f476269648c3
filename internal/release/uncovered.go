package release

import (
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/drover-rke2/drover/internal/spec"
)

// Uncovered is what an inventory deploys and no archive of RKE2's holds.
type Uncovered struct {
	Images []string `json:"images"`
	// Charts are installed from a repository, and their images are not known.
	Charts []string `json:"charts"`
}

// UncoveredBy reads the cluster's manifests, and the keys that replace one of RKE2's own images.
func UncoveredBy(cluster *spec.Cluster) Uncovered {
	u := Uncovered{Images: []string{}, Charts: []string{}}
	for _, manifest := range cluster.Manifests {
		u.read(string(manifest.Content))
	}
	for _, addon := range cluster.Addons {
		u.read(string(addon.Content))
	}
	for _, node := range cluster.Nodes {
		for key := range node.Config {
			if strings.HasSuffix(key, "-image") {
				u.Images = append(u.Images, node.Config.Text(key))
			}
		}
	}
	slices.Sort(u.Images)
	u.Images = slices.Compact(u.Images)
	return u
}

func (u *Uncovered) read(documents string) {
	for decoder := yaml.NewDecoder(strings.NewReader(documents)); ; {
		var document any
		if decoder.Decode(&document) != nil {
			return
		}
		u.walk(document)
	}
}

func (u *Uncovered) walk(value any) {
	if items, isList := value.([]any); isList {
		for _, item := range items {
			u.walk(item)
		}
	}
	fields, _ := value.(map[string]any)
	text := func(of map[string]any, key string) string { found, _ := of[key].(string); return found }
	if image := text(fields, "image"); image != "" {
		u.Images = append(u.Images, image)
	}
	if image, _ := fields["image"].(map[string]any); text(image, "repository") != "" {
		u.Images = append(u.Images, strings.TrimSuffix(text(image, "repository")+":"+text(image, "tag"), ":"))
	}
	if chart, _ := fields["spec"].(map[string]any); text(fields, "kind") == "HelmChart" {
		u.Charts = append(u.Charts, strings.Join(strings.Fields(text(chart, "repo")+" "+text(chart, "chart")+" "+text(chart, "version")), " "))
	}
	u.read(text(fields, "valuesContent"))
	for _, field := range fields {
		u.walk(field)
	}
}
