package kube

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drover-rke2/drover/internal/addon"
)

func TestAFailedReleaseIsReopened(t *testing.T) {
	const secrets = "/api/v1/namespaces/web/secrets"
	chart := addon.Object{"metadata": map[string]any{"name": "web"}, "spec": map[string]any{"targetNamespace": "web"}}
	for before, after := range map[string]string{
		"failed":                            "deployed",
		"failed failed":                     "failed deployed",
		"superseded deployed failed failed": "superseded deployed",
		"failed deployed":                   "failed deployed",
		"deployed failed pending-upgrade":   "deployed failed pending-upgrade",
	} {
		statuses, objects := strings.Fields(before), map[string]any{}
		list := metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "meta.k8s.io/v1", Kind: "PartialObjectMetadataList"}}
		for i, status := range statuses {
			var packed bytes.Buffer
			zip := gzip.NewWriter(&packed)
			fmt.Fprintf(zip, `{"config": {"id": 9007199254740993}, "info": {"status": %q, "description": "a bad port"}}`, status)
			wantError(t, zip.Close(), "")
			// From 9 on, so that text would sort them wrongly.
			number := strconv.Itoa(9 + i)
			meta := metav1.ObjectMeta{Name: number, Labels: map[string]string{"version": number, "status": status}}
			list.Items = append(list.Items, metav1.PartialObjectMetadata{ObjectMeta: meta})
			objects[secrets+"/"+number] = &corev1.Secret{
				ObjectMeta: meta, Data: map[string][]byte{"release": base64.StdEncoding.AppendEncode(nil, packed.Bytes())},
			}
		}
		objects[secrets] = list
		client, api := serve(t, objects)

		release, err := client.Release(t.Context(), chart)
		wantError(t, err, "")
		wantError(t, release.Problem, map[string]string{"failed": "a bad port", "pending-upgrade": "pending"}[statuses[len(statuses)-1]])

		wantError(t, client.ReopenRelease(t.Context(), chart), "")
		var got []string
		for _, item := range list.Items {
			if secret, exists := api.get(secrets + "/" + item.Name).(*corev1.Secret); exists {
				record, err := unpackRelease(secret)
				if status := record.Text("info", "status"); err != nil || status != secret.Labels["status"] ||
					fmt.Sprint(record.Field("config", "id")) != "9007199254740993" {
					t.Errorf("%s: revision %s is labelled %s and holds %v: %v", before, item.Name, secret.Labels["status"], record, err)
				}
				got = append(got, secret.Labels["status"])
			}
		}
		if strings.Join(got, " ") != after {
			t.Errorf("%s became %v, want %s", before, got, after)
		}
	}
}
