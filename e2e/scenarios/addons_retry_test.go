package scenarios

import (
	"path/filepath"
	"testing"

	"github.com/drover-rke2/drover/e2e/harness"
)

// addonFlaky renders with any port, and the API server refuses a bad one after Helm has made the ConfigMap.
const addonFlaky = `apiVersion: v1
kind: ConfigMap
metadata: {name: flaky}
data: {port: "{{ .Values.port }}"}
---
apiVersion: v1
kind: Service
metadata: {name: flaky}
spec: {ports: [{port: {{ .Values.port }} }]}
`

func correctedChart(t *testing.T, c *harness.Cluster) {
	repo := addonRepo{c}
	repo.write(t, "flaky/Chart.yaml", "apiVersion: v2\nname: flaky\nversion: 1.0.0\n")
	repo.write(t, "flaky/templates/all.yaml", addonFlaky)
	converge := func(code, port int) string {
		repo.list(harness.Vars{"name": "flaky", "chart": filepath.Join(c.Home, "flaky"), "values": harness.Vars{"port": port}})
		result := c.DroverExits(code, "addons", "converge", "flaky")
		return result.Stdout + result.Stderr
	}
	mustContain(t, converge(1, 70000), "must be between 1 and 65535")
	made := c.Kubectl("-n", "flaky", "get", "cm/flaky", "-o", "jsonpath={.metadata.uid}")
	converge(0, 80)
	expectField(t, c, "80", ".spec.ports[0].port", "-n", "flaky", "svc/flaky")
	mustContain(t, converge(1, 70001), "must be between 1 and 65535")
	converge(0, 81)
	expectField(t, c, "81", ".spec.ports[0].port", "-n", "flaky", "svc/flaky")
	expectField(t, c, made, ".metadata.uid", "-n", "flaky", "cm/flaky")
}
