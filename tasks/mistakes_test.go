package tasks

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/drover-rke2/drover/internal/action"
	"github.com/drover-rke2/drover/internal/addon"
	"github.com/drover-rke2/drover/internal/backup"
	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/etcd"
	"github.com/drover-rke2/drover/internal/kube"
	"github.com/drover-rke2/drover/internal/lease"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/tasks/addons"
	"github.com/drover-rke2/drover/tasks/converge"
	"github.com/drover-rke2/drover/tasks/host"
	"github.com/drover-rke2/drover/tasks/node"
	"github.com/drover-rke2/drover/tasks/plan"
	"github.com/drover-rke2/drover/tasks/restore"
	"github.com/drover-rke2/drover/tasks/snapshots"
	"github.com/drover-rke2/drover/tasks/upgrade"
)

// changingCommands has a planner for every command that changes a cluster of s1, s2, s3 and a1.
func changingCommands() map[string]func(plan.Input) (*plan.Plan, error) {
	return map[string]func(plan.Input) (*plan.Plan, error){
		"converge": converge.Plan, "node add": node.Add, "node replace": node.Replace, "node remove": remove("a1"),
		"upgrade": upgrade.Request{}.Plan,
		"reset":   host.Reset{}.Plan, "certs rotate": rotatingCertificates(nil), "token rotate": rotatingToken,
		"secrets rotate": rotatingSecrets("start", true), "snapshot save": saveOnDemand, "snapshot restore": restoring(someSnapshot()),
		"snapshot prune": pruning(backup.Catalog{}, snapshots.Pruning{Name: "nightly"}), "recover": recovering(cluster.Recovery{}),
		"addons converge": func(in plan.Input) (*plan.Plan, error) {
			state := *in.State
			in.State, state.Addons = &state, &addon.State{}
			return addons.Selection{}.Plan(in)
		},
		"unlock": func(in plan.Input) (*plan.Plan, error) { return host.Unlock(in, nil, lease.Holder{}) },
	}
}

// expectOnly requires every changing command but those to be refused with the text.
func (w *world) expectOnly(text string, passing ...string) {
	w.t.Helper()
	for name, planner := range changingCommands() {
		_, err := planner(w.Input)
		if refused := err != nil && strings.Contains(err.Error(), text); refused == slices.Contains(passing, name) {
			w.t.Errorf("%s: %v", name, err)
		}
	}
}

func production(t tester) *world { return liveWorld(t, "s1", "s2", "s3", "a1") }

func kubeconfigOf(ca string) []byte {
	return []byte(strings.Replace(adminKubeconfig, "Y2E=", base64.StdEncoding.EncodeToString([]byte(ca)), 1))
}

func TestNoCommandChangesAnotherCluster(t *testing.T) {
	for evidence, mistake := range map[string]func(*world){
		"rke2_cluster_id is 0badc0de":        func(w *world) { w.Cluster.ID = "0badc0de" },
		"artifacts/admin.conf is of cluster": func(w *world) { w.Local.Kubeconfig = kubeconfigOf("staging") },
		"rke2_token is no token of that":     func(w *world) { w.Local.Token, w.Local.TokenStored = "staging", true },
		"lacks 2 of its 3 members":           func(w *world) { w.drop("s2", "s3") },
	} {
		w := production(t)
		mistake(w)
		w.expectOnly(evidence)
	}
}

func TestServersThatAreOnlyCalledAlikeAreNotListed(t *testing.T) {
	w := production(t)
	w.wipe("s2", "s3")
	for i, name := range []string{"s2", "s3"} {
		w.node(name).IPs, w.node(name).AccessAddress = []netip.Addr{netip.AddrFrom4([4]byte{198, 51, 100, byte(i)})}, netip.Addr{}
	}
	w.expectRefusal(host.Reset{}.Plan, "lacks 2 of its 3 members: s2 at 192.0.2.2 and s3 at 192.0.2.3")
}

