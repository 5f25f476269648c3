package scenarios

import (
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/drover-rke2/drover/e2e/harness"
	"github.com/drover-rke2/drover/e2e/lab"
)

// The steps of history, kubeconfig, the metrics and the list of add-ons. Other scenarios lend them their clusters.

const historyFile = "/var/lib/drover/history.1"

// historyOf spells each run as "command: outcome gates".
func historyOf(t *testing.T, c *harness.Cluster) (runs []string) {
	t.Helper()
	var shown struct {
		Runs []struct {
			Command, Outcome string
			Gates            []string
		}
	}
	if err := json.Unmarshal([]byte(c.DroverExits(0, "history", "--last", "0", "-o", "json").Stdout), &shown); err != nil {
		t.Fatal(err)
	}
	for _, run := range shown.Runs {
		runs = append(runs, strings.TrimSpace(fmt.Sprintf("%s: %s %s", run.Command, run.Outcome, strings.Join(run.Gates, " "))))
	}
	return runs
}

func historyIs(t *testing.T, c *harness.Cluster, want ...string) {
	t.Helper()
	if got := historyOf(t, c); !slices.Equal(got, want) {
		t.Errorf("the history is %q, want %q", got, want)
	}
}

// historyOutlasts needs a cluster that a converge has built. The first server's copy is lost, and then cannot be written.
func historyOutlasts(t *testing.T, c *harness.Cluster) {
	before, stamp := historyOf(t, c), "stat -c '%i %s %y' "+historyFile
	idle := c.Sh("server1", stamp)
	if c.DroverExits(0, "converge"); c.Sh("server1", stamp) != idle {
		t.Error("an idle converge wrote to the history")
	}
	c.Sh("server1", "rm "+historyFile+" && mkdir "+historyFile)
	mustContain(t, c.DroverExits(0, "snapshot", "save").Stderr, "the history could not be written on server1")
	c.Sh("server1", "rmdir "+historyFile)
	c.DroverExits(0, "snapshot", "save")
	historyIs(t, c, append(before, "drover snapshot save: succeeded")...)
}

func issuesUserKubeconfigs(t *testing.T, c *harness.Cluster) {
	ana := []string{"kubeconfig", "--user", "ana", "--group", "dev", "--group", "ops", "--ttl", "1h"}
	refused(t, c, append(ana, "--group", "system:masters"), "system:masters")
	issued := c.DroverExits(0, ana...)
	mustContain(t, issued.Stderr, "no binding gives ana")
	if left := time.Until(clientCertificate(t, issued.Stdout).NotAfter); left > time.Hour || left < time.Hour/2 {
		t.Errorf("it lasts %s", left)
	}
	c.Kubectl("create", "rolebinding", "team", "-n", "default", "--clusterrole", "cluster-admin", "--group", "ops")
	defer c.Kubectl("delete", "rolebinding", "team", "-n", "default")
	may := func(kubeconfig, context string) {
		t.Helper()
		c.WriteFile("server1", "/run/ana", kubeconfig)
		kubectl := dataDir + "/bin/kubectl --kubeconfig /run/ana --context " + context
		c.Sh("server1", kubectl+" get secrets -n default && "+kubectl+" get secrets -n kube-system 2>&1 | grep 'User \"ana\" cannot'; "+
			"told=$?; rm /run/ana; exit $told")
	}
	may(issued.Stdout, "ana@cluster.local")

	own := filepath.Join(c.Home, "own")
	const other = "kind: Config\ncurrent-context: other\ncontexts: [{name: other, context: {cluster: cluster.local}}]\n" +
		"clusters: [{name: cluster.local, cluster: {server: 'https://other.invalid'}}]\n"
	if err := os.WriteFile(own, []byte(other), 0o600); err != nil {
		t.Fatal(err)
	}
	options := harness.Options{Env: []string{"KUBECONFIG=" + own}}
	merged := c.StartDrover(options, append(ana, "--merge", "--context", "lab", "--ttl", "20000h")...)
	mustContain(t, awaitExit(t, merged, 0).Stderr, "cluster-admin in default", "less than --ttl")
	content, err := os.ReadFile(own)
	if err != nil {
		t.Fatal(err)
	}
	mustContain(t, string(content), "current-context: other", "https://other.invalid")
	may(string(content), "lab")

	c.DroverExits(0, "kubeconfig", "--user", lab.User, "--out", "admin")
	refused(t, c, append(ana, "--out", "admin"), "is not drover's earlier kubeconfig")
	for range 2 {
		c.DroverExits(0, append(ana, "--out", "ana")...)
	}
	if left := c.Kubectl("get", "csr", "-o", "name"); strings.Contains(left, "drover-") {
		t.Errorf("requests are left: %s", left)
	}
}

func clientCertificate(t *testing.T, kubeconfig string) *x509.Certificate {
	t.Helper()
	_, rest, _ := strings.Cut(kubeconfig, "client-certificate-data: ")
	encoded, _, _ := strings.Cut(rest, "\n")
	decoded, err := base64.StdEncoding.DecodeString(encoded)
	block, _ := pem.Decode(decoded)
	if block == nil {
		t.Fatalf("no certificate (%v)", err)
	}
	certificate, err := x509.ParseCertificate(block.Bytes)
	if err != nil {
		t.Fatal(err)
	}
	return certificate
}

// promtool is the one on PATH, or else the distribution's. Later releases have moved it to a package of its own.
func promtool(t *testing.T) string {
	path, err := exec.LookPath("promtool")
	for _, name := range []string{"prometheus", "promtool"} {
		if err == nil {
			break
		}
		if path, err = lab.Packages(name); err == nil {
			dir := t.TempDir()
			path, err = filepath.Join(dir, "usr/bin/promtool"), exec.Command("tar", "-xf", path, "-C", dir, "--wildcards", "*usr/bin/promtool").Run()
		}
	}
	if err != nil {
		t.Fatalf("promtool: %v", err)
	}
	return path
}

// metricsHave has promtool check the metrics, and requires a sample for each pattern. In those, * stands for the labels.
func metricsHave(t *testing.T, c *harness.Cluster, code int, samples ...string) {
	t.Helper()
	c.DroverExits(code, "health", "-o", "prometheus", "--out", "drover.prom")
	content, err := os.ReadFile(filepath.Join(c.Home, "drover.prom"))
	check := exec.Command(promtool(t), "check", "metrics")
	check.Stdin = strings.NewReader(string(content))
	if said, failed := check.CombinedOutput(); err != nil || failed != nil {
		t.Errorf("%v, %v: %s", err, failed, said)
	}
	for _, sample := range samples {
		if !regexp.MustCompile(`(?m)^drover_` + strings.Replace(sample, "*", `\{.*\}`, 1) + `$`).Match(content) {
			t.Errorf("no %s in\n%s", sample, content)
		}
	}
}

// addonsAre waits until the list has those rows, each as "name owner live_version state".
func addonsAre(c *harness.Cluster, rows ...string) {
	c.Eventually("the list of add-ons", func() error {
		var list []map[string]string
		if err := json.Unmarshal([]byte(c.DroverExits(0, "addons", "list", "-o", "json").Stdout), &list); err != nil {
			return err
		}
		for _, row := range rows {
			if !slices.ContainsFunc(list, func(a map[string]string) bool {
				return regexp.MustCompile("^" + row + "$").MatchString(a["name"] + " " + a["owner"] + " " + a["live_version"] + " " + a["state"])
			}) {
				return fmt.Errorf("no %q in %v", row, list)
			}
		}
		return nil
	})
}
