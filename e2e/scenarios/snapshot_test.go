package scenarios

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"

	"github.com/drover-rke2/drover/e2e/harness"
)

const (
	snapshotsOnHost = dataDir + "/server/db/snapshots"
	// bucketFolder has characters that a signature must escape.
	bucketFolder = "prod (eu)+1"
)

// snapshotStage is a cluster of three etcd members that upload to a real S3 server.
type snapshotStage struct {
	s3 *harness.S3
	// nightly holds server1's snapshots of that name, the oldest first. full is server2's nightly-full.
	nightly []string
	full    string
}

func TestSnapshots(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Shape{Servers: 3})
	c.SetGroups("server2", "etcd")
	c.SetGroups("server3", "etcd")
	stage := &snapshotStage{s3: c.StartS3()}
	c.SetGroupVars("all", harness.Vars{
		"rke2_etcd_snapshot_schedule_cron": "@every 7s", "rke2_etcd_snapshot_retention": 2, "rke2_etcd_snapshot_compress": true,
		"rke2_etcd_s3": harness.Vars{
			"endpoint": stage.s3.Endpoint, "endpoint_ca": stage.s3.CA, "bucket": harness.S3Bucket, "folder": bucketFolder,
			"access_key": harness.S3AccessKey, "secret_key": harness.S3SecretKey,
		},
	})
	c.DroverExits(0, "converge")
	c.Step("save writes a bundle that verifies offline", stage.save)
	c.Step("a failed dump or upload fails the save", stage.failedSaves)
	c.Step("prune takes whole names only", stage.prune)
	c.Step("the bucket's settings may be in a Secret", stage.secret)
	c.Step("a bundle gets the token of its time", stage.rotation)
	c.Step("list and fetch work in an outage", stage.outage)
	c.Step("restore takes a snapshot from S3, with the token of its time and a refused inventory", stage.restore)
	c.Step("the reset of a stopped cluster keeps its newest sound snapshot", stage.reset)
}

type keptSnapshot struct {
	Name, Host, File string
}

type verifiedSnapshot struct {
	ClusterID string `json:"cluster_id"`
	Version   string
	SHA256    string
	Encrypted bool
	Objects   map[string]int
	Nodes     []struct{ Addresses []string }
}

func decodeOutput[T any](t *testing.T, result harness.Result, code int) (decoded T) {
	t.Helper()
	if err := json.Unmarshal([]byte(result.Stdout), &decoded); err != nil || result.Code != code {
		t.Fatalf("exit %d, want %d: %v", result.Code, code, err)
	}
	if strings.Contains(result.Output(), harness.S3SecretKey) {
		t.Error("the bucket's secret key was printed")
	}
	return decoded
}

func saveSnapshot(t *testing.T, c *harness.Cluster, code int, args ...string) keptSnapshot {
	t.Helper()
	return decodeOutput[struct{ Result keptSnapshot }](t,
		c.Drover(append([]string{"snapshot", "save", "-o", "json"}, args...)...), code).Result
}

func fetchSnapshot(t *testing.T, c *harness.Cluster, args ...string) keptSnapshot {
	t.Helper()
	return decodeOutput[keptSnapshot](t, c.Drover(append([]string{"snapshot", "fetch", "-o", "json"}, args...)...), 0)
}

func verifySnapshot(t *testing.T, c *harness.Cluster, args ...string) verifiedSnapshot {
	t.Helper()
	return decodeOutput[verifiedSnapshot](t,
		c.StartDrover(harness.Options{NoInventory: true}, append([]string{"snapshot", "verify", "-o", "json"}, args...)...).Wait(), 0)
}

// listedCopies returns PLACE:NAME, sorted, for the names with a prefix.
func listedCopies(t *testing.T, c *harness.Cluster, code int, prefix string, args ...string) (copies []string) {
	t.Helper()
	for _, stored := range decodeOutput[struct{ Snapshots []keptSnapshot }](t,
		c.Drover(append([]string{"snapshot", "list", "-o", "json"}, args...)...), code).Snapshots {
		if strings.HasPrefix(stored.Name, prefix) {
			copies = append(copies, stored.Host+":"+stored.Name)
		}
	}
	slices.Sort(copies)
	return copies
}

// copies is listedCopies without drover.
func (s *snapshotStage) copies(c *harness.Cluster, prefix string) (copies []string) {
	for _, key := range c.Objects(s.s3) {
		if name, inside := strings.CutPrefix(key, bucketFolder+"/"); inside && strings.HasPrefix(name, prefix) {
			copies = append(copies, ":"+name)
		}
	}
	for _, host := range c.Hosts() {
		for name := range strings.FieldsSeq(c.Sh(host, "ls "+snapshotsOnHost+" || :")) {
			if strings.HasPrefix(name, prefix) {
				copies = append(copies, host+":"+name)
			}
		}
	}
	slices.Sort(copies)
	return copies
}

