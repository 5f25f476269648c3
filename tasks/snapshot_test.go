package tasks

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"filippo.io/age"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/drover-rke2/drover/internal/backup"
	"github.com/drover-rke2/drover/internal/bucket"
	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/snapshot"
	"github.com/drover-rke2/drover/internal/snapshot/snapshottest"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/tasks/plan"
	"github.com/drover-rke2/drover/tasks/snapshots"
)

func saveOnDemand(in plan.Input) (*plan.Plan, error) {
	return snapshots.Save(in, "on-demand", backup.Destination{}, &backup.Saved{})
}

func TestASnapshotIsTakenOnAHealthyMember(t *testing.T) {
	w := liveWorld(t, "c1", "e1", "e2", "e3", "a1")
	w.expect(saveOnDemand, "snapshot:e1")
	w.kill("e1")
	w.expect(saveOnDemand, "snapshot:e2")
	w.Limit = map[string]bool{"e3": true}
	w.expect(saveOnDemand, "snapshot:e3")
	w.Limit = map[string]bool{"c1": true}
	w.expectRefusal(saveOnDemand, "no etcd host")
	w.Limit = nil
	w.cut("e2")
	w.loseQuorum()
	w.expectRefusal(saveOnDemand, "e1: RKE2 is inactive", "e2: unreachable", "e3: etcd is not healthy", "fetch")
	blankWorld(t, "s1").expectRefusal(saveOnDemand, "'drover converge' builds one")
}

func TestSnapshotCommandsRefuseWhereTheyDoNotApply(t *testing.T) {
	for _, planner := range []func(plan.Input) (*plan.Plan, error){saveOnDemand, pruning(backup.Catalog{}, snapshots.Pruning{Name: "x"})} {
		w := liveWorld(t, "s1", "s2")
		w.host("s2").Membership.Identity = otherCA
		w.expectRefusal(planner, "s2")
		w = liveWorld(t, "s1")
		w.Cluster.ExternalDatastore = true
		w.expectRefusal(planner, "external datastore", "its own tools")
	}
}

func TestRKE2IsKeptFromPruningTheBucketWhereItCanBe(t *testing.T) {
	for _, c := range []struct {
		config  rke2.Config
		version rke2.Version
		want    bool
	}{
		{rke2.Config{}, liveVersion, false},
		{rke2.Config{"etcd-s3": true}, liveVersion, true},
		{rke2.Config{"etcd-s3": true}, rke2.Version{Major: 1, Minor: 33, Patch: 3, Revision: 1}, false},
		{rke2.Config{"etcd-s3": true, "etcd-s3-config-secret": "bucket"}, liveVersion, false},
	} {
		n := &cluster.Node{Node: &spec.Node{}, Live: &observe.Host{Config: c.config, Install: observe.Install{Version: c.version}}}
		if got := snapshots.Source(n).PrunesBucket; got != c.want {
			t.Errorf("%v on %s: %t", c.config, c.version, got)
		}
	}
}

const snapshotEpoch = 1767225600

// catalogOf takes PLACE:SERIES@SECONDS, where a final "!" marks an empty file.
func catalogOf(copies ...string) backup.Catalog {
	catalog := backup.Catalog{
		Bucket: &bucket.Bucket{Settings: bucket.Settings{Name: "b", Keys: aws.Credentials{AccessKeyID: "a", SecretAccessKey: "s"}}},
	}
	for _, text := range copies {
		text, empty := strings.CutSuffix(text, "!")
		host, name, _ := strings.Cut(strings.Replace(text, "@", fmt.Sprint("-", snapshotEpoch/10), 1), ":")
		file := observe.SnapshotFile{Location: "/snapshots/" + name, Size: 1, Modified: time.Unix(2*snapshotEpoch, 0)}
		if empty {
			file.Size = 0
		}
		if host == backup.InS3 {
			host, file.Location = "", "s3://b/"+name
		}
		catalog.AddFiles(host, []observe.SnapshotFile{file})
	}
	return catalog
}

