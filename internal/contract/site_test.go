package contract

import (
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/spec"
)

var large = strings.Repeat("x", largestInMemory+1)

func translateSite(t *testing.T, vars string) *Translation {
	t.Helper()
	server := httptest.NewTLSServer(nil)
	server.Close()
	certificate := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	return Translate(load(t, files{
		"hosts": "[kube_control_plane]\ns1 ip=192.0.2.1\n[etcd]\ns1\n", "group_vars/all.yml": "db_password: hunter2-hunter2\n" + vars,
		"files/ca.crt": "\ufeff" + strings.ReplaceAll(certificate, "\n", "\r\n"), "files/ca.der": string(server.Certificate().Raw),
		"files/list.j2": "{{ [inventory_hostname] }}\n", "files/raw": "{{ stays }}\r\n", "files/hook": "#!/usr/bin/env bash\r\necho hi\r\n",
		"files/latin.j2": "caf\xe9\n", "files/latin": "caf\xe9\n", "files/large": large,
	}), Observed{Facts: map[string]spec.Facts{"s1": {OSID: "rocky", OSLike: "rhel fedora"}}})
}

func TestSiteWork(t *testing.T) {
	translation := translateSite(t, `
rke2_trusted_cas: [files/ca.crt, files/ca.der]
rke2_files:
- {dest: /etc/a, src: files/list.j2, mode: 0640, owner: 12}
- {dest: /etc//b, src: files/raw, mode: "4755", restart: yes}
- {dest: /etc/rancher/rke2/c, content: "login {{ db_password }}"}
rke2_hooks: [{name: a, at: prepare, script: files/hook, timeout: 90}, {name: a, at: after_ready, run: "true", local: true}]
`)
	must(t, translation.Refusal())
	site := translation.Cluster.Nodes[0].Site
	if ca := site.Files[0]; !strings.HasPrefix(ca.Dest, "/etc/pki/ca-trust/source/anchors/") || !ca.Trusted || !ca.Restart {
		t.Errorf("the CA is %+v", ca)
	}
	equal(t, "the files", pick.Map(site.Files[1:], func(f spec.SiteFile) string {
		return fmt.Sprintf("%s %o %s %q restart=%t secret=%t", f.Dest, f.Mode, f.Owner, f.Content, f.Restart, f.Secret)
	}), []string{
		`/etc/a 640 12 "['s1']\n" restart=false secret=false`, `/etc/b 4755 root "{{ stays }}\r\n" restart=true secret=false`,
		`/etc/rancher/rke2/c 600 root "login hunter2-hunter2" restart=false secret=true`,
	})
	equal(t, "the first hook", site.Hooks[0], spec.Hook{
		Name: "a", At: spec.Prepare, Interpreter: []string{"/usr/bin/env", "bash"}, Text: "#!/usr/bin/env bash\necho hi\n",
		Timeout: 90 * time.Second,
	})
	equal(t, "the second is local", site.Hooks[1].LocalDir != "", true)
}

func TestBadSiteWorkIsRefusedWithItsLine(t *testing.T) {
	for vars, want := range map[string]string{
		"rke2_packages: ['vim-']":                                                       "not the name of a package",
		"rke2_packages: [rke2-server]":                                                  "drover installs",
		"rke2_firewall: true":                                                           "must be one of",
		"rke2_trusted_cas: [files/raw]":                                                 "no certificate",
		"rke2_trusted_cas: [files/large]":                                               "no certificate",
		"rke2_files: [{dest: /etc/a, src: files/latin.j2}]":                             "not UTF-8",
		"rke2_hooks: [{name: a, at: prepare, script: files/latin}]":                     "not UTF-8",
		"rke2_files: [{dest: /etc/a/b, content: x}, {dest: /etc/a, content: y}]":        "one lies in the other",
		"rke2_files: [{dest: /lib/systemd/system/rke2-server.service, content: x}]":     "drover's",
		"rke2_files: [{dest: /etc/a}]":                                                  "exactly one of",
		"rke2_files: [{dest: etc/a, content: x}]":                                       "absolute path",
		"rke2_files: [{dest: /etc/a, src: files/none}]":                                 "no such file",
		"rke2_files: [{dest: /etc/a, src: files}]":                                      "not a file",
		"rke2_files: [{dest: /etc/a, content: x, mode: 644}]":                           "decimal",
		"rke2_files: [{dest: /etc/a, content: x, mode: 400}]":                           "decimal",
		"rke2_files: [{dest: /etc/a, content: x, mode: u+x}]":                           "octal",
		"rke2_files: [{dest: /etc/a, content: x}, {dest: /etc/./a, content: y}]":        "twice",
		"rke2_files: [{dest: /etc/x/../rancher/rke2/config.yaml, content: x}]":          "RKE2's",
		"rke2_files: [{dest: /var/lib/rancher/rke2/server/manifests/a, content: x}]":    "RKE2's",
		"rke2_files: [{dest: /var/lib/drover/record.json, content: x}]":                 "drover's",
		"rke2_files: [{dest: /etc/default/rke2-server, content: x}]":                    "drover's",
		"rke2_files: [{dest: /usr/local/bin/rke2, content: x}]":                         "drover's",
		"rke2_hooks: [{name: a, at: before_reboot, run: x}]":                            "at must be one of",
		"rke2_hooks: [{name: ../a, at: prepare, run: x}]":                               "name must",
		"rke2_hooks: [{name: a, at: prepare}]":                                          "exactly one of",
		"rke2_hooks: [{name: a, at: prepare, run: x, timeout: soon}]":                   "timeout",
		"rke2_hooks: [{name: a, at: prepare, run: x}, {name: a, at: prepare, run: ls}]": "already",
	} {
		if err := translateSite(t, vars).Refusal(); err == nil || !strings.Contains(err.Error(), want) ||
			!strings.Contains(err.Error(), "all.yml:2") {
			t.Errorf("%s: want %q, got %v", vars, want, err)
		}
	}
}
