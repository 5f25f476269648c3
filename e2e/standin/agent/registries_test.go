package agent

import (
	"strings"
	"testing"
)

func TestRegistries(t *testing.T) {
	files, err := hostsFiles([]byte(`
mirrors:
  "*": {endpoint: ["mirror.example:5000", "http://plain.example/cache"], rewrite: {"^a/(.*)": "b/$1"}, typo: 1}
configs:
  mirror.example:5000: {tls: {ca_file: /ca.pem}}
`))
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		`[host."https://mirror.example:5000/v2"]`, `[host."http://plain.example/cache"]`, `"^a/(.*)" = "b/$1"`, `ca = ["/ca.pem"]`,
	} {
		if !strings.Contains(files["_default"], want) {
			t.Errorf("%s is missing from:\n%s", want, files["_default"])
		}
	}
	for _, bad := range []string{"mirrors:\n  *: {}", "mirrors: {docker.io: {endpoint: single}}", "configs: {a: {auth: text}}"} {
		if _, err := hostsFiles([]byte(bad)); err == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}