func expectCopies(t *testing.T, got []string, want ...string) {
	t.Helper()
	if err := harness.Exactly(want...)(got, nil); err != nil {
		t.Error(err)
	}
}

func (s *snapshotStage) save(t *testing.T, c *harness.Cluster) {
	c.Kubectl("create", "namespace", "counted")
	key := c.Lab().PrivateKey()
	public := c.StartProgram(harness.Options{}, "ssh-keygen", "-y", "-f", key).Wait().Stdout
	s.full = saveSnapshot(t, c, 0, "--name", "nightly-full", "--limit", "server2", "--out", "sealed", "--recipient", public).Name
	if info, err := os.Stat(filepath.Join(c.Home, "sealed")); err != nil || info.Mode() != 0o600 {
		t.Errorf("the bundle: %v, %v", info, err)
	}
	got := verifySnapshot(t, c, "sealed", "--identity", key)
	if namespaces := len(strings.Fields(c.Kubectl("get", "namespaces", "-o", "name"))); got.Objects["namespaces"] != namespaces ||
		got.Objects["nodes"] != 3 {
		t.Errorf("the cluster has %d namespaces, and the snapshot %v", namespaces, got.Objects)
	}
	version := c.Kubectl("get", "node", "server1", "-o", "jsonpath={.status.nodeInfo.kubeletVersion}")
	if !got.Encrypted || got.ClusterID != c.CAHashes()["server1"][:8] || got.Version != version ||
		!slices.Contains(got.Nodes[1].Addresses, c.Address("server2")) {
		t.Errorf("verified as %+v", got)
	}

	// RKE2 would keep two in the bucket, and count nightly-full among them.
	for len(s.nightly) < 3 {
		s.nightly = slices.Compact(append(s.nightly, saveSnapshot(t, c, 0, "--name", "nightly").Name))
	}
	want := []string{":" + s.full, "server2:" + s.full}
	for _, name := range s.nightly {
		want = append(want, ":"+name, "server1:"+name)
	}
	expectCopies(t, s.copies(c, "nightly"), want...)
	expectCopies(t, listedCopies(t, c, 0, "nightly"), want...)
	c.Eventually("the schedule has filled the bucket", func() error {
		if copies := s.copies(c, "scheduled-"); len(copies) == 0 || !strings.HasPrefix(copies[0], ":") ||
			!strings.HasSuffix(copies[0], ".zip") {
			return fmt.Errorf("the scheduled snapshots are %v", copies)
		}
		return nil
	})
}

func (s *snapshotStage) failedSaves(t *testing.T, c *harness.Cluster) {
	const dropIn = configPath + ".d/99-broken.yaml"
	defer c.Sh("server1", "rm "+dropIn)
	c.WriteFile("server1", dropIn, "etcd-s3-secret-key: expired\n")
	kept := saveSnapshot(t, c, 1, "--name", "unsent", "--out", "unsent/")
	expectCopies(t, s.copies(c, "unsent"), "server1:"+kept.Name)
	verifySnapshot(t, c, kept.File)

	c.WriteFile("server1", dropIn, "etcd-snapshot-dir: /proc\n")
	mustContain(t, c.DroverExits(1, "snapshot", "save", "--out", "none").Stderr, "RKE2 saved no snapshot: Failed to take etcd snapshot")
	if _, err := os.Stat(filepath.Join(c.Home, "none")); err == nil {
		t.Error("a bundle was written")
	}
}

func (s *snapshotStage) prune(t *testing.T, c *harness.Cluster) {
	neighbour := bucketFolder + "-staging/" + s.nightly[0]
	if _, err := s.s3.Client.PutObject(t.Context(), harness.S3Bucket, neighbour, strings.NewReader("x"), 1,
		minio.PutObjectOptions{}); err != nil {
		t.Fatal(err)
	}
	before, prune := s.copies(c, "nightly"), []string{"snapshot", "prune", "--name", "nightly", "--keep", "1"}
	phrase := "prune:" + c.CAHashes()["server1"][:8]
	mustContain(t, c.DroverExits(4, prune...).Stderr, phrase, s.nightly[0], s.nightly[1])
	c.DroverExits(4, append(prune, "--confirm", "prune:00000000")...)
	expectCopies(t, s.copies(c, "nightly"), before...)
	c.DroverExits(0, append(prune, "--confirm", phrase)...)
	expectCopies(t, s.copies(c, "nightly"), ":"+s.full, "server2:"+s.full, ":"+s.nightly[2], "server1:"+s.nightly[2])
	if !slices.Contains(c.Objects(s.s3), neighbour) {
		t.Error("a snapshot in another folder was deleted")
	}
}

