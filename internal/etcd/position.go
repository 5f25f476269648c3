package etcd

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
)

// ErrCompacted means that etcd no longer has the revision that was asked for.
var ErrCompacted = errors.New("etcd has compacted that revision")

// Position says how far one member's own data has come. It can be had without a quorum.
type Position struct {
	// Index counts the committed changes, so the member with the greatest has the newest data.
	Index   uint64
	Members []Member
	// Size is that of the database, in bytes.
	Size int64
}

// Position asks a member that runs.
func (g Gateway) Position(ctx context.Context) (Position, error) {
	var status struct {
		RaftIndex uint64 `json:",string"`
		DBSize    int64  `json:",string"`
	}
	var list struct {
		Members []struct {
			Member
			ID uint64 `json:"ID,string"`
		}
	}
	if err := g.post(ctx, "maintenance/status", "{}", &status); err != nil {
		return Position{}, err
	}
	if err := g.post(ctx, "cluster/member/list", "{}", &list); err != nil {
		return Position{}, err
	}
	position := Position{Index: status.RaftIndex, Size: status.DBSize}
	for _, listed := range list.Members {
		listed.Member.ID = listed.ID
		position.Members = append(position.Members, listed.Member)
	}
	return position, nil
}

// CountAt counts the keys that the member's own data had at a revision, below a prefix that ends in a slash.
func (g Gateway) CountAt(ctx context.Context, prefix string, revision int64) (int, error) {
	encode := func(key string) string { return base64.StdEncoding.EncodeToString([]byte(key)) }
	var answer struct {
		Count int `json:",string"`
	}
	err := g.post(ctx, "kv/range", fmt.Sprintf(`{"key":"%s","range_end":"%s","revision":"%d","count_only":true,"serializable":true}`,
		encode(prefix), encode(strings.TrimSuffix(prefix, "/")+"0"), revision), &answer)
	if err != nil && strings.Contains(err.Error(), "has been compacted") {
		err = ErrCompacted
	}
	return answer.Count, err
}