func pruning(catalog backup.Catalog, p snapshots.Pruning) func(plan.Input) (*plan.Plan, error) {
	return func(in plan.Input) (*plan.Plan, error) { return snapshots.Prune(in, catalog, p) }
}

// doomedIn spells what a plan deletes as catalogOf takes it.
func doomedIn(p *plan.Plan) (copies []string) {
	for _, task := range p.Tasks {
		for _, name := range task.Reasons {
			copies = append(copies, backup.Stored{Host: task.Host}.Place()+":"+strings.Replace(name, fmt.Sprint("-", snapshotEpoch/10), "@", 1))
		}
	}
	return copies
}

func TestPruneKeepsEachNodesNewestInEachPlace(t *testing.T) {
	w := liveWorld(t, "s1", "s2")
	catalog := catalogOf("s1:nightly-s1@3.zip", "s1:nightly-s1@1", "s1:nightly-s1@2", "s1:nightly-s1@4!", "s1:nightly-full-s1@0",
		"s1:nightly-s2@0", "s1:notes.txt",
		"s2:nightly-s2@1", "S3:nightly-s1@1", "S3:nightly-s1@3", "S3:nightly-s2@1", "S3:nightly-gone@0", "S3:nightly-gone@1")
	plan := w.expect(pruning(catalog, snapshots.Pruning{Name: "nightly", Keep: 1}),
		"prune-snapshots:s1 !prune:69590970\nprune-snapshots !prune:69590970")
	if diff := cmp.Diff([]string{"s1:nightly-s1@1", "s1:nightly-s1@2", "S3:nightly-s1@1"}, doomedIn(plan)); diff != "" {
		t.Error(diff)
	}
	const loss = `This deletes 3 snapshot files for good, and leaves 10:
  s1:/snapshots/nightly-s1-1767225601
  s3://b/nightly-s1-1767225601
  s1:/snapshots/nightly-s1-1767225602`
	if diff := cmp.Diff(loss, plan.Tasks[0].Gates[0].Loss); diff != "" {
		t.Error(diff)
	}

	w.expect(pruning(catalog, snapshots.Pruning{Name: "nightly"}), "")
	w.expect(pruning(catalog, snapshots.Pruning{Name: "nightly", Keep: 1, Before: time.Unix(snapshotEpoch+1, 0)}), "")
	w.expect(pruning(catalog, snapshots.Pruning{Name: "night", Keep: 1}),
		"note: no snapshot was saved as night; --name takes one of nightly and nightly-full")
	w.configure("etcd-snapshot-retention", 2)
	w.settle()
	w.expect(pruning(catalog, snapshots.Pruning{Name: "nightly"}), "prune-snapshots:s1 !prune:69590970")
}

func TestPruneByNameTakesJustThoseCopies(t *testing.T) {
	w := liveWorld(t, "s1", "s2")
	catalog := catalogOf("s1:a-s1@1.zip", "S3:a-s1@1.zip", "s2:a-s2@1", "S3:a-s2@1", "s2:a-s2@2")
	plan, err := snapshots.Prune(w.Input, catalog,
		snapshots.Pruning{Exact: []string{"a-s1-1767225601", "S3:a-s2-1767225601", "s3://b/a-s2-1767225601"}})
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff([]string{"s1:a-s1@1.zip", "S3:a-s1@1.zip", "S3:a-s2@1"}, doomedIn(plan)); diff != "" {
		t.Error(diff)
	}
	w.expectRefusal(pruning(catalog, snapshots.Pruning{Exact: []string{"a-s2-1767225602", "a-s2"}}), `no snapshot is named "a-s2"`)
	w.expectRefusal(pruning(catalog, snapshots.Pruning{Exact: []string{backup.Latest}}), "Give its name")
}

func TestPruneLeavesOutWhatItCannotReach(t *testing.T) {
	w := liveWorld(t, "s1", "s2", "s3")
	w.cut("s2")
	catalog := catalogOf("s1:a-s1@1", "s1:a-s1@2", "S3:a-s1@1", "S3:a-s1@2")
	catalog.Unread, catalog.Bucket.Keys = []backup.UnreadPlace{{Place: "s2", Err: w.host("s2").Err}}, aws.Credentials{}
	w.expect(pruning(catalog, snapshots.Pruning{Name: "a", Keep: 1}), `
		prune-snapshots:s1 !prune:69590970
		held s2: s2: unreachable
		held S3: no access key is configured for the bucket Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY on this machine.`)
}

