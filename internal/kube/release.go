package kube

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drover-rke2/drover/internal/addon"
)

const releaseDeployed, releaseFailed = "deployed", "failed"

// Release is the newest revision of a HelmChart's release. It is zero if there is none.
// The Job does not tell how it went: under the policy retry, that completes even if Helm fails.
type Release struct {
	Revision int
	// Problem is nil unless the revision is under way or has Failed. Then it has Helm's error.
	Problem error
	Failed  bool
}

// revision is one of the Secrets in which Helm keeps a release's history.
type revision struct {
	secret, status string
	number         int
}

// history lists a release's revisions, the newest first.
func (c *Client) history(ctx context.Context, chart addon.Object) (revisions []revision, err error) {
	list, err := c.metadata.Resource(corev1.SchemeGroupVersion.WithResource("secrets")).Namespace(releaseNamespace(chart)).
		List(ctx, metav1.ListOptions{LabelSelector: "owner=helm,name=" + chart.Ref().Name})
	if err != nil {
		return nil, fmt.Errorf("read the Helm release %s: %w", chart.Ref().Name, err)
	}
	for _, secret := range list.Items {
		number, _ := strconv.Atoi(secret.Labels["version"]) // Helm writes a number
		revisions = append(revisions, revision{secret.Name, secret.Labels["status"], number})
	}
	slices.SortFunc(revisions, func(a, b revision) int { return cmp.Compare(b.number, a.number) })
	return revisions, nil
}

// Release reads the release of a live HelmChart.
func (c *Client) Release(ctx context.Context, chart addon.Object) (Release, error) {
	revisions, err := c.history(ctx, chart)
	if len(revisions) == 0 {
		return Release{}, err
	}
	newest, name := revisions[0], chart.Ref().Name
	release := Release{Revision: newest.number, Failed: newest.status == releaseFailed}
	if strings.HasPrefix(newest.status, "pending-") {
		release.Problem = fmt.Errorf("the Helm release %s is in the state %s", name, newest.status)
	} else if release.Failed {
		secret, err := c.typed.CoreV1().Secrets(releaseNamespace(chart)).Get(ctx, newest.secret, metav1.GetOptions{})
		if err != nil {
			return release, err
		}
		record, _ := unpackRelease(secret) // without it the problem only lacks Helm's words
		release.Problem = fmt.Errorf("the Helm release %s has failed: %s", name,
			cmp.Or(withoutEcho(record.Text("info", "description")), "see 'helm history'"))
	}
	return release, nil
}

// ReopenRelease makes a Helm job with the policy abort do what retry does: upgrade a failed release from its
// deployed revision or, if there is none, from the newest. It touches only Helm's records, and none of the release's objects.
func (c *Client) ReopenRelease(ctx context.Context, chart addon.Object) error {
	revisions, err := c.history(ctx, chart)
	if len(revisions) == 0 || revisions[0].status != releaseFailed {
		return err
	}
	secrets := c.typed.CoreV1().Secrets(releaseNamespace(chart))
	if deployed := slices.IndexFunc(revisions, func(r revision) bool { return r.status == releaseDeployed }); deployed >= 0 {
		// The newest goes last, so that the release stays failed until all are gone.
		for _, later := range slices.Backward(revisions[:deployed]) {
			if err := secrets.Delete(ctx, later.secret, metav1.DeleteOptions{}); err != nil {
				return fmt.Errorf("drop the failed revision %s: %w", later.secret, err)
			}
		}
		return nil
	}
	// Without its record, Helm would lose track of what the failed install has made.
	secret, err := secrets.Get(ctx, revisions[0].secret, metav1.GetOptions{})
	if err == nil {
		err = markDeployed(secret)
	}
	if err == nil {
		_, err = secrets.Update(ctx, secret, metav1.UpdateOptions{})
	}
	if err != nil {
		return fmt.Errorf("reopen the failed revision %s: %w", revisions[0].secret, err)
	}
	return nil
}

func unpackRelease(secret *corev1.Secret) (record addon.Object, err error) {
	packed, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(secret.Data["release"])))
	if err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(packed)
	decoder.UseNumber()
	err = decoder.Decode(&record)
	return record, err
}

func markDeployed(secret *corev1.Secret) error {
	record, err := unpackRelease(secret)
	if record.Map("info") == nil {
		return cmp.Or(err, errors.New("it is no record of Helm's"))
	}
	record.Map("info")["status"], secret.Labels["status"] = releaseDeployed, releaseDeployed
	var packed bytes.Buffer
	zip, _ := gzip.NewWriterLevel(&packed, gzip.BestCompression) // the level is valid, and Helm's own
	err = errors.Join(json.NewEncoder(zip).Encode(record), zip.Close())
	secret.Data["release"] = base64.StdEncoding.AppendEncode(nil, packed.Bytes())
	return err
}
