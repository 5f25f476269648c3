package ca_test

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/util/cert"

	"github.com/drover-rke2/drover/internal/ca"
	"github.com/drover-rke2/drover/internal/ca/catest"
	"github.com/drover-rke2/drover/internal/cluster/identity"
	"github.com/drover-rke2/drover/internal/pick"
)

var stems = []string{"server-ca", "client-ca", "request-header-ca", "etcd/server-ca", "etcd/peer-ca"}

func expired(c *x509.Certificate) { c.NotAfter = time.Now().Add(-time.Minute) }

// trusts verifies as RKE2's components do.
func trusts(file, sent []byte) bool {
	_, err := catest.Must(cert.ParseCertsPEM(sent))[0].Verify(x509.VerifyOptions{
		Roots: catest.Must(cert.NewPoolFromBytes(file)), Intermediates: catest.Must(cert.NewPoolFromBytes(sent)),
	})
	return err == nil
}

// openSSLTrusts verifies as Python does, which wants a root and tries only one way to it.
func openSSLTrusts(t *testing.T, file, sent []byte, at time.Time) {
	t.Helper()
	trusted, chain := filepath.Join(t.TempDir(), "trusted"), filepath.Join(t.TempDir(), "sent")
	if err := errors.Join(os.WriteFile(trusted, file, 0o600), os.WriteFile(chain, sent, 0o600)); err != nil {
		t.Fatal(err)
	}
	verify := exec.Command("openssl", "verify", "-attime", fmt.Sprint(at.Unix()), "-CAfile", trusted, "-untrusted", chain, chain)
	if output, err := verify.CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, output)
	}
}

func newCluster(issuer *ca.Issuer) ca.Files {
	files := catest.Must(issuer.NewCluster(time.Now()))
	files[ca.ServiceKey] = catest.Root("service").Key()
	return files
}

func TestAnIssuerThatCannotWorkIsRefused(t *testing.T) {
	root := catest.Root("root")
	under := func(edit func(*x509.Certificate)) []*catest.CA { return []*catest.CA{root.Issue("own", edit), root} }
	short := catest.Root("short", func(c *x509.Certificate) { c.MaxPathLen = 1 })
	dead := catest.Root("dead", expired)
	for want, chain := range map[string][]*catest.CA{
		`"CN=own" expired`:      under(expired),
		`"CN=dead" expired`:     {dead.Issue("own"), dead},
		"not valid before":      under(func(c *x509.Certificate) { c.NotBefore = time.Now().Add(time.Hour) }),
		"is not a CA":           under(func(c *x509.Certificate) { c.IsCA = false }),
		"may sign certificates": under(func(c *x509.Certificate) { c.KeyUsage = x509.KeyUsageDigitalSignature }),
		"path length of 0":      under(func(c *x509.Certificate) { c.MaxPathLenZero = true }),
		"path length of 1":      {short.Issue("own"), short},
		`"CN=root" is missing`:  {root.Issue("own"), catest.Root("root")},
		"not permitted":         under(func(c *x509.Certificate) { c.PermittedDNSDomains = []string{"example.org"} }),
		"usage":                 under(func(c *x509.Certificate) { c.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth} }),
	} {
		_, err := ca.NewIssuer(pick.Map(chain, func(c *catest.CA) *x509.Certificate { return c.Certificate }), chain[0].Key(), time.Now())
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	for _, key := range [][]byte{catest.Root("root").Key(), root.PEM()} {
		if _, err := ca.NewIssuer([]*x509.Certificate{root.Certificate}, key, time.Now()); !errors.Is(err, ca.ErrKey) {
			t.Errorf("got %v", err)
		}
	}
}

func TestClustersUnderOneRootShareNothingButTheirServersTrust(t *testing.T) {
	root := catest.Root("root")
	own := root.Issue("own", func(c *x509.Certificate) { c.MaxPathLen = 1 })
	issuer := catest.Must(ca.NewIssuer([]*x509.Certificate{root.Certificate, own.Certificate}, own.Key(), time.Now()))
	a, b := newCluster(issuer), newCluster(issuer)
	if identity.OfCA(a[ca.ServerCA]).Is(identity.OfCA(b[ca.ServerCA])) {
		t.Error("they have one ID")
	}
	openSSLTrusts(t, root.PEM(), catest.Leaf(a, "server-ca"), time.Now())
	for _, stem := range stems {
		first := catest.Must(cert.ParseCertsPEM(a[stem+".crt"]))[0]
		if first.CheckSignatureFrom(own.Certificate) != nil || first.NotAfter.After(own.NotAfter) || bytes.Contains(a[stem+".key"], own.Key()) {
			t.Errorf("%s is not the issuer's, outlives it, or has its key", stem)
		}
		for _, other := range [][]byte{catest.Leaf(b, stem), catest.Leaf(a, "server-ca")} {
			if stem != "server-ca" && trusts(a[stem+".crt"], slices.Concat(other, own.PEM())) {
				t.Errorf("%s admits another CA's client", stem)
			}
		}
	}
}

