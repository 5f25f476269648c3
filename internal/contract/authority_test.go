package contract

import (
	"crypto/x509"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/drover-rke2/drover/internal/ca/catest"
)

func TestOwnCA(t *testing.T) {
	root := catest.Root("root")
	own := root.Issue("own")
	saved := func(text []byte) string {
		return "\ufeff" + strings.TrimSpace(strings.ReplaceAll(string(text), "\n", "\r\n"))
	}
	translate := func(vars string) *Translation {
		return Translate(load(t, files{
			"hosts": "[kube_control_plane]\ns1 ip=192.0.2.1\n[etcd]\ns1\n", "group_vars/all.yml": vars,
			"files/chain": saved(append(root.PEM(), own.PEM()...)), "files/key": saved(own.Key()), "files/alone": string(own.PEM()),
			"files/old": string(catest.Root("old", func(c *x509.Certificate) { c.NotAfter = time.Now().Add(-time.Minute) }).PEM()),
		}), Observed{})
	}
	keyLine := strings.Split(string(own.Key()), "\n")[1]
	for key, signs := range map[string]bool{"files/key": true, fmt.Sprintf("%q", own.Key()): true, "": false} {
		translation := translate("rke2_ca_certificate: files/chain\nrke2_ca_key: " + key)
		must(t, translation.Refusal())
		c := translation.Cluster
		equal(t, "the issuer", fmt.Sprint(c.CA, c.CA.CanSign(), strings.Contains(strings.Join(c.Secrets, ""), keyLine)),
			fmt.Sprint("CN=own ", signs, signs))
	}
	for vars, want := range map[string]string{
		"rke2_ca_key: files/key":                                                       "there is no rke2_ca_certificate",
		"rke2_ca_certificate: files/none":                                              "no such file",
		"rke2_ca_certificate: files/key":                                               "no certificate",
		"rke2_ca_certificate: files/alone":                                             "ends before its root",
		"rke2_ca_certificate: files/old":                                               "expired",
		"rke2_ca_certificate: files/chain\nrke2_ca_key: files/chain":                   "no private key",
		"rke2_ca_certificate: files/chain\nrke2_ca_key: " + fmt.Sprintf("%q", keyLine): "PEM text",
		fmt.Sprintf("rke2_ca_certificate: %q\nrke2_ca_key: files/key", root.PEM()):     "does not belong",
	} {
		if err := translate(vars).Refusal(); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), keyLine) {
			t.Errorf("%s: got %v, want %s", vars, err, want)
		}
	}
}
