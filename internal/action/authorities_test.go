package action

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/drover-rke2/drover/internal/ca"
	"github.com/drover-rke2/drover/internal/ca/catest"
	"github.com/drover-rke2/drover/internal/kube"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
)

func (h *fakeHost) giveCAs(files ca.Files) {
	for name, content := range files {
		h.Write(data.TLS()+"/"+name, string(content))
	}
	h.Write(data.AgentCA(), string(files[ca.ServerCA]))
	h.Write(data.Join(agentClientCA), string(files[ca.ClientCA]))
}

func TestPlaceCAsFinishesASetAndReplacesNone(t *testing.T) {
	inWorld(t, func(w *world) {
		h, root := w.host("s1"), catest.Root("root")
		h.Write(data.TLS()+"/client-ca.key", "from a run that was killed")
		place := PlaceCAs{Host: "s1", Data: data, Issuer: root.Issuer()}
		w.OK(place)
		w.Lacks(h.LastScript, strings.Split(string(root.Key()), "\n")[1])
		first := must(observe.ReadCAs(w.Context(), h, data))
		w.Equal([]any{len(first), first.Check(time.Now()), h.Mode(data.ServerCAKey())}, "[10 <nil> 600]")
		w.OK(place)
		w.Equal(must(observe.ReadCAs(w.Context(), h, data)), first)
	})
}

func TestEachStoreIsMadeUntilItsServerHasStartedWithIt(t *testing.T) {
	inWorld(t, func(w *world) {
		h, old := w.host("s1"), catest.SelfSigned()
		h.giveCAs(old)
		h.Fake("systemctl", "echo active")
		h.rke2(`rm -rf "$ROOT/srv/stored"; mkdir -p "$ROOT/srv/stored"; cp -r "$6" "$ROOT/srv/stored/server"`)
		stored := func() ca.Files { return must(observe.ReadCAs(w.Context(), h, "/srv/stored")) }
		server, oldCA := CAStore{Host: "s1", Prefix: rke2.TarPrefix, Data: data}, ca.Fingerprint(old[ca.ServerCA])
		cas := StoreCAs{CAStore: server, OldCA: oldCA, Rotation: ca.Rotation{StageServiceKey: true}}
		key := StoreServiceKey{CAStore: server, OldCA: oldCA, OldKey: ca.ServiceKeyID(old[ca.ServiceKey])}

		w.FailsAtOnce(key, "would put them back")
		w.OK(cas)
		w.Lacks(h.Calls(), "--force")
		w.Equal([]any{len(stored()), h.Files("/run")}, "[11 ]")
		h.giveCAs(stored())
		w.OK(cas)
		w.Lacks(h.Calls(), "rotate-ca")
		w.OK(key)
		w.Equal([]any{len(stored()), ca.ServiceKeyID(stored()[ca.ServiceKey]) == key.OldKey}, "[1 false]")
		h.giveCAs(stored())
		h.Calls()
		w.OK(key)
		w.Lacks(h.Calls(), "rotate-ca")

		h.giveCAs(old)
		h.rke2("echo refused >&2; exit 1")
		w.Fails(cas, "refused", "journalctl")
		w.Equal(h.Files("/run"), "")
	})
}

func TestTheProofPassesOnlyNewCAsAndTheirCertificates(t *testing.T) {
	inWorld(t, func(w *world) {
		s1, s2, agent, old := w.host("s1"), w.host("s2"), w.host("a1"), catest.SelfSigned()
		next := must(ca.Rotation{}.Next(old, time.Now()))
		proof := AwaitNewCAs{Host: "s1", Data: data, OldCA: ca.Fingerprint(old[ca.ServerCA]), OldServiceKey: ca.ServiceKeyID(old[ca.ServiceKey])}
		s1.giveCAs(old)
		w.Fails(proof, "has not taken")
		oldKey := maps.Clone(next)
		oldKey[ca.ServiceKey] = old[ca.ServiceKey]
		s1.giveCAs(oldKey)
		w.Fails(proof, "the old key")
		s1.giveCAs(next)
		s1.Write(data.EtcdTLS()+"/client.crt", string(catest.Leaf(old, "etcd/server-ca")))
		w.Fails(proof, "etcd/client.crt is not from a new CA")
		s1.Write(data.EtcdTLS()+"/client.crt", string(catest.Leaf(next, "etcd/server-ca")))
		w.OK(proof)

		same := CheckSameCAs{Servers: []Peer{{Host: "s1", Data: data}, {Host: "s2", Data: data}}, Agents: []Peer{{Host: "a1", Data: data}}}
		s2.giveCAs(oldKey)
		agent.giveCAs(old)
		w.Fails(same, "s2: it has other CAs", "a1: it has other CAs")
		s2.giveCAs(next)
		agent.giveCAs(next)
		w.OK(same)
	})
}

func TestTheSupervisorsCertificateIsReplacedUntilTheAPITakesIt(t *testing.T) {
	inWorld(t, func(w *world) {
		w.host("s1").giveCAs(catest.SelfSigned())
		renew := RenewSupervisors{Source: Peer{Host: "s1", Data: data}, Servers: map[string][]netip.Addr{"s1": nil}}
		w.API.On("ReplaceSupervisorCertificate", errBroken)
		w.Fails(renew, "replace the supervisors' certificate")
		w.API.On("ReplaceSupervisorCertificate", errBroken, nil)
		w.OK(renew)
	})
}

func TestAPinNamesTheRootAndANoteTheCluster(t *testing.T) {
	inWorld(t, func(w *world) {
		h, root, source := w.host("s1"), catest.Root("root"), &spec.Node{Host: "s1", DataDir: string(data)}
		files := must(root.Issuer().NewCluster(time.Now()))
		h.giveCAs(files)
		w.OK(PinCA{Host: "s1", Source: source})
		w.Has(h.Read(rke2.PinDropInPath), fmt.Sprintf("K10%x", sha256.Sum256(root.Raw)))
		w.OK(NoteDatastore{Hosts: []string{"s1"}, Source: source, Check: func(kube.Datastore) error { return nil }})
		w.Has(h.Read(record.DatastorePath), fmt.Sprintf("%x", sha256.Sum256(files[ca.ServerCA])))
	})
}
