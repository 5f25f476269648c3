package contract

import (
	"encoding/base64"
	"errors"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/drover-rke2/drover/internal/contract/table"
	"github.com/drover-rke2/drover/internal/snapshot"
)

func (t *translator) readSnapshotStore() {
	r := t.shared
	if schedule := r.Text("rke2_etcd_snapshot_schedule_cron"); schedule != "" {
		// RKE2 starts with a schedule that it cannot read, and then takes no snapshots.
		if err := checkSchedule(schedule); err != nil {
			r.refuse("rke2_etcd_snapshot_schedule_cron", "must have five fields, such as \"0 */6 * * *\", or be a word such as @daily: %v", err)
		}
	}
	r.count("rke2_etcd_snapshot_retention")
	s3 := r.entryOf("rke2_etcd_s3")
	if s3.fields == nil {
		return
	}
	t.all.set(table.Config, "etcd-s3", true)
	for _, field := range s3.keys() {
		key := "etcd-s3-" + strings.ReplaceAll(field, "_", "-")
		if ca, _ := s3.fields[field].(string); key == "etcd-s3-endpoint-ca" && strings.Contains(ca, "-----BEGIN") {
			// RKE2 takes a file's path, or the certificates in base64.
			t.all.set(table.Config, key, base64.StdEncoding.EncodeToString([]byte(ca)))
		} else if known, exists := t.checkConfigKey(s3, key); exists {
			t.all.setAny(table.Config, key, s3.configValue(field, known))
		}
	}
	config := t.all[table.Config]
	if strings.Contains(flagText(config["etcd-s3-endpoint"]), "/") {
		s3.refuse("its endpoint must be a host, with a port if need be, and no URL").instead("For plain HTTP set insecure: true.")
	}
	if proxy := flagText(config["etcd-s3-proxy"]); proxy != "" && proxy != "none" {
		if address, err := url.Parse(proxy); err != nil || address.Scheme == "" || address.Host == "" {
			s3.refuse("its proxy must be a URL such as http://proxy.example.org:3128, or none")
		}
	}
	if s3.has("access_key") != s3.has("secret_key") {
		s3.refuse("access_key and secret_key go together")
	}
	if config["etcd-s3-config-secret"] == nil {
		s3.require("bucket")
	} else if len(s3.fields) > 1 {
		s3.refuse("RKE2 ignores config_secret beside any other key").instead("Put all settings into the Secret, or none.")
	}
}

// checkSchedule uses the parser that RKE2 does. A time zone is left to the hosts, which know other ones than this machine.
func checkSchedule(text string) error {
	if strings.HasPrefix(text, "TZ=") || strings.HasPrefix(text, "CRON_TZ=") {
		_, text, _ = strings.Cut(text, " ")
	}
	if strings.Contains(text, "=") {
		return errors.New("only a time zone may come before it")
	}
	schedule, err := cron.ParseStandard(strings.TrimSpace(text))
	if err == nil && schedule.Next(time.Unix(0, 0)).IsZero() {
		return errors.New("no date matches it")
	}
	return err
}

func (r *reader) snapshotRecipients() []string {
	const name = "rke2_snapshot_recipients"
	if raw, err := r.t.source.Get(r.host, name); err == nil {
		items, _ := spelled(raw.Data).([]any)
		if i := slices.IndexFunc(items, func(item any) bool { return strings.TrimSpace(flagText(item)) == "" }); i >= 0 {
			r.refuse(name, "key %d is empty, as from an environment variable that is not set", i+1).instead("Give it a value, or remove it.")
			return []string{""}
		}
	}
	if r.get(name).bad {
		// A command that goes on despite refusals must fail to encrypt, and not write a bundle in the clear.
		return []string{""}
	}
	keys := r.Words(name)
	if _, err := snapshot.ParseRecipients(keys...); err != nil {
		r.refuse(name, "%v", err)
	}
	return keys
}
