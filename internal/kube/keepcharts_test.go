package kube

import (
	"io"
	"net/http"
	"path"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestKeepCharts(t *testing.T) {
	type fields = map[string]any
	const root = "/apis/helm.cattle.io/v1"
	const system = root + "/namespaces/kube-system/"
	fake := &fakeAPI{objects: fields{root: fields{"resources": []fields{
		{"name": "helmcharts", "kind": "HelmChart", "namespaced": true},
		{"name": "helmchartconfigs", "kind": "HelmChartConfig", "namespaced": true},
	}}}}
	var charts []any
	const none = "no config"
	for name, policies := range map[string][2]string{
		"oldest": {"", none}, "old": {"reinstall", "reinstall"}, "guarded": {"reinstall", "abort"},
		"new": {"retry", none}, "overridden": {"retry", "reinstall"}, "users": {"reinstall", "reinstall"},
	} {
		metadata := fields{"name": name, "namespace": "kube-system"}
		if name != "users" {
			metadata["annotations"] = fields{packagedMark: "https://example.org/chart.tgz"}
		}
		object := func(kind, policy string) fields {
			return fields{"apiVersion": "helm.cattle.io/v1", "kind": kind, "metadata": metadata, "spec": fields{"failurePolicy": policy}}
		}
		charts = append(charts, object("HelmChart", policies[0]))
		if fake.objects[system+"helmcharts/"+name] = object("HelmChart", policies[0]); policies[1] != none {
			fake.objects[system+"helmchartconfigs/"+name] = object("HelmChartConfig", policies[1])
		}
		fake.objects["/apis/batch/v1/namespaces/kube-system/jobs/helm-install-"+name] = fields{
			"metadata": fields{"uid": name + "-job"}, "status": fields{"conditions": []fields{{"type": "Complete", "status": "True"}}},
		}
	}
	fake.objects[system+"helmcharts"] = fields{"items": charts}
	patches := map[string]string{}
	client := clientOf(t, newHost(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); r.Method == http.MethodPatch {
			patches[path.Base(path.Dir(r.URL.Path))+" "+path.Base(r.URL.Path)] = string(body)
		}
		fake.ServeHTTP(w, r)
	})))

	replaced, err := client.KeepCharts(t.Context())
	wantError(t, err, "")
	const abort, retry = `{"spec":{"failurePolicy":"abort"}}`, `{"spec":{"failurePolicy":"retry"}}`
	if diff := cmp.Diff(map[string]string{
		"helmcharts oldest": abort, "helmcharts old": abort, "helmchartconfigs old": abort, "helmcharts guarded": abort,
		"helmchartconfigs overridden": retry,
	}, patches); diff != "" {
		t.Errorf("patches (-want +got):\n%s", diff)
	}
	if diff := cmp.Diff(map[string]string{"oldest": "oldest-job", "old": "old-job", "overridden": "overridden-job"}, replaced); diff != "" {
		t.Errorf("jobs that run again (-want +got):\n%s", diff)
	}
}
