package doctor

import (
	"compress/gzip"
	"encoding/base64"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/drover-rke2/drover/internal/kube"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/secret"
)

func TestScrub(t *testing.T) {
	scrubber := NewScrubber(new(secret.Masker).Mask)
	for _, text := range []string{
		"--token=MARK --debug", "password: MARK", `{"client_secret":"MARK one"}`, `msg="got {\"token\":\"MARK\"}"`, "AWS_SECRET_ACCESS_KEY=MARK",
		"token: MARK1 was refused", "Authorization: Bearer MARKMARK", "postgres://u:MARK@db/x",
		"GET /x?X-Amz-Signature=MARK&a=b", "oidc-client-secret=MARK",
		"K10" + strings.Repeat("a", 64) + "::server:MARK", "jwt eyJhbGciOiJSUzI1.MARK.sig", "a\n-----BEGIN EC PRIVATE KEY-----\nMARK",
		strings.Repeat("MARK", 16),
		"dial bob:MARK@proxy:3128", "values {encryptionKey: MARK}", `env [{"name":"DB_PASSWORD","value":"MARK"}]`, "config {Token:MARK Port:1}",
	} {
		if got := scrubber.Scrub(text); strings.Contains(got, "MARK") {
			t.Errorf("%q became %q", text, got)
		}
	}
	for _, text := range []string{
		"cannot get token: connection refused", "(key: prod/db), err: Secret does not exist", "Node password rejected", "token-file=/etc/token",
	} {
		if got := scrubber.Scrub(text); got != text {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func TestBundleHoldsNoSecret(t *testing.T) {
	w := worldWithSecrets()
	encoded := base64.StdEncoding.EncodeToString([]byte("MARK<data>\n"))
	w.put("secrets", "other/any", "metadata: {annotations: {kubectl.kubernetes.io/last-applied-configuration: MARK}}, data: {k: "+encoded+"}")
	w.put("secretstores", "shop/inline", "spec: {provider: {webhook: {server: 'https://MARK@x/?k=MARK', headers: {X: MARK}}}}")
	w.put("externalsecrets", "shop/templated", "spec: {target: {template: {data: {k: MARK}}}}")
	w.put("ingresses", "shop/web", "metadata: {annotations: {snippet: MARK}}")
	w.workload("deployments", "shop/app", 1, 1, "args: [MARK], env: [{name: X, value: MARK}]")
	w.event("Pod", "shop/app", "Failed", "cannot parse MARK<data>")
	w.logs["controller"] = "read " + encoded
	w.Scrubber.LearnFile("configs:\n  r:\n    auth:\n      password: \"MARK-registry\"\n")
	w.unit("s1", "failed", "failed", 0, "pull with MARK-registry failed")
	w.State.Hosts["s1"].Config = rke2.Config{
		"token": "MARK", "etcd-s3-secret-key": "MARK", "kube-apiserver-arg": []string{"x-token=MARK"}, "cni": "canal",
	}
	w.State.Hosts["s1"].Config["datastore-endpoint"] = "mysql://rke2:MARK@tcp(db:3306)/rke2"
	w.State.Hosts["s1"].Membership.Tokens.Server = "MARK"
	w.State.Nodes["s1"] = kube.Node{Ready: true, Args: rke2.Config{"x": "MARK"}}

	file := filepath.Join(t.TempDir(), "new", "report.tar.gz")
	if err := WriteBundle(file, "v1", w.Evidence, w.examine(ForBundle)); err != nil {
		t.Fatal(err)
	}
	opened, _ := os.Open(file)
	defer opened.Close()
	if info, _ := opened.Stat(); info.Mode().Perm() != 0o600 {
		t.Errorf("mode %v", info.Mode())
	}
	zipped, _ := gzip.NewReader(opened)
	content, _ := io.ReadAll(zipped)
	for line := range strings.Lines(string(content)) {
		if strings.Contains(line, "MARK") || strings.Contains(line, encoded) {
			t.Errorf("shown: %q", strings.ReplaceAll(line, "\x00", ""))
		}
	}
	for _, want := range []string{
		"pull with ******** failed", "read ********", "cannot parse ********", `"cni": "canal"`, `"version": 1`, "unit-failed",
		"mysql://rke2:********@tcp(db:3306)/rke2",
	} {
		if !strings.Contains(string(content), want) {
			t.Errorf("%q is missing", want)
		}
	}

	other := filepath.Join(filepath.Dir(file), "hosts.yml")
	if err := os.WriteFile(other, []byte("all:"), 0o600); err != nil {
		t.Fatal(err)
	}
	for path, allowed := range map[string]bool{file: true, file + "2": true, other: false, filepath.Dir(file): false, other + "/x": false} {
		if err := CheckBundlePath(path); (err == nil) != allowed {
			t.Errorf("%s: %v", path, err)
		}
	}
}

func TestCommandsKeepNamesText(t *testing.T) {
	if got, want := kubectl("a b", "get", "$(id)", "x/y").Line, `kubectl -n 'a b' get '$(id)' x/y`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestParseHost(t *testing.T) {
	answer := "\x00unit\x00NRestarts=4\nInactiveExitTimestampMonotonic=40000000\nUptime=100.52\n\x00disks\x00 5 100 - - /mnt/a b\t/x\n" +
		" 5 100 - - /mnt/a b\t/y\n" +
		"\x00log etcd\x002026-01-01T00:00:00Z stderr F hello there\n\x00times\x0060  ./a b.yaml\n\x00sums\x00abc  ./a b.yaml\n"
	if _, err := parseHost([]byte(answer), NewScrubber(nil)); err == nil {
		t.Error("an answer without its end was taken")
	}
	host, err := parseHost([]byte(answer+"\x00end\x00"), NewScrubber(nil))
	if err != nil || host.Restarts != 4 || host.Since.Seconds() != 60 || len(host.Disks) != 1 || host.Disks[0].Mount != "/mnt/a b" ||
		len(host.Disks[0].Holds) != 2 ||
		host.Logs["etcd"][0] != "hello there" || host.Manifests["a b.yaml"].SHA256 != "abc" || host.Manifests["a b.yaml"].Modified.Unix() != 60 {
		t.Errorf("got %+v, %v", host, err)
	}
}
