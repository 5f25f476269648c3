package contract

import (
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/contract/table"
)

func (t *translator) readDatastore() {
	const name = "rke2_external_datastore"
	r := t.shared
	data := spelled(r.get(name).data)
	if data == nil {
		t.readSnapshotStore()
		return
	}
	if endpoint, isText := data.(string); isText {
		data = tree{"endpoint": endpoint}
	}
	store := entry{r: r, variable: name}.child("", data, []string{"endpoint", "cafile", "certfile", "keyfile"})
	if !store.require("endpoint") {
		return
	}
	endpoint := strings.Join(store.words("endpoint"), ",")
	if scheme, rest, _ := strings.Cut(endpoint, "://"); rest == "" || !slices.Contains([]string{"http", "https", "postgres", "postgresql", "mysql"}, scheme) {
		store.refuse("its endpoint must start with https://, http://, postgres:// or mysql://")
	}
	t.all.set(table.Config, "datastore-endpoint", endpoint)
	for _, key := range []string{"cafile", "certfile", "keyfile"} {
		if file := store.text(key, table.Path); file != "" {
			t.all.set(table.Config, "datastore-"+key, file)
			t.controlPlane.requiredFiles = append(t.controlPlane.requiredFiles, file)
		}
	}
	if token := r.get("rke2_token"); token.data == nil && !token.bad {
		r.refuse(name, "needs rke2_token, since blank servers cannot tell whether the datastore already holds a cluster").instead("Set rke2_token, in a vault.")
	}
	for _, snapshots := range []string{"rke2_etcd_s3", "rke2_etcd_snapshot_schedule_cron", "rke2_etcd_snapshot_retention", "rke2_etcd_snapshot_compress"} {
		if r.given(snapshots) {
			r.refuse(snapshots, "RKE2 takes no snapshots of an external datastore").instead("Back the datastore up with its own tools.")
		}
	}
}