func TestPruneNeverTakesAnotherNameOrTheNewest(t *testing.T) {
	nodes, names := []string{"s1", "s-s1", "s2"}, []string{"a", "a-s", "a-b", "ab"}
	rapid.Check(t, func(t *rapid.T) {
		type saved struct{ place, name, node string }
		var copies []string
		origin := map[string]saved{}
		for second := range 10 {
			s := saved{name: rapid.SampledFrom(names).Draw(t, "name"), node: rapid.SampledFrom(nodes).Draw(t, "node")}
			s.place = rapid.SampledFrom([]string{backup.InS3, s.node}).Draw(t, "place")
			copies = append(copies, fmt.Sprintf("%s:%s-%s@%d", s.place, s.name, s.node, second))
			origin[copies[second]] = s
		}
		p := snapshots.Pruning{Name: rapid.SampledFrom(names).Draw(t, "pruned"), Keep: rapid.IntRange(1, 2).Draw(t, "keep")}
		plan, err := snapshots.Prune(liveWorld(t, nodes...).Input, catalogOf(copies...), p)
		if err != nil {
			t.Fatal(err)
		}
		for _, doomed := range doomedIn(plan) {
			newer := slices.DeleteFunc(slices.Clone(copies[slices.Index(copies, doomed)+1:]), func(other string) bool {
				return origin[other] != origin[doomed]
			})
			if origin[doomed].name != p.Name || len(newer) < p.Keep {
				t.Fatalf("%s goes, of %v", doomed, copies)
			}
		}
	})
}

func TestASnapshotThatIsNotFoundMayBeWhereNoneCouldBeListed(t *testing.T) {
	unread := backup.Catalog{Unread: []backup.UnreadPlace{{Place: "s2"}}}
	if _, err := unread.Find("nightly"); err == nil || !strings.Contains(err.Error(), "s2 could not be read") {
		t.Errorf("got %v", err)
	}
}

func TestABundleGetsTheTokenThatFitsAndTheInventorysRecipients(t *testing.T) {
	opened, err := snapshot.Open(t.Context(),
		snapshottest.File(t, "a-s1-1767225600", snapshottest.Database(t, snapshottest.Cluster(t, "older", "v1.34.3+rke2r3"))), snapshot.Keys{})
	if err != nil {
		t.Fatal(err)
	}
	defer opened.Close()
	key, _ := age.GenerateX25519Identity()
	to := backup.Destination{
		Folder: t.TempDir(), Tokens: []string{"live"}, Local: spec.Local{CredentialsDir: t.TempDir(), SnapshotRecipients: []string{""}},
	}
	refused := func(want string) {
		t.Helper()
		_, err := to.Save(t.Context(), opened, backup.Stored{}, rke2.Version{})
		if written, _ := os.ReadDir(to.Folder); err == nil || !strings.Contains(err.Error(), want) || len(written) > 0 {
			t.Errorf("got %v, and wrote %v", err, written)
		}
	}
	refused("no known token fits")
	if err := os.WriteFile(to.Local.OldTokensPath(), []byte("oldest\nolder\nold\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	refused("rke2_snapshot_recipients")

	to.Local.SnapshotRecipients = []string{key.Recipient().String()}
	if _, err := to.Save(t.Context(), opened, backup.Stored{}, rke2.Version{}); err != nil {
		t.Fatal(err)
	}
	bundle, err := snapshot.Open(t.Context(), filepath.Join(to.Folder, "a-s1-1767225600.tar.gz.age"),
		snapshot.Keys{Identities: []age.Identity{key}})
	if err != nil {
		t.Fatal(err)
	}
	defer bundle.Close()
	if bundle.Token != "older" || !bundle.Encrypted {
		t.Errorf("the token is %q, encrypted: %t", bundle.Token, bundle.Encrypted)
	}
}
