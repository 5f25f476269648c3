package action

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"math/big"
	"testing"

	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
)

func TestAwaitCertificatesGoesByTheSerialNumber(t *testing.T) {
	inWorld(t, func(w *world) {
		const file = "agent/client-kubelet.crt"
		h, key := w.host("a1"), ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
		issue := func(serial int64) {
			template := &x509.Certificate{SerialNumber: big.NewInt(serial)}
			der := must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))
			h.Write(data.Join(file), string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})))
		}
		await := AwaitCertificates{"a1", data, []observe.Certificate{{File: file, Serial: "1"}}}
		issue(1)
		w.Fails(await, file+" is still the old certificate")
		issue(2)
		w.OK(await)
	})
}

func TestRotateCertificatesStartsTheUnitEvenAfterAFailure(t *testing.T) {
	inWorld(t, func(w *world) {
		for all, flags := range map[bool]string{true: "", false: " --service etcd --service admin"} {
			h := w.host("s1")
			h.rke2("exit 1")
			rotate := RotateCertificates{rke2.TarPrefix, data, []string{"etcd", "admin"}, all}
			_, err := h.Run(w.Context(), rotate.script("u"))
			w.Has(fmt.Sprint(err), "exit status 1")
			w.Equal(h.Calls(), "systemctl stop u\nrke2 certificate rotate --data-dir "+string(data)+flags+"\nsystemctl --no-block start u\n")
		}
	})
}

func TestPinCANeedsTheCAAndReadsItOnce(t *testing.T) {
	inWorld(t, func(w *world) {
		server, agent := w.host("s1"), w.host("a1")
		pin := PinCA{Host: "a1", Tokens: rke2.Tokens{Server: "secret"}, Source: &spec.Node{Host: "s1", DataDir: string(data)}}
		w.Fails(pin, "no node joins without it")
		w.Equal(agent.Files("/"), "")
		server.Write(data.ServerCA(), "ca")
		w.OK(pin)
		w.Has(agent.Read(rke2.PinDropInPath), "K10"+rke2.CAHash([]byte("ca"))+"::node:secret")
		w.OK(pin)
		w.Equal(w.Logged(), "a1 script")
	})
}
