package snapshot

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"filippo.io/age"
	"filippo.io/age/armor"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/crypto/ssh"
	"pgregory.net/rapid"

	"github.com/drover-rke2/drover/internal/cluster/identity"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/snapshot/snapshottest"
)

var writeFixture = flag.Bool("write-fixture", false, "write the fixture of the present format, if there is none yet")

const (
	password = "the-password"
	release  = "v1.34.3+rke2r3"
	name     = "on-demand-server1-1767225600"
)

var origin = Origin{From: "server1", Taken: time.Unix(1767225600, 0), Token: password}

func database(t testing.TB) []byte {
	value := []byte("value")
	return snapshottest.Database(t, append(snapshottest.Cluster(t, password, release), []snapshottest.Change{
		{Key: rke2.BootstrapKey("rotated-away"), Value: value},
		{Key: rke2.BootstrapKey("rotated-away")},
		{Key: "/registry/pods/default/kept", Value: value},
		{Key: "/registry/pods/default/kept", Value: value},
		{Key: "/registry/pods/default/gone", Value: value},
		{Key: "/registry/services/specs/default/kubernetes", Value: value},
		{Key: "/registry/services/endpoints/default/kubernetes", Value: value},
		{Key: "/registry/k3s.cattle.io/addons/kube-system/dns", Value: value},
		{Key: "/registry/masterleases/192.0.2.1", Value: value},
		{Key: "/registry/minions/sealed", Value: []byte("k8s:enc:aescbc:v1:key:...")},
		{Key: "/registry/pods/default/gone"},
	}...))
}

