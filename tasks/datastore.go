package tasks

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/drover-rke2/drover/internal/kube"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/snapshot"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/internal/words"
)

// notedDatastore is the UID that a server has noted under that CA, or nothing.
func (n *node) notedDatastore(caHash string) string {
	if !n.host.Reached() {
		return ""
	}
	if lines := record.ParseNote(n.host.Files[record.DatastorePath].Content); len(lines) == 2 && lines[0] == caHash {
		return lines[1]
	}
	return ""
}

// datastore is the UID of the data that the cluster should have, if a server has noted it.
func (s *survey) datastore() string {
	hash := s.caHash()
	for _, n := range s.servers {
		if uid := n.notedDatastore(hash); uid != "" {
			return uid
		}
	}
	return ""
}

// checkDatastoreAge refuses a cluster that RKE2 has begun anew under the old CA, as it does when it finds no data.
func (s *survey) checkDatastoreAge() error {
	live := s.state.Datastore
	if live.UID == "" || s.restoreUnderWay() != nil {
		return nil
	}
	if noted := s.datastore(); noted != "" {
		return s.emptiedError(live, noted)
	}
	// Without a note, the proof is a snapshot that was taken under this CA before this datastore was.
	for _, n := range pick.Where(s.servers, (*node).holdsCluster) {
		issued := rke2.NotBefore(n.host.Files[n.dataOnHost().ServerCA()].Content)
		for _, file := range n.host.Storage.Snapshots {
			if name, _ := snapshot.ParseName(file); !issued.IsZero() && name.Taken.After(issued) && name.Taken.Before(live.Created) {
				return fmt.Errorf("%w\nThe proof is the snapshot %s on %s. If that is another cluster's, move it away.",
					s.emptiedError(live, "an earlier one"), file, n.Host)
			}
		}
	}
	return nil
}

// emptiedError is nil if the live datastore is the noted one.
func (s *survey) emptiedError(live kube.Datastore, noted string) error {
	if live.UID == noted {
		return nil
	}
	advice := "If the disk with etcd's data was not mounted when RKE2 started, stop RKE2, run rke2-killall.sh, mount it and start again. " +
		"Otherwise run 'drover snapshot restore latest'."
	if s.cluster.ExternalDatastore {
		advice = "Restore the external datastore, or point the servers back at it, and restart them."
	}
	return fmt.Errorf("the datastore is younger than the cluster: it was begun empty at %s, and has none of the earlier objects.\n%s",
		live.Created.UTC().Format(time.RFC3339), advice)
}

// DatastoreMover returns a server whose external datastore is not the one that the inventory names, or nil.
func DatastoreMover(cluster *spec.Cluster, state *observe.State) *spec.Node {
	n := pick.First(newSurvey(cluster, state).servers, func(n *node) bool {
		return n.Role.ExternalDatastore && n.holdsCluster() && n.host.Config.DatastorePlace() != "" &&
			n.host.Config.DatastorePlace() != n.Config.DatastorePlace()
	})
	if n == nil {
		return nil
	}
	return n.Node
}

// checkDatastoreMove lets the servers go to another external datastore only if that holds this cluster.
func (s *survey) checkDatastoreMove() error {
	mover := DatastoreMover(s.cluster, s.state)
	if mover == nil {
		return nil
	}
	const change = "rke2_external_datastore names another datastore than the cluster runs on, "
	content := s.state.NewDatastore
	if content.Err != nil {
		return fmt.Errorf(change+"and whether that holds this cluster cannot be seen: %w\nSet it back. If you have moved the data there, "+
			"change datastore-endpoint in %s on every server and restart RKE2; converge then checks the result.", content.Err, rke2.ConfigPath)
	}
	n := s.named(mover.Host)
	found, proof := content.SystemNamespace, []byte(cmp.Or(s.datastore(), s.state.Datastore.UID))
	if len(proof) == 0 {
		found, proof = content.RootCA, n.host.Files[n.dataOnHost().ServerCA()].Content
	}
	if len(proof) == 0 || !bytes.Contains(found, proof) {
		return fmt.Errorf(change+"and that does not hold cluster %s.\nSet it back, or copy the cluster's data there first.", s.id())
	}
	return nil
}

// addDatastoreNote has the servers note the datastore, once there is an API.
func (c *converger) addDatastoreNote() {
	server, apiUp := c.apiAtEnd()
	hash := c.caHash()
	lacking := pick.Where(c.servers, func(n *node) bool { return c.inCluster(n) && n.notedDatastore(hash) == "" })
	if server == nil || len(lacking) == 0 || !c.in.selects(spec.StepServerConfig) {
		return
	}
	note := noteDatastore{hosts: hostsOf(lacking), source: server.Node, check: c.datastoreCheck()}
	needs := []string{apiUp}
	for _, n := range lacking {
		needs = append(needs, c.up[n])
	}
	c.plan.add(Task{
		Kind: KindDatastore, Title: "note on " + words.List(note.hosts) + " which data the cluster has",
		Reasons: []string{"so that an empty datastore is never taken for the cluster"}, action: note,
	}, append(needs, c.up[server])...)
}

// datastoreCheck is for a run that may start servers whose data could not be seen before.
func (s *survey) datastoreCheck() func(kube.Datastore) error {
	noted := s.datastore()
	return func(live kube.Datastore) error { return s.emptiedError(live, cmp.Or(noted, live.UID)) }
}

type noteDatastore struct {
	hosts  []string
	source *spec.Node
	check  func(kube.Datastore) error
}

func (d noteDatastore) run(ctx context.Context, env *Env, report reporter) error {
	var live kube.Datastore
	if err := env.await(ctx, report, func(ctx context.Context) (err error) {
		live, err = env.API.Datastore(ctx)
		return err
	}); err != nil {
		return err
	}
	hash, err := env.authorities.hash(ctx, env.Hosts[d.source.Host], d.source)
	if err = cmp.Or(err, d.check(live)); err != nil {
		return err
	}
	for _, host := range d.hosts {
		if _, err := env.run(ctx, host, scriptTimeout, remote.WriteFileScript(record.DatastorePath, 0o600, record.Note(hash, live.UID))); err != nil {
			return fmt.Errorf("%s: %w", host, err)
		}
	}
	return nil
}
