package action

import (
	"testing"

	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
)

func TestPinCANeedsTheCAAndReadsItOnce(t *testing.T) {
	inWorld(t, func(w *world) {
		server, agent := w.host("s1"), w.host("a1")
		pin := PinCA{Host: "a1", Tokens: rke2.Tokens{Server: "secret"}, Source: &spec.Node{Host: "s1", DataDir: string(data)}}
		w.fails(pin, "no node joins without it")
		w.equal(agent.Files("/"), "")
		server.Write(data.ServerCA(), "ca")
		w.ok(pin)
		w.has(agent.Read(rke2.PinDropInPath), "K10"+rke2.CAHash([]byte("ca"))+"::node:secret")
		w.ok(pin)
		w.equal(w.log(), "a1 script")
	})
}