func (s *snapshotStage) secret(t *testing.T, c *harness.Cluster) {
	create := []string{"-n", "kube-system", "create", "secret", "generic", "bucket"}
	for key, value := range map[string]string{
		"endpoint": s.s3.PlainEndpoint, "insecure": "true", "bucket": harness.S3Bucket, "folder": bucketFolder,
		"access-key": harness.S3AccessKey, "secret-key": harness.S3SecretKey,
	} {
		create = append(create, "--from-literal=etcd-s3-"+key+"="+value)
	}
	c.Kubectl(create...)
	expectCopies(t, listedCopies(t, c, 0, "nightly", "-e", `{"rke2_etcd_s3": {"config_secret": "bucket"}}`), s.copies(c, "nightly")...)
	// Without keys of its own, drover has RKE2 list the bucket.
	keyless := fmt.Sprintf(`{"rke2_etcd_s3": {"endpoint": %q, "bucket": %q, "folder": %q}}`, s.s3.Endpoint, harness.S3Bucket, bucketFolder)
	expectCopies(t, listedCopies(t, c, 0, "nightly", "-e", keyless), s.copies(c, "nightly")...)
}

func (s *snapshotStage) rotation(t *testing.T, c *harness.Cluster) {
	old := c.Sh("server1", "cat "+dataDir+"/server/token")
	c.DroverExits(0, "token", "rotate", "--confirm", "rotate:"+c.CAHashes()["server1"][:8])
	kept := fetchSnapshot(t, c, s.nightly[2])
	token := strings.TrimSpace(c.StartProgram(harness.Options{}, "tar", "-xzOf", kept.File, "token").Wait().Stdout)
	if token == "" || !strings.HasSuffix(old, token) || strings.HasSuffix(c.Sh("server1", "cat "+dataDir+"/server/token"), token) {
		t.Error("the bundle lacks the token from before the rotation")
	}
	refusal := c.DroverExits(1, "snapshot", "fetch", s.nightly[2], "-e", "credentials_dir=/nonexistent")
	mustContain(t, refusal.Stderr, "no known token fits")
}

func (s *snapshotStage) outage(t *testing.T, c *harness.Cluster) {
	want := verifySnapshot(t, c, "sealed", "--identity", c.Lab().PrivateKey()).SHA256
	for _, host := range c.Hosts() {
		c.Sh(host, "systemctl stop rke2-server && rke2-killall.sh")
	}
	c.SetGroupVars("all", harness.Vars{"kube_network_plugin": "no-such-plugin"})
	refused(t, c, []string{"snapshot", "save"}, "server1: RKE2 is", "fetch")
	expectCopies(t, listedCopies(t, c, 0, "nightly"), s.copies(c, "nightly")...)

	fetchFromBucket := func(out string, args ...string) {
		t.Helper()
		if kept := fetchSnapshot(t, c, append(args, s.full, "--out", out)...); kept.Host != "" || verifySnapshot(t, c, out).SHA256 != want {
			t.Errorf("fetched %+v, which is not the snapshot that was saved", kept)
		}
	}
	c.Sh("server2", "truncate -s 1000 "+snapshotsOnHost+"/"+s.full)
	fetchFromBucket("past-a-damaged-copy")
	c.SetHostVars("server3", harness.Vars{"ansible_port": 1})
	expectCopies(t, listedCopies(t, c, 1, s.full), ":"+s.full, "server2:"+s.full)
	c.SetHostVars("server3", harness.Vars{"ansible_port": nil})
	fetchFromBucket("without-any-server", "-e", "ansible_port=1")

	c.WriteInventoryFile("credentials/passphrase", "open sesame\n")
	passphrase := "--passphrase-file=" + filepath.Join(c.Inventory(), "credentials/passphrase")
	fetchSnapshot(t, c, "S3:"+s.full, "--plain", "--out", "plain", passphrase)
	if got := verifySnapshot(t, c, "plain", passphrase); !got.Encrypted || got.SHA256 != want {
		t.Errorf("verified as %+v", got)
	}
}

func (s *snapshotStage) reset(t *testing.T, c *harness.Cluster) {
	c.SetGroupVars("all", harness.Vars{"kube_network_plugin": nil})
	c.Sh("server1", "cd "+snapshotsOnHost+" && cp "+s.nightly[2]+" sound-server1-4000000000.zip && head -c 1000 "+s.nightly[2]+
		" >cut-server1-4000000001.zip")
	id := c.CAHashes()["server1"][:8]
	c.DroverExits(0, "reset", "--save-snapshot", "--confirm", "reset:"+id)
	verifySnapshot(t, c, filepath.Join(c.Inventory(), "artifacts/snapshots", id, "sound-server1-4000000000.tar.gz"))
}