var wantContents = Contents{
	Revision: 16, EtcdVersion: "3.6.0", Identity: identity.OfCA([]byte(snapshottest.CA)),
	Objects: map[string]int{"addons.k3s.cattle.io": 1, "configmaps": 1, "endpoints": 1, "nodes": 3, "pods": 1, "services": 1},
	Nodes: []Node{
		{Name: "agent1", Addresses: []string{"192.0.2.2"}, KubeletVersion: release},
		{Name: "sealed"},
		{Name: "server1", Addresses: []string{"192.0.2.1"}, KubeletVersion: release, Server: true},
	},
	Members: []Member{{Name: "server1-0a1b2c3d", PeerURLs: []string{"https://192.0.2.1:2380"}}},
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func openBytes(t testing.TB, content []byte, keys Keys) (*Snapshot, error) {
	s, err := Open(t.Context(), snapshottest.File(t, name, content), keys)
	if err == nil {
		t.Cleanup(func() { _ = s.Close() })
	}
	return s, err
}

func zipped(entries ...[]byte) []byte {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for i, content := range entries {
		must(must(archive.Create(fmt.Sprint(name, i))).Write(content))
	}
	must(0, archive.Close())
	return out.Bytes()
}

func bundled(t testing.TB, content []byte, recipients ...age.Recipient) []byte {
	path := filepath.Join(t.TempDir(), "bundle")
	must(0, must(openBytes(t, content, Keys{})).SaveBundle(t.Context(), path, origin, recipients))
	return must(os.ReadFile(path))
}

// tarred takes names and contents in turn.
func tarred(entries ...string) []byte {
	var out bytes.Buffer
	packed := gzip.NewWriter(&out)
	archive := tar.NewWriter(packed)
	for entry := range slices.Chunk(entries, 2) {
		must(0, archive.WriteHeader(&tar.Header{Name: entry[0], Size: int64(len(entry[1]))}))
		must(io.WriteString(archive, entry[1]))
	}
	must(0, errors.Join(archive.Close(), packed.Close()))
	return out.Bytes()
}

func armored(content []byte, recipient age.Recipient) []byte {
	var out bytes.Buffer
	text := armor.NewWriter(&out)
	sealed := must(age.Encrypt(text, recipient))
	must(sealed.Write(content))
	must(0, errors.Join(sealed.Close(), text.Close()))
	return out.Bytes()
}

func passphrase(text string) Keys {
	return Keys{Passphrase: func() (string, error) { return text, nil }}
}

func quickScrypt(text string) age.Recipient {
	recipient := must(age.NewScryptRecipient(text))
	recipient.SetWorkFactor(4)
	return recipient
}

func TestEveryFormYieldsTheSameDatabase(t *testing.T) {
	plain, key := database(t), must(age.GenerateX25519Identity())
	withKey := Keys{Identities: []age.Identity{key}, Passphrase: func() (string, error) { return "", errors.New("asked needlessly") }}
	for title, c := range map[string]struct {
		content   []byte
		keys      Keys
		form      Form
		encrypted bool
	}{
		"plain":               {plain, Keys{}, Plain, false},
		"zipped":              {zipped(plain), Keys{}, Zipped, false},
		"bundle":              {bundled(t, plain), Keys{}, Bundled, false},
		"bundle to a key":     {bundled(t, plain, key.Recipient()), withKey, Bundled, true},
		"bundle to a phrase":  {bundled(t, plain, quickScrypt("open sesame")), passphrase("open sesame"), Bundled, true},
		"plain, age --armor":  {armored(plain, key.Recipient()), withKey, Plain, true},
		"zipped, age --armor": {armored(zipped(plain), key.Recipient()), withKey, Zipped, true},
	} {
		t.Run(title, func(t *testing.T) {
			path, scratch := snapshottest.File(t, name, c.content), t.TempDir()
			t.Setenv("TMPDIR", scratch)
			s, err := Open(t.Context(), path, c.keys)
			if err != nil {
				t.Fatal(err)
			}
			defer s.Close()
			if diff := cmp.Diff(wantContents, s.Contents, cmpopts.IgnoreUnexported(Contents{}),
				cmpopts.EquateComparable(identity.Cluster{})); diff != "" {
				t.Error(diff)
			}
			if s.Form != c.form || s.Encrypted != c.encrypted || s.Name != name || s.Release().String() != release {
				t.Errorf("read as %s %s of %s, encrypted: %t", s.Form, s.Name, s.Release(), s.Encrypted)
			}
			if !bytes.Equal(must(io.ReadAll(s.Database())), plain) {
				t.Error("the database differs")
			}
			if left, mode := must(os.ReadDir(scratch)), must(s.file.Stat()).Mode(); len(left) > 0 || mode != 0o600 {
				t.Errorf("the working copy has mode %s, and TMPDIR holds %v", mode, left)
			}
		})
	}
}

func TestOnlyTheTokenOfItsTimeFits(t *testing.T) {
	s := must(openBytes(t, database(t), Keys{}))
	full := "K10" + s.Identity.Hash() + "::server:" + password
	for token, want := range map[string]bool{password: true, full + "\n": true, "rotated-away": false, "other": false, "": false} {
		if s.Fits(token) != want {
			t.Errorf("Fits(%q) is not %t", token, want)
		}
	}
	if token, _ := s.FittingToken("other", full+"\n"); token != full {
		t.Errorf("chose %q", token)
	}
}

func TestBadFilesAreNamedForWhatTheyAre(t *testing.T) {
	plain, key := database(t), must(age.GenerateX25519Identity())
	bundle, sealed, body := bundled(t, plain), bundled(t, plain, key.Recipient()), plain[:len(plain)-32]
	flipped := bytes.Clone(plain)
	flipped[len(flipped)/2] ^= 1
	withKey := Keys{Identities: []age.Identity{key}}
	manifest := fmt.Sprintf(`{"format":1,"name":"x","sha256":%q}`, must(openBytes(t, plain, Keys{})).SHA256)
	other := snapshottest.Database(t, snapshottest.Cluster(t, password, release))
	for title, c := range map[string]struct {
		content []byte
		keys    Keys
		want    string
	}{
		"empty":             {want: "is empty"},
		"text":              {content: []byte("hello"), want: "neither an etcd snapshot nor a bundle"},
		"cut in the header": {content: plain[:30], want: "truncated"},
		"cut at a page":     {content: plain[:8192], want: fmt.Sprintf("truncated: it has 8192 of %d bytes", len(plain))},
		"cut by one byte":   {content: plain[:len(plain)-1], want: "truncated"},
		"no checksum":       {content: body, want: "lacks etcd's checksum"},
		"too long":          {content: append(bytes.Clone(plain), 0), want: "goes on past"},
		"one bit":           {content: flipped, want: "checksum does not match"},
		"damaged before": {content: snapshottest.WithChecksum(append(bytes.Clone(body[:8192]), make([]byte, len(body)-8192)...)),
			want: "though its checksum matches"},
		"no keys": {content: snapshottest.Database(t, nil), want: "not etcd's"},
		"another etcd": {
			content: snapshottest.Database(t, []snapshottest.Change{{Key: "/a", Value: body[:1]}}), want: "not of an RKE2 cluster",
		},
		"cut zip":             {content: zipped(plain)[:200], want: "truncated or damaged"},
		"zip of two":          {content: zipped(plain, plain), want: "has 2 entries"},
		"zip of zeros":        {content: zipped(make([]byte, 1<<20)), want: "neither an etcd snapshot"},
		"zip of nothing":      {content: zipped(nil), want: "is empty"},
		"cut bundle":          {content: bundle[:len(bundle)/2], want: "truncated"},
		"bundle without tail": {content: bundle[:len(bundle)-3], want: "truncated"},
		"another archive":     {content: tarred("notes", "x"), want: "not a bundle"},
		"later format":        {content: tarred("manifest.json", `{"format":2,"name":{}}`), want: "Use a newer drover"},
		"no database":         {content: tarred("manifest.json", manifest, "token", password), want: "lacks snapshot.db"},
		"path as a name":      {content: tarred("manifest.json", `{"format":1,"name":"../x"}`), want: "no snapshot's name"},
		"swapped token": {
			content: tarred("manifest.json", manifest, "token", "other", "snapshot.db", string(plain)), want: "token does not fit",
		},
		"swapped database": {content: tarred("manifest.json", manifest, "token", password, "snapshot.db", string(other)), want: "not the one"},
		"no key":           {content: sealed, want: "with --identity"},
		"wrong key":        {sealed, Keys{Identities: []age.Identity{must(age.GenerateX25519Identity())}}, "not to any key"},
		"cut ciphertext":   {sealed[:len(sealed)-9], withKey, "may be corrupted"},
		"no passphrase":    {content: bundled(t, plain, quickScrypt("a")), want: "--passphrase-file"},
		"wrong passphrase": {bundled(t, plain, quickScrypt("a")), passphrase("b"), "passphrase is wrong"},
	} {
		if _, err := openBytes(t, c.content, c.keys); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", title, err, c.want)
		}
	}
}

