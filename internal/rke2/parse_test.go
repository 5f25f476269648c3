package rke2

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func mustParseVersion(t *testing.T, text string) Version {
	t.Helper()
	version, err := ParseVersion(text)
	if err != nil {
		t.Fatal(err)
	}
	return version
}

func TestVersionsOrderByRevisionToo(t *testing.T) {
	ascending := []string{"v1.33.9+rke2r1", "v1.33.13-rc1+rke2r1", "v1.33.13+rke2r1", "v1.33.13+rke2r2", "v1.33.13+rke2r10", "v1.34.0+rke2r1"}
	for i := 1; i < len(ascending); i++ {
		older, newer := mustParseVersion(t, ascending[i-1]), mustParseVersion(t, ascending[i])
		if older.Compare(newer) >= 0 || newer.String() != ascending[i] {
			t.Errorf("%s should come before %s", older, newer)
		}
	}
}

func TestReleaseURLsAndSums(t *testing.T) {
	version, err := VersionFromRedirect("https://example.org/releases/tag/v1.34.3%2Brke2r3")
	if url := ArtifactURL("https://mirror.example/", version, "f"); err != nil || url != "https://mirror.example/v1.34.3%2Brke2r3/f" {
		t.Errorf("got %s, %v", url, err)
	}
	a, b := strings.Repeat("a", 64), strings.Repeat("b", 64)
	sums := ParseChecksums([]byte(a + "  rke2.linux-amd64\n" + b + "  rke2.linux-amd64.tar.gz\n<html>\n"))
	if diff := cmp.Diff(map[string]string{"rke2.linux-amd64": a, "rke2.linux-amd64.tar.gz": b}, sums); diff != "" {
		t.Error(diff)
	}
}

func TestDropInsReplaceAndAppend(t *testing.T) {
	config, err := ParseConfig([]byte("tls-san: [a]\ndisable: [x]\nmode: 0644\ndebug: yes\n"), nil, []byte("tls-san+: b\ndisable: []\n"))
	if diff := cmp.Diff(Config{"tls-san": []string{"a", "b"}, "disable": []string{}, "mode": 420, "debug": true},
		config); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func TestFixedValuesCompareByMeaning(t *testing.T) {
	running := ParseNodeArgs(`["server","--cni","multus","--cni","calico","--service-cidr","10.233.0.1/18","--debug"]`)
	for key, want := range map[string]string{
		"cni": "calico", "service-cidr": "10.233.0.0/18", "cluster-dns": "10.233.0.10", "cluster-cidr": "10.42.0.0/16",
	} {
		if got := running.FixedValue(key); got != want {
			t.Errorf("%s is %q, want %q", key, got, want)
		}
	}
}

func TestChartsLost(t *testing.T) {
	version := mustParseVersion(t, "v1.34.3+rke2r3")
	before := Config{"cni": []string{"multus", "canal"}, "disable": []string{"rke2-coredns"}}
	after := Config{"cni": "canal", "ingress-controller": "none", "disable": []string{"rke2-coredns", "rke2-metrics-server"}}
	if got := ChartsLost(before, after, version); !slices.Equal(got, []string{"rke2-ingress-nginx", "rke2-metrics-server", "rke2-multus"}) {
		t.Errorf("got %v", got)
	}
	if got := ChartsLost(after, before, version); len(got) > 0 {
		t.Errorf("turning charts on loses %v", got)
	}
}

func TestOnlyDoomedStartsAreFatal(t *testing.T) {
	for journal, want := range map[string]bool{
		`level=error msg="Waiting to retrieve agent configuration; server is not ready: Node password rejected, duplicate hostname"`: true,
		`level=fatal msg="Error: yaml: line 3: did not find expected key"`:                                                           true,
		`level=error msg="Failed to process config: failed to process x.yaml: yaml: line 3"`:                                         false,
		`level=fatal msg="missing required: user: unknown user etcd"`:                                                                true,
		`level=error msg="Failed to process config: failed to process x.yaml: webhook denied the request: missing required label"`:   false,
		`level=info msg="Waiting for other members to finish joining etcd cluster"`:                                                  false,
	} {
		if _, _, got := FindFatal("level=info msg=\"Starting\"\n" + journal + "\n"); got != want {
			t.Errorf("fatal = %t for %s", got, journal)
		}
	}
}

func TestNobodyIsToldToRemoveTheOnlyKey(t *testing.T) {
	for files, keep := range map[string]bool{"/d/cred/passwd": false, "/d/cred/encryption-config.json, /d/cred/encryption-state.json": true} {
		_, fatal, found := FindFatal(`level=fatal msg="` + files + ` newer than datastore"`)
		if !found || strings.Contains(fatal.Cause, "do not delete") != keep {
			t.Errorf("%s: %q", files, fatal.Cause)
		}
	}
}

func TestOnlyAKubeletsSettingsDoomIt(t *testing.T) {
	for log, want := range map[string]string{
		"I1 starting\nError: failed to parse kubelet flag: unknown flag: --x\n": "failed to parse kubelet flag: unknown flag: --x",
		`E1 "command failed" err="failed to run Kubelet: no runtime answers"`:   "",
	} {
		if got := KubeletRefusal(log); got != want {
			t.Errorf("got %q from %q", got, log)
		}
	}
}

func TestTokenForms(t *testing.T) {
	for token, want := range map[string][2]string{"plain:text": {"", "plain:text"}, "K10abc::server:pass:word\n": {"abc", "pass:word"}} {
		if hash, password := SplitToken(token); [2]string{hash, password} != want {
			t.Errorf("SplitToken(%q) = %q, %q", token, hash, password)
		}
	}
}

func TestPinDropIn(t *testing.T) {
	for _, c := range []struct {
		role         Role
		tokens       Tokens
		token, agent string
	}{
		{Role{Etcd: true}, Tokens{Server: "s"}, "K10ca::server:s", ""},
		{Role{ControlPlane: true}, Tokens{Server: "s", Agent: "a"}, "K10ca::server:s", "K10ca::node:a"},
		{Role{}, Tokens{Server: `s::"x`}, `K10ca::node:s::"x`, ""},
		{Role{}, Tokens{Server: "s", Agent: "a"}, "K10ca::node:a", ""},
	} {
		file, err := PinDropIn(c.role, c.tokens, "ca")
		config, _ := ParseConfig(file.Content)
		if err != nil || file.Mode != 0o600 || config.Text("token") != c.token || config.Text("agent-token") != c.agent {
			t.Errorf("%+v: %v\n%s", c, err, file.Content)
		}
	}
}
