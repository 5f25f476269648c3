package etcd

import (
	"context"
	"fmt"
	"strings"
	"time"
)

const (
	// DefaultQuota is etcd's own, which RKE2 leaves as it is.
	DefaultQuota = 2 << 30
	// NoSpace is the alarm of a member that has reached its quota.
	NoSpace = "NOSPACE"
	// defragPatience covers a database of many gigabytes on a slow disk.
	defragPatience = 15 * time.Minute
)

// Space is how one member's database stands. Sizes are in bytes.
type Space struct {
	Member, Leader uint64
	Revision       int64
	Version        string
	// Quota is zero before etcd 3.6, which does not tell it.
	Size, InUse, Quota int64
}

// Free is what a defragmentation would give back.
func (s Space) Free() int64 { return s.Size - s.InUse }

// Fragmented reports whether that is worth stopping the member for.
func (s Space) Fragmented() bool { return s.Free() > max(s.Size/20, 1<<20) }

func (g Gateway) Space(ctx context.Context) (Space, error) {
	var status struct {
		Header struct {
			Member   uint64 `json:"member_id,string"`
			Revision int64  `json:",string"`
		}
		Version                          string
		Leader                           uint64 `json:",string"`
		DBSize, DBSizeInUse, DBSizeQuota int64  `json:",string"`
	}
	err := g.post(ctx, "maintenance/status", "{}", &status)
	return Space{
		Member: status.Header.Member, Leader: status.Leader, Revision: status.Header.Revision, Version: status.Version,
		Size: status.DBSize, InUse: status.DBSizeInUse, Quota: status.DBSizeQuota,
	}, err
}

// Alarm is raised by one member, and holds for all.
type Alarm struct {
	Member uint64 `json:"memberID,string"`
	Kind   string `json:"alarm"`
}

// Alarms needs a quorum.
func (g Gateway) Alarms(ctx context.Context) ([]Alarm, error) {
	var answer struct{ Alarms []Alarm }
	err := g.post(ctx, "maintenance/alarm", `{"action":"GET"}`, &answer)
	return answer.Alarms, err
}

func (g Gateway) Disarm(ctx context.Context, alarm Alarm) error {
	return g.post(ctx, "maintenance/alarm", fmt.Sprintf(`{"action":"DEACTIVATE","memberID":"%d","alarm":%q}`,
		alarm.Member, alarm.Kind), &struct{}{})
}

// Compact drops the history before a revision, on all members. No object's present value goes.
func (g Gateway) Compact(ctx context.Context, revision int64) error {
	g.patience = defragPatience
	err := g.post(ctx, "kv/compaction", fmt.Sprintf(`{"revision":"%d","physical":true}`, revision), &struct{}{})
	if err != nil && strings.Contains(err.Error(), "has been compacted") {
		return nil
	}
	return err
}

// Defragment rewrites this member's database, which serves nothing meanwhile.
func (g Gateway) Defragment(ctx context.Context) error {
	g.patience = defragPatience
	return g.post(ctx, "maintenance/defragment", "{}", &struct{}{})
}
