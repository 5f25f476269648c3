package operate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/sourcegraph/conc"

	"github.com/drover-rke2/drover/internal/backup"
	"github.com/drover-rke2/drover/internal/bucket"
	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/rke2"
)

// store finds and opens the snapshots on the servers and in the bucket.
type store struct{ *Session }

func (s *Session) store() store { return store{s} }

// list lists those of the servers that Reach has asked, and the bucket's. RKE2 need not run, or be installed.
func (s store) list(ctx context.Context) (catalog backup.Catalog) {
	defer s.busy("listing the snapshots")()
	var inBucket []observe.SnapshotFile
	var bucketErr error
	var listing conc.WaitGroup
	listing.Go(func() {
		if catalog.Bucket, bucketErr = s.findBucket(ctx); catalog.Bucket != nil {
			inBucket, bucketErr = s.listBucket(ctx, catalog.Bucket)
		}
	})
	files, failures := askEach(s.Session, s.Cluster.Servers(), func(n *cluster.Node, host *remote.Host) ([]observe.SnapshotFile, error) {
		return observe.ReadSnapshots(ctx, host, cluster.SnapshotFolders(n.Node, n.Live)...)
	})
	listing.Wait()
	files[""], failures[""] = inBucket, bucketErr
	for _, host := range append(s.View().Servers.Hosts(), "") {
		if catalog.AddFiles(host, files[host]); failures[host] != nil {
			catalog.Unread = append(catalog.Unread, backup.UnreadPlace{Place: cmp.Or(host, backup.InS3), Err: failures[host]})
		}
	}
	return catalog
}

// findBucket returns nil without S3. The inventory's settings come first, so that new keys or a blank host do not stand in the way.
func (s store) findBucket(ctx context.Context) (*bucket.Bucket, error) {
	var config rke2.Config
	view := s.View()
	if n := view.Nodes.First(func(n *cluster.Node) bool { return namesBucket(n.Config) }); n != nil {
		config = n.Config
	} else if n := view.Servers.Reached().First(func(n *cluster.Node) bool { return namesBucket(n.Live.Config) }); n != nil {
		config = n.Live.Config
	} else {
		return nil, nil
	}
	if name := config.Text("etcd-s3-config-secret"); name != "" && config.Text("etcd-s3-bucket") == "" {
		var err error
		if config, err = s.readBucketSecret(ctx, name); err != nil {
			return nil, fmt.Errorf("the bucket's settings are in the Secret %s, which cannot be read: %w\nGive them with -e, as rke2_etcd_s3.",
				name, err)
		}
	}
	settings := bucket.ReadSettings(config)
	s.Masker.Add(settings.Keys.SecretAccessKey, settings.Keys.SessionToken)
	if server := view.Servers.Etcd().Reached().First(func(n *cluster.Node) bool { return n.Live.Install.HasCurl }); server != nil {
		return settings.Through(s.Hosts[server.Host], server.Proxy), nil
	}
	return settings.Direct()
}

func namesBucket(config rke2.Config) bool {
	return config.Bool("etcd-s3") && config.Text("etcd-s3-bucket")+config.Text("etcd-s3-config-secret") != ""
}

func (s store) readBucketSecret(ctx context.Context, name string) (config rke2.Config, err error) {
	err = errors.New("no control plane host answers")
	for _, n := range s.View().ControlPlane().Reached() {
		if err != nil {
			config, err = observe.ReadBucketSecret(ctx, s.Hosts[n.Host], n.DataDirInUse(), name)
		}
	}
	return config, err
}

func (s store) listBucket(ctx context.Context, from *bucket.Bucket) ([]observe.SnapshotFile, error) {
	objects, err := from.List(ctx)
	if errors.Is(err, bucket.ErrNoKeys) {
		if server := s.View().Servers.Etcd().Reached().First(func(n *cluster.Node) bool { return n.Unit().Active() }); server != nil {
			files, failure := observe.AskForBucketSnapshots(ctx, s.Hosts[server.Host], server.Live.Install.Prefix)
			if failure != nil {
				return nil, errors.Join(err, fmt.Errorf("RKE2 on %s cannot list it either: %w", server.Host, failure))
			}
			// RKE2 also lists every folder whose name begins like its own.
			return slices.DeleteFunc(files, func(f observe.SnapshotFile) bool { return f.Location != from.Location(path.Base(f.Location)) }), nil
		}
	}
	var files []observe.SnapshotFile
	for _, object := range objects {
		files = append(files, observe.SnapshotFile{Location: from.Location(object.Name), Size: object.Size, Modified: object.Modified})
	}
	return files, err
}
