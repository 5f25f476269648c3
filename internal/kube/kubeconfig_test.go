package kube

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"testing"
	"time"
)

func certificate(t *testing.T, days int) []byte {
	public, private, _ := ed25519.GenerateKey(rand.Reader)
	template := &x509.Certificate{NotAfter: time.Now().AddDate(0, 0, days)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		t.Fatal(err)
	}
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
}

func TestAnExportIsKeptWhileItIsAsGoodAsANewOne(t *testing.T) {
	ca, export := certificate(t, 3650), Export{"prod", "api.example:6443"}
	onServer := func(ca []byte, days int) []byte {
		return adminKubeconfig("https://127.0.0.1:6443", ca, certificate(t, days), []byte("key"))
	}
	earlier, err := export.Render(onServer(ca, 300))
	if got, _ := parseAdmin(earlier); err != nil || got.server != "https://api.example:6443" || got.context != "kubernetes-admin-prod@prod" {
		t.Fatalf("got %s, %v", earlier, err)
	}
	for name, c := range map[string]struct {
		export        Export
		source        []byte
		current, ours bool
	}{
		"another server's certificate": {export, onServer(ca, 310), true, true},
		"a renewed certificate":        {export, onServer(ca, 365), false, true},
		"another endpoint":             {Export{"prod", "vip.example:6443"}, onServer(ca, 300), false, true},
		"another name":                 {Export{"live", export.Endpoint}, onServer(ca, 300), false, true},
		"another cluster":              {export, onServer(certificate(t, 3650), 300), false, false},
	} {
		fresh, _ := c.export.Render(c.source)
		if current, ours := c.export.Current(earlier, c.source), IsExport(earlier, fresh); current != c.current || ours != c.ours {
			t.Errorf("%s: Current is %v, and IsExport %v", name, current, ours)
		}
	}
	if IsExport(onServer(ca, 300), earlier) {
		t.Error("a kubeconfig that drover did not write passes for an export")
	}
	_, err = export.Render(adminKubeconfig("https://127.0.0.1:6443", ca, nil, nil))
	wantError(t, err, "no embedded certificates")
}
