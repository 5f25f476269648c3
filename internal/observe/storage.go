package observe

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/drover-rke2/drover/internal/etcd"
	"github.com/drover-rke2/drover/internal/rke2"
)

// Storage is where a server keeps etcd's data, and what it has beside it.
type Storage struct {
	// Mount is the mount point of the file system that holds etcd's folder. IsMount says that it is that very folder.
	Mount   string
	IsMount bool
	// Snapshots names the files in RKE2's default folder.
	Snapshots []string
}

func parseStorage(host *Host, _ query, text string) error {
	values := keyValues(text)
	host.Storage = Storage{Mount: values["mount"], IsMount: values["own"] != "", Snapshots: valuesOf(text, "snapshot")}
	return nil
}

// ReadDatastore asks, from a server, the external etcd that its new config names.
func ReadDatastore(ctx context.Context, host etcd.Host, config rke2.Config) *DatastoreContent {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	var content DatastoreContent
	if !strings.HasPrefix(config.Text("datastore-endpoint"), "http") {
		content.Err = errors.New("drover reads only etcd, and no SQL database")
	} else if content.SystemNamespace, content.Err = etcd.ReadExternal(ctx, host, config, rke2.SystemNamespaceKey); content.Err == nil {
		content.RootCA, content.Err = etcd.ReadExternal(ctx, host, config, rke2.RootCAKey)
	}
	return &content
}

// ClusterAnswers reports whether a host reaches a server that has its CA: by its own balancer, or the address that it joined.
func ClusterAnswers(ctx context.Context, connection Runner, host *Host) (bool, error) {
	own := fmt.Sprint("https://127.0.0.1:", rke2.APIPort)
	output, err := readOnly(connection).ask(ctx, "ping", host.Config.DataDir().AgentCA(), own, host.Config.Text("server"))
	return len(output) > 0, err
}
