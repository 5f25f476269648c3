// Command etcd is the unmodified etcd server, built for the lab's image store. It also restores snapshots, which
// keeps etcd's server out of the stand-in's own, much copied, executable.
package main

import (
	"log"
	"os"

	"go.etcd.io/etcd/etcdutl/v3/snapshot"
	"go.etcd.io/etcd/server/v3/etcdmain"
	"go.uber.org/zap"
)

func main() {
	if len(os.Args) != 6 || os.Args[1] != "restore-snapshot" {
		etcdmain.Main(os.Args)
		return
	}
	file, dir, name, peerURL := os.Args[2], os.Args[3], os.Args[4], os.Args[5]
	err := snapshot.NewV3(zap.NewNop()).Restore(snapshot.RestoreConfig{
		SnapshotPath: file, OutputDataDir: dir, Name: name, PeerURLs: []string{peerURL}, InitialCluster: name + "=" + peerURL,
	})
	if err != nil {
		log.SetFlags(0)
		log.Fatal(err)
	}
}
