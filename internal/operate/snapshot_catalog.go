package operate

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sourcegraph/conc"

	"github.com/drover-rke2/drover/internal/bucket"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/tasks"
)

// Snapshots lists those of the servers that Reach has asked, and the bucket's. RKE2 need not run, or be installed.
func (s *Session) Snapshots(ctx context.Context) (catalog tasks.Catalog) {
	s.Console.Status("listing the snapshots")
	defer s.Console.Status("")
	servers := slices.DeleteFunc(s.Cluster.Servers(), func(n *spec.Node) bool { return s.State().Hosts[n.Host] == nil })
	type listing struct {
		host  string
		files []observe.SnapshotFile
		err   error
	}
	listings := make([]listing, len(servers)+1)
	var all conc.WaitGroup
	for i, server := range servers {
		all.Go(func() {
			listings[i].host = server.Host
			listings[i].files, listings[i].err = s.listServer(ctx, server)
		})
	}
	inBucket := &listings[len(servers)]
	if catalog.Bucket, inBucket.err = s.findBucket(ctx); catalog.Bucket != nil {
		inBucket.files, inBucket.err = s.listBucket(ctx, catalog.Bucket)
	}
	all.Wait()
	for _, listed := range listings {
		if catalog.AddFiles(listed.host, listed.files); listed.err != nil {
			catalog.Unread = append(catalog.Unread, tasks.UnreadPlace{Place: tasks.StoredSnapshot{Host: listed.host}.Place(), Err: listed.err})
		}
	}
	return catalog
}

func (s *Session) listServer(ctx context.Context, server *spec.Node) ([]observe.SnapshotFile, error) {
	host := s.State().Hosts[server.Host]
	if host.Err != nil {
		return nil, host.Err
	}
	files, err := observe.ReadSnapshots(ctx, s.Hosts[server.Host], tasks.SnapshotFolders(server, host)...)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", server.Host, err)
	}
	return files, nil
}

// firstServer returns the first server that answered and passes the test, or nil.
func (s *Session) firstServer(test func(*spec.Node, *observe.Host) bool) (*spec.Node, *observe.Host) {
	for _, server := range s.Cluster.Servers() {
		if host := s.State().Hosts[server.Host]; host.Reached() && test(server, host) {
			return server, host
		}
	}
	return nil, nil
}

// findBucket returns nil without S3. The inventory's settings come first, so that new keys or a blank host do not stand in the way.
func (s *Session) findBucket(ctx context.Context) (*bucket.Bucket, error) {
	var config rke2.Config
	if i := slices.IndexFunc(s.Cluster.Nodes, func(n *spec.Node) bool { return n.Config.Bool("etcd-s3") }); i >= 0 {
		config = s.Cluster.Nodes[i].Config
	} else if _, host := s.firstServer(func(_ *spec.Node, h *observe.Host) bool { return h.Config.Bool("etcd-s3") }); host != nil {
		config = host.Config
	} else {
		return nil, nil
	}
	if name := config.Text("etcd-s3-config-secret"); name != "" && config.Text("etcd-s3-bucket") == "" {
		server, host := s.firstServer(func(_ *spec.Node, h *observe.Host) bool { return h.API.OK })
		if server == nil {
			return nil, fmt.Errorf("the bucket's settings are in the Secret %s, and no API server answers\nGive them with -e, as rke2_etcd_s3.", name)
		}
		var err error
		if config, err = observe.ReadBucketSecret(ctx, s.Hosts[server.Host], tasks.DataOnHost(server, host), name); err != nil {
			return nil, fmt.Errorf("the bucket's settings cannot be read from the Secret %s: %w", name, err)
		}
	}
	settings := bucket.ReadSettings(config)
	s.Masker.Add(settings.Keys.SecretAccessKey, settings.Keys.SessionToken)
	if server, _ := s.firstServer(func(n *spec.Node, h *observe.Host) bool { return n.Role.Etcd && h.Install.HasCurl }); server != nil {
		return settings.Through(s.Hosts[server.Host], server.Proxy), nil
	}
	return settings.Direct()
}

func (s *Session) listBucket(ctx context.Context, from *bucket.Bucket) ([]observe.SnapshotFile, error) {
	objects, err := from.List(ctx)
	if errors.Is(err, bucket.ErrNoKeys) {
		running := func(n *spec.Node, h *observe.Host) bool { return n.Role.Etcd && h.Units[rke2.ServerUnit].Active() }
		if server, host := s.firstServer(running); server != nil {
			if files, failure := observe.AskForBucketSnapshots(ctx, s.Hosts[server.Host], host.Install.Prefix); failure == nil {
				return files, nil
			}
		}
	}
	var files []observe.SnapshotFile
	for _, object := range objects {
		files = append(files, observe.SnapshotFile{Location: from.Location(object.Name), Size: object.Size, Modified: object.Modified})
	}
	return files, err
}
