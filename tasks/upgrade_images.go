package tasks

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
)

// addPulls stages the images on the nodes that get no archives of them.
func (u upgrader) addPulls() {
	for _, n := range u.nodes {
		w := u.work[n]
		if w == nil || w.supply == nil || !w.supply.program || len(w.supply.archives) > 0 || n.standing != member || !n.unit().Active() {
			continue
		}
		if arch, _ := rke2.ParseArch(n.host.Facts.Machine); len(u.Images[arch]) > 0 && u.in.selects(spec.StepDownload) {
			u.plan.add(Task{
				Kind: KindPull, Host: n.Host, Title: "pull the images of RKE2 " + u.in.Version.String(),
				Reasons: []string{"so that its restart does not wait for a registry"}, action: pullImages{n.Host, n.dataOnHost(), u.Images[arch]},
			})
		}
	}
}

// pullImages goes through the node's own runtime, and so by its mirrors and credentials.
type pullImages struct {
	host    string
	data    rke2.DataDir
	release []string
}

func (p pullImages) run(ctx context.Context, env *Env, report reporter) error {
	crictl := fmt.Sprintf("CRI_CONFIG_FILE=%s %s ", remote.Quote(p.data.CrictlConfig()), remote.Quote(p.data.Crictl()))
	var listing struct{ Images []struct{ RepoTags []string } }
	output, err := env.run(ctx, p.host, scriptTimeout, crictl+"images -o json")
	if err == nil {
		err = json.Unmarshal([]byte(output), &listing)
	}
	if err != nil {
		if ctx.Err() == nil {
			env.Warn(fmt.Sprintf("%s will pull its images at its restart, since crictl does not list those it has: %v", p.host, err))
		}
		return ctx.Err()
	}
	var have []string
	for _, image := range listing.Images {
		have = append(have, image.RepoTags...)
	}
	for _, image := range imagesToPull(have, p.release) {
		report.say("pulling " + image)
		_, err := env.run(ctx, p.host, slowScriptTimeout, crictl+"pull "+remote.Quote(image))
		switch _, repository, _ := splitImage(image); {
		case err == nil:
		case ctx.Err() != nil || slices.Contains(rke2.VitalImages, repository):
			return fmt.Errorf("pull %s: %w\nThe node would not start without it. Put it in the registry, or use rke2_artifact_dir.", image, err)
		default:
			env.Warn(fmt.Sprintf("%s cannot pull %s: %v", p.host, image, err))
		}
	}
	return nil
}

// imagesToPull returns the release's tags of the repositories that a node uses, from the registry that it uses for them.
// A release also lists the images of every other CNI and cloud.
func imagesToPull(have, release []string) []string {
	var pulls []string
	for _, wanted := range release {
		_, repository, tag := splitImage(wanted)
		for _, old := range have {
			registry, oldRepository, _ := splitImage(old)
			if image := registry + "/" + repository + ":" + tag; oldRepository == repository && !slices.Contains(have, image) && !slices.Contains(pulls, image) {
				pulls = append(pulls, image)
			}
		}
	}
	return pulls
}

// splitImage takes apart a full name, such as docker.io/rancher/hardened-etcd:v3.6.7.
func splitImage(name string) (registry, repository, tag string) {
	registry, rest, _ := strings.Cut(name, "/")
	repository, tag, _ = strings.Cut(rest, ":")
	return registry, repository, tag
}
