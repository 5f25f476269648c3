package action

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/drover-rke2/drover/internal/poll"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/shell"
)

type PauseFor time.Duration

func (p PauseFor) Run(ctx context.Context, _ *Env, _ Reporter) error {
	return poll.Sleep(ctx, time.Duration(p))
}

type AskOperator struct{ Question string }

func (a AskOperator) Run(ctx context.Context, env *Env, _ Reporter) error {
	yes, err := env.Confirm(ctx, a.Question)
	if err == nil && !yes {
		return errors.New("the answer was not yes; run again to go on from here")
	}
	return err
}

// AwaitUpgraded waits until a Node is Ready with the new kubelet.
type AwaitUpgraded struct {
	NodeName string
	Version  rke2.Version
	// NoCNI does without Ready, which the Node did not have before either.
	NoCNI bool
	// Cilium bounds the wait for the node's Cilium pod; zero does not wait.
	Cilium time.Duration
}

func (a AwaitUpgraded) Run(ctx context.Context, env *Env, report Reporter) error {
	err := env.Await(ctx, report, func(ctx context.Context) error {
		object, err := env.API.Node(ctx, a.NodeName)
		switch {
		case err != nil:
			return err
		case object.Version.Kubernetes() != a.Version.Kubernetes():
			return fmt.Errorf("its kubelet still reports %s", object.Version)
		case !object.Ready && !a.NoCNI:
			return errors.New("its Node is not Ready: " + object.Reason)
		}
		return nil
	})
	if err != nil || a.Cilium == 0 {
		return err
	}
	return poll.Until(ctx, a.Cilium, report.Say, func(ctx context.Context) error {
		return env.API.SystemPodsReady(ctx, a.NodeName, "k8s-app=cilium")
	})
}

// PullImages goes through the node's own runtime, and so by its mirrors and credentials.
type PullImages struct {
	Host    string
	Data    rke2.DataDir
	Release []string
}

func (p PullImages) Run(ctx context.Context, env *Env, report Reporter) error {
	crictl := fmt.Sprintf("CRI_CONFIG_FILE=%s %s ", shell.Quote(p.Data.CrictlConfig()), shell.Quote(p.Data.Crictl()))
	var listing struct{ Images []struct{ RepoTags []string } }
	output, err := env.run(ctx, p.Host, ScriptTimeout, crictl+"images -o json")
	if err == nil {
		err = json.Unmarshal([]byte(output), &listing)
	}
	if err != nil {
		if ctx.Err() == nil {
			env.Warn(fmt.Sprintf("%s will pull its images at its restart, since crictl does not list those it has: %v", p.Host, err))
		}
		return ctx.Err()
	}
	var have []string
	for _, image := range listing.Images {
		have = append(have, image.RepoTags...)
	}
	for _, image := range ImagesToPull(have, p.Release) {
		report.Say("pulling " + image)
		_, err := env.run(ctx, p.Host, slowScriptTimeout, crictl+"pull "+shell.Quote(image))
		switch _, repository, _ := splitImage(image); {
		case err == nil:
		case ctx.Err() != nil || slices.Contains(rke2.VitalImages, repository):
			return fmt.Errorf("pull %s: %w\nThe node would not start without it. Put it in the registry, or use rke2_artifact_dir.", image, err)
		default:
			env.Warn(fmt.Sprintf("%s cannot pull %s: %v", p.Host, image, err))
		}
	}
	return nil
}

// ImagesToPull returns the release's tags of the repositories that a node uses, from the registry that it uses for them.
// A release also lists the images of every other CNI and cloud.
func ImagesToPull(have, release []string) []string {
	var pulls []string
	for _, wanted := range release {
		_, repository, tag := splitImage(wanted)
		for _, old := range have {
			registry, oldRepository, _ := splitImage(old)
			image := registry + "/" + repository + ":" + tag
			if oldRepository == repository && !slices.Contains(have, image) && !slices.Contains(pulls, image) {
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
