package contract

import (
	"strings"
	"testing"
)

func TestSnapshotSettingsThatWouldSaveNothingAreRefused(t *testing.T) {
	for vars, want := range map[string]string{
		`rke2_etcd_snapshot_schedule_cron: "CRON_TZ=Europe/Oslo 0 3 * * MON"`: "",
		`rke2_etcd_snapshot_schedule_cron: "@every 6h"`:                       "",
		`rke2_etcd_snapshot_schedule_cron: "@nightly"`:                        "five fields",
		`rke2_etcd_snapshot_schedule_cron: "0 24 * * *"`:                      "above maximum",
		`rke2_etcd_snapshot_schedule_cron: "0 0 30 2 *"`:                      "no date matches",
		`rke2_etcd_snapshot_schedule_cron: "TZ=UTC TZ=UTC"`:                   "only a time zone",
		`rke2_etcd_s3: {bucket: b, endpoint: "https://s3.example"}`:           "no URL",
		`rke2_etcd_s3: {bucket: b, access_key: a}`:                            "go together",
		`rke2_snapshot_recipients: [age1nonsense]`:                            "key 1 is not a public key",
	} {
		if err := withVars(t, vars).Refusal(); (err == nil) != (want == "") || (err != nil && !strings.Contains(err.Error(), want)) {
			t.Errorf("%s: got %v, want %q", vars, err, want)
		}
	}
}

func TestUnreadableRecipientsDoNotTurnEncryptionOff(t *testing.T) {
	for _, value := range []string{"{a: b}", `"{{ undefined_keys }}"`} {
		if translation := withVars(t, "rke2_snapshot_recipients: "+value); len(translation.Cluster.Local.SnapshotRecipients) == 0 {
			t.Errorf("%s leaves no recipient", value)
		}
	}
}
