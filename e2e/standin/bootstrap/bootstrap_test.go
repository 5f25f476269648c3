package bootstrap

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/drover-rke2/drover/e2e/standin/disk"
	"github.com/drover-rke2/drover/e2e/standin/pki"
)

func TestOnlyItsTokenOpensABundle(t *testing.T) {
	sealed, err := Bundle{"ServerCA": {Content: []byte("ca")}}.Seal("right")
	if err != nil {
		t.Fatal(err)
	}
	records := Records{Key("right"): sealed}
	if bundle, err := records.Open("right"); err != nil || string(bundle["ServerCA"].Content) != "ca" {
		t.Errorf("got %v, %v", bundle, err)
	}
	if _, err := records.Open("wrong"); !errors.Is(err, ErrOtherToken) {
		t.Errorf("another token got %v", err)
	}
}

func TestReconcileKeepsNewerFiles(t *testing.T) {
	for age, want := range map[time.Duration]string{-time.Hour: "stored", time.Hour: "on disk"} {
		dir := t.TempDir()
		if err := disk.Write(dir+"/"+PasswordFile, []byte("on disk"), 0o600); err != nil {
			t.Fatal(err)
		}
		_, refused := errors.AsType[*NewerError](Bundle{"PasswdFile": {time.Now().Add(-age), []byte("stored")}}.Reconcile(dir))
		if got, _ := disk.Text(dir + "/" + PasswordFile); got != want || refused != (age > 0) {
			t.Errorf("stored %s ago: the file says %q, refused %t", age, got, refused)
		}
	}
}

func TestForeignAuthorityNeedsForce(t *testing.T) {
	fresh := func() Bundle {
		dir := t.TempDir()
		_, makeErr := pki.OpenAuthority(dir+"/tls/server-ca", "test")
		bundle, err := Read(dir)
		if err := errors.Join(err, makeErr); err != nil {
			t.Fatal(err)
		}
		return bundle
	}
	live, foreign := fresh(), fresh()
	if live.ReplaceAuthorities(live, false) == nil {
		t.Error("a certificate without a chain was accepted")
	}
	for _, bundle := range []Bundle{live, foreign} {
		bundle["ServerCA"] = File{Content: slices.Repeat(bundle["ServerCA"].Content, 2)}
	}
	if err := live.ReplaceAuthorities(live, false); err != nil {
		t.Errorf("the same root: %v", err)
	}
	if live.ReplaceAuthorities(foreign, false) == nil {
		t.Error("another root was accepted")
	}
	if err := live.ReplaceAuthorities(foreign, true); err != nil || string(live["ServerCA"].Content) != string(foreign["ServerCA"].Content) {
		t.Errorf("another root, forced: %v", err)
	}
}