func TestRotationsKeepTheIDAndTheTrustUntilItIsDropped(t *testing.T) {
	root := catest.Root("root")
	for name, c := range map[string]struct {
		first  ca.Files
		issuer *ca.Issuer
	}{
		"RKE2's own":               {catest.SelfSigned(), nil},
		"under one root":           {newCluster(root.Issuer()), root.Issuer()},
		"to a root":                {catest.SelfSigned(), root.Issuer()},
		"to another root":          {newCluster(catest.Root("earlier").Issuer()), root.Issuer()},
		"placed, with their chain": {root.Cluster(func(c *x509.Certificate) { c.MaxPathLenZero = true }), root.Issuer()},
	} {
		t.Run(name, func(t *testing.T) {
			id, all := identity.OfCA(c.first[ca.ServerCA]), []ca.Files{c.first}
			for round := range 4 {
				present, drop := all[len(all)-1], round == 3
				rotation := ca.Rotation{Issuer: c.issuer, Cluster: identity.OfCA(present[ca.ServerCA]).Hash(), DropEarlier: drop}
				next := catest.Must(rotation.Next(present, time.Now().Add(time.Duration(round)*time.Second)))
				if !identity.OfCA(next[ca.ServerCA]).Is(id) || next.Check(time.Now()) != nil || ca.Length(next[ca.ServerCA]) > 9 {
					t.Fatalf("round %d changes the ID, or gives unfit files:\n%s", round, next[ca.ServerCA])
				}
				for age, earlier := range all {
					want := !drop || age == len(all)-1
					if bytes.Contains(next[ca.ServiceKey], earlier[ca.ServiceKey][:120]) != want {
						t.Errorf("round %d: the service key of %d is kept: %t", round, age, !want)
					}
					for _, stem := range stems[1:] {
						if trusts(next[stem+".crt"], catest.Leaf(earlier, stem)) != want {
							t.Errorf("round %d: %s admits the clients of %d: %t", round, stem, age, !want)
						}
					}
					if want {
						openSSLTrusts(t, earlier[ca.ServerCA], catest.Leaf(next, "server-ca"), time.Now())
						openSSLTrusts(t, next[ca.ServerCA], catest.Leaf(earlier, "server-ca"), time.Now())
					}
				}
				all = append(all, next)
			}
		})
	}
}

func TestNewCAsOutliveTheOldRoot(t *testing.T) {
	next := catest.Must(ca.Rotation{}.Next(catest.SelfSigned(), time.Now()))
	later := time.Now().AddDate(7, 0, 0)
	openSSLTrusts(t, next[ca.ServerCA], catest.Leaf(next, "server-ca"), later)
	if again := catest.Must(ca.Rotation{}.Next(next, later)); ca.Length(again[ca.ServerCA]) != 5 {
		t.Errorf("what has expired is kept:\n%s", again[ca.ServerCA])
	}
}

func TestARotationLeavesNoRootUnasked(t *testing.T) {
	for _, present := range []ca.Files{catest.Root("root").Cluster(), newCluster(catest.Root("root").Issuer())} {
		if _, err := (ca.Rotation{}).Next(present, time.Now()); !errors.Is(err, ca.ErrNeedsIssuer) {
			t.Errorf("got %v", err)
		}
	}
	childless := catest.SelfSigned(func(c *x509.Certificate) { c.MaxPathLenZero = true })
	if _, err := (ca.Rotation{}).Next(childless, time.Now()); err == nil || !strings.Contains(err.Error(), "would not trust each other") {
		t.Errorf("got %v", err)
	}
}

func TestAServersCertificateIsReissuedOnceWithItsNames(t *testing.T) {
	old := catest.SelfSigned()
	next := catest.Must(ca.Rotation{}.Next(old, time.Now()))
	was := catest.Root("earlier").Issue("rke2", func(c *x509.Certificate) {
		c.IsCA, c.DNSNames, c.IPAddresses = false, []string{"api.example"}, []net.IP{net.IPv4(192, 0, 2, 1)}
	})
	chain, key, err := next.Reissue(was.PEM(), time.Now())
	leaf := catest.Must(tls.X509KeyPair(chain, key)).Leaf
	if err := errors.Join(err, leaf.VerifyHostname("api.example"), leaf.VerifyHostname("192.0.2.1")); err != nil {
		t.Error(err)
	}
	if !ca.Signed(next[ca.ServerCA], leaf) || !trusts(old[ca.ServerCA], chain) || leaf.IsCA {
		t.Errorf("it is not a leaf of the new CA that the old one's clients accept:\n%s", chain)
	}
	if again, _, err := next.Reissue(chain, time.Now()); again != nil || err != nil {
		t.Errorf("it was reissued once more: %v", err)
	}
}

func TestAStagedServiceKeySignsOnlyOncePromoted(t *testing.T) {
	present := catest.SelfSigned()
	old := ca.ServiceKeyID(present[ca.ServiceKey])
	staged := catest.Must(ca.Rotation{StageServiceKey: true}.Next(present, time.Now()))[ca.ServiceKey]
	promoted := ca.PromoteServiceKey(staged)
	if ca.ServiceKeyID(staged) != old || ca.ServiceKeyID(promoted) == old || !bytes.HasSuffix(promoted, present[ca.ServiceKey]) {
		t.Error("the keys are in another order")
	}
}

func TestAStoredCANamesItsCluster(t *testing.T) {
	if id := identity.OfCA(catest.Must(os.ReadFile("testdata/server-ca-v1.crt"))); id.Hash() != strings.Repeat("ab", 32) {
		t.Errorf("got %s", id.Hash())
	}
}
