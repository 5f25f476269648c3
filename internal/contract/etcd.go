package contract

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/drover-rke2/drover/internal/contract/table"
	"github.com/drover-rke2/drover/internal/rke2"
)

// RKE2's own timing of etcd, in milliseconds.
const (
	etcdHeartbeat       = 500
	etcdElectionTimeout = 5000
)

func (r *reader) addEtcd(s settings) {
	if r.given("etcd_compaction_retention") {
		s.set(table.EtcdArgs, "auto-compaction-retention", r.Text("etcd_compaction_retention"))
	}
	if count := r.number("etcd_backup_retention_count"); count > 0 {
		s.set(table.Config, "etcd-snapshot-retention", count)
	}
	for _, kind := range []string{"cpu", "memory"} {
		if limit, err := resource.ParseQuantity(r.Text("etcd_" + kind + "_limit")); err == nil && !limit.IsZero() &&
			r.given("etcd_"+kind+"_limit") {
			s.add("control-plane-resource-limits", "etcd-"+kind+"="+r.Text("etcd_"+kind+"_limit"))
			if above(rke2.StaticPodRequests["etcd-"+kind], limit.String()) {
				s.add("control-plane-resource-requests", "etcd-"+kind+"="+r.Text("etcd_"+kind+"_limit"))
			}
		}
	}
	r.addEtcdMetrics(s)
	extra := r.entryOf("etcd_extra_vars")
	for _, key := range extra.keys() {
		flag := strings.ToLower(strings.ReplaceAll(strings.TrimPrefix(key, "ETCD_"), "_", "-"))
		if r.checkFlag("etcd_extra_vars", table.EtcdArgs, flag) {
			s.set(table.EtcdArgs, flag, extra.text(key, table.Text))
		}
	}

	flags := s.of(table.EtcdArgs)
	// RKE2 writes digits as a number, and etcd then fails to read this text.
	if retention := flagText(flags["auto-compaction-retention"]); retention != "" {
		if _, err := strconv.Atoi(retention); err == nil {
			retention += "h"
		}
		if _, err := time.ParseDuration(retention); err != nil || flags["auto-compaction-mode"] == "revision" {
			r.refuse(r.firstGiven("etcd_extra_vars", "etcd_compaction_retention"),
				"under RKE2, etcd's retention must be a number of hours or a duration such as 30m")
		}
		flags["auto-compaction-retention"] = retention
	}
	heartbeat, _ := strconv.Atoi(flagText(flags["heartbeat-interval"])) // 0 where unset
	election, _ := strconv.Atoi(flagText(flags["election-timeout"]))
	if heartbeat, election = cmp.Or(heartbeat, etcdHeartbeat), cmp.Or(election, etcdElectionTimeout); heartbeat < 0 || election < 5*heartbeat {
		r.refuse(r.firstGiven("etcd_election_timeout", "etcd_heartbeat_interval", "etcd_extra_vars"),
			"etcd does not start with an election timeout of %d ms, less than five heartbeats of %d ms", election, heartbeat).
			instead("Set both etcd_election_timeout and etcd_heartbeat_interval.")
	}
}

// addEtcdMetrics keeps the loopback address that RKE2's probe and drover ask.
func (r *reader) addEtcdMetrics(s settings) {
	urls := r.Words("etcd_listen_metrics_urls")
	switch port := r.port("etcd_metrics_port"); {
	case len(urls) > 0:
	case port == rke2.EtcdMetricsPort:
		s.set(table.Config, "etcd-expose-metrics", true)
	case port != 0:
		urls = []string{fmt.Sprintf("http://0.0.0.0:%d", port)}
	}
	if len(urls) == 0 {
		return
	}
	port := strconv.Itoa(rke2.EtcdMetricsPort)
	if !slices.Contains(urls, "http://0.0.0.0:"+port) && !slices.Contains(urls, "http://[::]:"+port) {
		urls = appendNew(urls, "http://127.0.0.1:"+port)
	}
	s.set(table.EtcdArgs, "listen-metrics-urls", urls)
}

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
	if scheme, rest, _ := strings.Cut(endpoint, "://"); rest == "" ||
		!slices.Contains([]string{"http", "https", "postgres", "postgresql", "mysql"}, scheme) {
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
		r.refuse(name, "needs rke2_token, since blank servers cannot tell whether the datastore already holds a cluster").
			instead("Set rke2_token, in a vault.")
	}
	for _, snapshots := range []string{
		"rke2_etcd_s3", "rke2_etcd_snapshot_schedule_cron", "rke2_etcd_snapshot_retention", "rke2_etcd_snapshot_compress",
	} {
		if r.given(snapshots) {
			r.refuse(snapshots, "RKE2 takes no snapshots of an external datastore").instead("Back the datastore up with its own tools.")
		}
	}
}