func TestDamageNeverYieldsAnotherDatabase(t *testing.T) {
	plain := database(t)
	forms := [][]byte{plain, zipped(plain), bundled(t, plain)}
	rapid.Check(t, func(r *rapid.T) {
		content := bytes.Clone(forms[rapid.IntRange(0, len(forms)-1).Draw(r, "form")])
		if at := rapid.IntRange(0, len(content)-1).Draw(r, "at"); rapid.Bool().Draw(r, "cut") {
			content = content[:at]
		} else {
			content[at] ^= rapid.ByteMin(1).Draw(r, "bits")
		}
		if s, err := openBytes(t, content, Keys{}); err == nil && !bytes.Equal(must(io.ReadAll(s.Database())), plain) {
			r.Fatal("a damaged database passed")
		}
	})
}

func TestABundleAppearsOnlyWhenWholeAndUsable(t *testing.T) {
	s, path := must(openBytes(t, database(t), Keys{})), snapshottest.File(t, "bundle", []byte("earlier"))
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if s.SaveBundle(cancelled, path, origin, nil) == nil || s.SaveBundle(t.Context(), path, Origin{Token: "other"}, nil) == nil {
		t.Error("an interrupted bundle, or one with another token, was written")
	}
	if files := must(os.ReadDir(filepath.Dir(path))); len(files) != 1 || string(must(os.ReadFile(path))) != "earlier" {
		t.Errorf("the folder holds %v", files)
	}
	must(0, os.Chmod(path, 0o644))
	must(0, s.SaveBundle(t.Context(), path, origin, nil))
	if mode := must(os.Stat(path)).Mode(); mode != 0o600 {
		t.Errorf("the mode is %s", mode)
	}
}

func TestSSHKeysEncryptAndDecrypt(t *testing.T) {
	public, private, _ := ed25519.GenerateKey(nil)
	sealed := bundled(t, database(t), must(ParseRecipients(string(ssh.MarshalAuthorizedKey(must(ssh.NewPublicKey(public))))))...)
	for _, block := range []*pem.Block{
		must(ssh.MarshalPrivateKey(private, "")), must(ssh.MarshalPrivateKeyWithPassphrase(private, "", []byte("a"))),
	} {
		identities := must(ReadIdentities(snapshottest.File(t, "key", pem.EncodeToMemory(block)), passphrase("a").Passphrase))
		if _, err := openBytes(t, sealed, Keys{Identities: identities}); err != nil {
			t.Error(err)
		}
	}
	secret := must(age.GenerateX25519Identity()).String()
	if _, err := ParseRecipients(secret); err == nil || strings.Contains(err.Error(), secret) {
		t.Errorf("a private key as a recipient gives %v", err)
	}
}

// The fixtures are never rewritten: they stand for the bundles that users keep.
func TestEveryFormatStillOpens(t *testing.T) {
	for format := 1; format <= Format; format++ {
		path := fmt.Sprintf("testdata/format-%d.tar.gz", format)
		if _, err := os.Stat(path); err != nil && *writeFixture && format == Format {
			must(0, must(openBytes(t, database(t), Keys{})).SaveBundle(t.Context(), path, origin, nil))
		}
		s, err := Open(t.Context(), path, Keys{})
		if err != nil {
			t.Fatal(err)
		}
		want := &Manifest{
			Format: format, Identity: wantContents.Identity, RKE2Version: release, Name: name, From: "server1", Taken: origin.Taken,
			Revision: 16, Size: s.Size, SHA256: s.SHA256,
		}
		same := cmpopts.EquateComparable(identity.Cluster{})
		if diff := cmp.Diff(want, s.Manifest, same) + cmp.Diff(wantContents, s.Contents, cmpopts.IgnoreUnexported(Contents{}),
			same); diff != "" || s.Token != password {
			t.Errorf("%s has the token %q\n%s", path, s.Token, diff)
		}
		must(0, s.Close())
	}
}

func BenchmarkOpen(b *testing.B) {
	history := snapshottest.Cluster(b, password, release)
	for i := range 100_000 {
		history = append(history, snapshottest.Change{Key: fmt.Sprint("/registry/pods/default/", i), Value: bytes.Repeat([]byte{byte(i)}, 1500)})
	}
	content := snapshottest.Database(b, history)
	path := snapshottest.File(b, name, content)
	b.SetBytes(int64(len(content)))
	b.ReportAllocs()
	for b.Loop() {
		must(0, must(Open(b.Context(), path, Keys{})).Close())
	}
}