func TestWhatIsNoEvidenceAgainstACluster(t *testing.T) {
	for name, stage := range map[string]func(*world){
		"a fresh checkout": func(w *world) { w.Local = observe.Local{} },
		"a pin beats the files": func(w *world) {
			w.Cluster.ID, w.Local.Kubeconfig = liveCA.ID(), kubeconfigOf("staging")
		},
		"a token that another operator has rotated": func(w *world) {
			w.Local.Token, w.Local.TokenStored, w.host("s2").Record.RetiredTokens = "old", true, []string{record.TokenDigest("old")}
		},
	} {
		w := production(t)
		stage(w)
		if _, err := converge.Plan(w.Input); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestARebuildSetsTheOldKubeconfigAsideAndTakesNoRetiredToken(t *testing.T) {
	w := blankWorld(t, "s1")
	w.Cluster.ID = liveCA.ID()
	w.Local = observe.Local{
		Token: "leaked", TokenStored: true, OldTokens: []string{"leaked"}, FreshToken: "fresh", Kubeconfig: kubeconfigOf("ca"),
	}
	plan := w.expect(converge.Plan, `
		set-aside
		save-token
		download:s1
		install:s1 <- download:s1
		configure:s1 <- save-token set-aside
		found:s1 <- configure:s1 install:s1
		kubeconfig <- found:s1
		datastore <- found:s1
		healthy <- found:s1
		note: the hosts are blank, so this builds a new cluster in the place of 69590970; set rke2_cluster_id to its ID afterwards`)
	if config := written(t, plan, "configure:s1", rke2.ConfigPath); !strings.Contains(config, `token: "fresh"`) {
		t.Errorf("the config is:\n%s", config)
	}
	w.Cluster.Token = "leaked"
	w.expectRefusal(converge.Plan, "has been retired")
}

func TestARetiredTokenIsRefusedFromAnyCheckout(t *testing.T) {
	w := production(t)
	w.Cluster.Token, w.host("s3").Record.RetiredTokens = "leaked", []string{record.TokenDigest("leaked")}
	w.expectRefusal(converge.Plan, "has been retired")
	w.expectRefusal(rotatingToken, "has been retired")
}

func TestOneOperationAtATime(t *testing.T) {
	always := []string{"reset", "unlock", "snapshot restore", "recover"}
	harmless := append([]string{"snapshot save", "snapshot prune", "node replace"}, always...)
	for _, c := range []struct {
		command string
		begin   func(*world)
		passing []string
	}{
		{"recover", func(w *world) { w.interrupted() }, always},
		{"secrets rotate", func(w *world) { w.host("s1").Record.KeyRotation = &record.KeyRotation{Leader: "s1"} },
			append([]string{"secrets rotate", "snapshot save"}, always...)},
		{"token rotate", func(w *world) {
			w.host("s1").Record.TokenRotation = &record.TokenRotation{Leader: "s1", Old: liveTokens.Server, New: "new"}
		},
			append([]string{"token rotate", "snapshot save"}, always...)},
		{"certs rotate", func(w *world) { w.host("a1").Record.CertificateRotation = &record.CertificateRotation{} },
			append([]string{"certs rotate"}, harmless...)},
		{"node remove a1", func(w *world) { w.editNode("a1", cordonFor(cluster.ForRemoval)) }, append([]string{"node remove"}, harmless...)},
		{"upgrade", func(w *world) { w.editNode("a1", cordonFor(cluster.ForUpgrade)) }, append([]string{"upgrade"}, harmless...)},
		{"upgrade", func(w *world) { w.host("s2").Install.Version.Patch++ }, append([]string{"upgrade"}, harmless...)},
	} {
		w := production(t)
		c.begin(w)
		advice := "finish it with 'drover " + c.command + "'"
		w.expectOnly(advice, c.passing...)
		health := w.View().Health(w.Local, func(text string) string { return text })
		if !strings.Contains(strings.Join(append(health.Problems, health.Notes...), "\n"), advice) ||
			health.Healthy == health.Unfinished.Endangers {
			t.Errorf("%s: health says %+v", c.command, health)
		}
	}
}

func TestARotationGoesOnWithoutTheServerThatLedIt(t *testing.T) {
	lose := func(note func(*record.Record)) *world {
		w := production(t)
		for _, host := range []string{"s1", "s2", "s3"} {
			note(w.host(host).Record)
		}
		w.cut("s1")
		return w
	}
	w := lose(func(r *record.Record) {
		r.TokenRotation = &record.TokenRotation{Leader: "s1", Old: liveTokens.Server, New: "new"}
	})
	w.expectRefusal(rotatingToken, "drover node remove --dead")
	if _, err := removeDead("s1")(w.Input); err != nil {
		t.Fatal(err)
	}
	w.forget("s1")
	w.expect(rotatingToken, `
		save-token
		rotate:s2 <- save-token !rotate:69590970
		configure:s2 <- rotate:s2
		configure:s3 <- rotate:s2
		check:s2 <- configure:s2 configure:s3
		restart:s2 <- check:s2
		check:s3 <- restart:s2
		restart:s3 <- check:s3
		configure:a1 <- restart:s2 restart:s3
		restart:a1 <- configure:a1
		healthy <- restart:a1 restart:s2 restart:s3
		finish:s2 <- healthy
		finish:s3 <- healthy
		note: etcd has 2 members, so it can lose quorum during a server's restart, and the API with it; workloads keep running`)

	w = lose(func(r *record.Record) { r.KeyRotation = &record.KeyRotation{Leader: "s1"} })
	if _, err := removeDead("s1")(w.Input); err != nil {
		t.Fatal(err)
	}
	w.forget("s1")
	w.expect(rotatingSecrets("start", false), `
		check:s2
		restart:s2 <- check:s2
		settle:s2 <- restart:s2
		finish:s2 <- settle:s2
		check:s3 <- finish:s2
		restart:s3 <- check:s3
		settle:s3 <- restart:s3
		finish:s3 <- settle:s3
		healthy <- finish:s2 finish:s3
		verify:s2 <- healthy
		note: etcd has 2 members, so it can lose quorum during a server's restart, and the API with it; workloads keep running
		note: s1 began the rotation, and is gone. The others take the keys that it left in the datastore. If Secrets stay unreadable, \
			restore the snapshot before-secrets-rotation.`)
}

func TestAnInterruptedRotationOfCertificatesRepeatsNoNode(t *testing.T) {
	w := production(t)
	w.host("a1").Record.CertificateRotation = &record.CertificateRotation{}
	w.expect(rotatingCertificates(nil), `
		restart:a1
		verify:a1 <- restart:a1
		finish:a1 <- verify:a1
		healthy <- finish:a1
		note: this finishes the rotation that was interrupted, with the services that it was given`)
}

func TestAnEmptiedDatastoreStopsAllButARestore(t *testing.T) {
	w := production(t)
	w.State.Datastore = kube.Datastore{UID: "another"}
	w.expectOnly("the datastore is younger than the cluster", "reset", "unlock", "snapshot restore")
	if w.View().Health(w.Local, func(text string) string { return text }).Healthy {
		t.Error("it is called healthy")
	}
	if owner := w.View().SnapshotOwner(w.Local); !owner.Disowns("another", liveCA) || owner.Disowns("the-uid", otherCA) {
		t.Errorf("%+v takes the empty cluster's snapshots for its own", owner)
	}
}

func TestWithoutANoteAnOlderSnapshotShowsTheEmptiedDatastore(t *testing.T) {
	_, key, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{NotBefore: time.Unix(1767000000, 0)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		t.Fatal(err)
	}
	w := liveWorld(t, "s1")
	host := w.host("s1")
	delete(host.Files, record.DatastorePath)
	host.Files[rke2.DataDir(rke2.DefaultDataDir).ServerCA()] = observe.File{Content: pem.EncodeToMemory(&pem.Block{Bytes: certificate})}
	w.State.Datastore.Created = time.Unix(1767000100, 0)
	host.Storage.Snapshots = []string{"etcd-snapshot-s1-1766000000", "etcd-snapshot-s1-1767000200"}
	w.expect(converge.Plan, `datastore`)
	host.Storage.Snapshots = append(host.Storage.Snapshots, "etcd-snapshot-s1-1767000050")
	w.expectRefusal(converge.Plan, "younger than the cluster", "etcd-snapshot-s1-1767000050")
}

func TestAnExternalDatastoreChangesOnlyForOneThatHoldsTheCluster(t *testing.T) {
	w := blankWorld(t, "c1")
	w.node("c1").Role.ExternalDatastore, w.Cluster.ExternalDatastore = true, true
	w.configure("datastore-endpoint", "postgres://k:old@db1/k")
	w.settle()
	w.configure("datastore-endpoint", "postgres://k:n@w@db1/k?sslmode=require")
	if w.View().DatastoreMover() != nil {
		t.Error("a new password is taken for another datastore")
	}
	w.configure("datastore-endpoint", "postgres://k:old@db2/k")
	w.State.NewDatastore = &observe.DatastoreContent{Err: errors.New("no answer")}
	w.expectRefusal(converge.Plan, "cannot be seen: no answer")
	w.State.NewDatastore = &observe.DatastoreContent{SystemNamespace: []byte("k8s another-one")}
	w.expectRefusal(converge.Plan, "does not hold cluster")
	w.State.NewDatastore.SystemNamespace = []byte("k8s the-uid")
	if _, err := converge.Plan(w.Input); err != nil {
		t.Error(err)
	}
}

func TestAServerGetsItsSafeguardsWithoutARestart(t *testing.T) {
	w := blankWorld(t, "s1")
	w.configure("etcd-s3", true)
	w.settle()
	w.Cluster.Local.SnapshotRecipients, w.host("s1").Storage.Mount = []string{"age1one"}, "/srv/etcd disk"
	plan := w.expect(converge.Plan, `safeguard:s1`)
	for path, want := range map[string]string{
		rke2.ScheduleDropInPath: `etcd-snapshot-name: "scheduled-`, record.RecipientsPath: "1\nage1one\n",
		rke2.MountsDropInPath: `RequiresMountsFor="/srv/etcd disk"`,
	} {
		content := written(t, plan, "safeguard:s1", path)
		if w.host("s1").Files[path] = (observe.File{
			Content: []byte(content), Mode: taskFile(plan, path).Mode,
		}); !strings.Contains(content, want) {
			t.Errorf("%s is:\n%s", path, content)
		}
	}
	w.host("s1").Storage.Mount = "/"
	w.expect(converge.Plan, ``)

	w.Cluster.Local.SnapshotRecipients = nil
	w.expectLoss(w.expect(converge.Plan, `safeguard:s1 !weaken:69590970`), "loses age1one")
	if plan, err := rotatingToken(w.Input); err != nil || !strings.Contains(outline(plan), "snapshot:s1 !weaken:69590970") {
		t.Errorf("a bundle would be written in the clear: %v", err)
	}
}

func taskFile(p *plan.Plan, path string) *observe.File {
	return p.Tasks[0].Files[slices.IndexFunc(p.Tasks[0].Files, func(change action.FileChange) bool { return change.Path == path })].After
}

func TestAServerThatJoinsMustProtectAsItsPeersDo(t *testing.T) {
	w := blankWorld(t, "s1")
	w.configure("etcd-snapshot-retention", 30)
	w.settle()
	w.add("s2")
	w.limit("s2")
	plan, err := node.Add(w.Input)
	if err != nil || !strings.Contains(outline(plan), "configure:s2 !weaken:69590970") {
		t.Fatalf("%v\n%s", err, outline(plan))
	}
	w.expectLoss(plan, "etcd-snapshot-retention in config.yaml goes from 30 to 5")
}

func TestResetKnowsAHostByWhatItIs(t *testing.T) {
	renamed := production(t)
	renamed.node("a1").Host, renamed.Cluster.Nodes[3].Name, renamed.State.Hosts["worker"] = "worker", "worker", renamed.host("a1")
	renamed.limit("worker")
	renamed.expectRefusal(host.Reset{}.Plan, "would go on counting on worker")

	partial := production(t)
	partial.drop("s3", "a1")
	partial.expectRefusal(host.Reset{}.Plan, "not the whole of cluster", "s3 at 192.0.2.3", "the Node a1")

	staging := production(t)
	staging.wipe("s1", "s2", "s3")
	staging.loseQuorum()
	staging.host("a1").ClusterAnswers = true
	staging.expectRefusal(host.Reset{}.Plan, "a1 belongs to cluster 69590970, which is running")
	staging.host("a1").ClusterAnswers = false
	staging.expect(host.Reset{}.Plan, `
		uninstall:a1 !reset:69590970
		uninstall:s1 <- uninstall:a1 !reset:blank
		uninstall:s2 <- uninstall:a1 !reset:blank
		uninstall:s3 <- uninstall:a1 !reset:blank`)
}

func TestABlankHostIsNotTakenForANodeThatRunsElsewhere(t *testing.T) {
	w := production(t)
	w.wipe("a1")
	w.node("a1").IPs, w.node("a1").AccessAddress = []netip.Addr{netip.MustParseAddr("198.51.100.1")}, netip.Addr{}
	w.expectRefusal(remove("a1"), "is Ready at 192.0.2.4")
	w.expectRefusal(node.Replace, "is Ready at 192.0.2.4")
}

func TestWhatGoesWithANodeIsNamed(t *testing.T) {
	stakes := map[string]kube.Stakes{"a1": {Volumes: []string{"pv-db (claim shop/db)"}, Pods: []string{"shop/bare"}}}
	w := production(t)
	w.State.Stakes = stakes
	plan, _ := remove("a1")(w.Input)
	w.expectLoss(plan, "pv-db (claim shop/db)", "shop/bare")
	w.State.Stakes = nil
	plan, _ = remove("a1")(w.Input)
	w.expectLoss(plan, "could not be listed")

	w = upgradingWorld(t, "s1", "a1")
	w.State.Stakes, w.Cluster.Operations.Drain.Enabled = stakes, true
	if plan, err := (upgrade.Request{}).Plan(w.Input); err != nil ||
		!strings.Contains(strings.Join(plan.Notes, "\n"), "will not come back: shop/bare") {
		t.Errorf("%v\n%s", err, outline(plan))
	}
}

func TestRecoverRestartsNoServingServersAtOnce(t *testing.T) {
	w := production(t)
	for _, host := range []string{"s1", "s2", "s3"} {
		w.host(host).Etcd.Problem = etcd.ErrNoSpace.Error()
	}
	if found, err := (cluster.Recovery{}).Diagnose(w.View()); err != nil || found.Fix != cluster.FixDefrag {
		t.Errorf("a full etcd gets %+v, %v", found, err)
	}

	w = production(t)
	w.host("s1").API.OK, w.host("s2").API.OK = false, false
	w.expect(recovering(cluster.Recovery{}), `
		check:s1
		restart:s1 <- check:s1
		check:s2 <- restart:s1
		restart:s2 <- check:s2
		healthy <- restart:s1 restart:s2`)
}

func TestARestoreThatCannotFinishStopsNothing(t *testing.T) {
	w := outageWorld(t, "s1", "s2", "s3")
	w.host("s1").Storage.IsMount = true
	if rebuild, err := (restore.Request{Source: someSnapshot()}).Plan(w.Input); err != nil || rebuild.Mark.Leader != "s2" {
		t.Errorf("the restore is not led by s2: %v", err)
	}
	w.host("s2").Storage.IsMount, w.host("s3").Storage.IsMount = true, true
	w.expectRefusal(restoring(someSnapshot()), "is a mount point", "server/db, with its content")
}

func TestAPruningCountsAndDeletesOnlyTheClustersOwn(t *testing.T) {
	w := liveWorld(t, "s1")
	catalog := catalogOf("S3:a-s1@1", "S3:a-s1@2", "S3:a-s1@3", "S3:a-s1@4")
	catalog.Foreign = map[string]bool{catalog.Snapshots[0].Address(): true, catalog.Snapshots[3].Address(): true}
	plan, err := pruning(catalog, snapshots.Pruning{Name: "a", Keep: 1})(w.Input)
	if err != nil || len(plan.Tasks) != 1 || !slices.Equal(plan.Tasks[0].Reasons, []string{catalog.Snapshots[1].Name}) {
		t.Errorf("%v: %+v", err, plan)
	}
	w.expectRefusal(pruning(catalog, snapshots.Pruning{Exact: []string{catalog.Snapshots[0].Name}}), "is not a snapshot of cluster")

	w.host("s1").Config["etcd-snapshot-retention"] = 30
	w.expect(pruning(catalogOf("s1:a-s1@1", "s1:a-s1@2", "s1:a-s1@3", "s1:a-s1@4", "s1:a-s1@5", "s1:a-s1@6"),
		snapshots.Pruning{Name: "a"}), ``)
}
