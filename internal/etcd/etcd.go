// Package etcd asks a server about its embedded etcd, without etcdctl, which RKE2 does not ship.
package etcd

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/rke2"
)

// ErrDown means that no etcd process answers on the host.
var ErrDown = errors.New("etcd does not answer")

// Member is one entry of etcd's own member list.
type Member struct {
	ID uint64 `json:"ID"`
	// Name is empty for a member that was added but has never started.
	Name     string   `json:"name"`
	PeerURLs []string `json:"peerURLs"`
	Learner  bool     `json:"isLearner"`
}

// NodeName strips the random suffix that RKE2 gives a member's name.
func (m Member) NodeName() string {
	if cut := strings.LastIndex(m.Name, "-"); cut > 0 {
		return m.Name[:cut]
	}
	return m.Name
}

// Address is the host part of the member's peer URL.
func (m Member) Address() string {
	for _, text := range m.PeerURLs {
		if peer, err := url.Parse(text); err == nil {
			return peer.Hostname()
		}
	}
	return ""
}

func (m Member) String() string {
	if m.Name == "" {
		return "the unstarted member at " + m.Address()
	}
	return m.Name
}

// Majority is how many of that many voters must be up.
func Majority(voters int) int { return voters/2 + 1 }

// Voters counts the members that are not learners.
func Voters(members []Member) int {
	return len(pick.Where(members, func(m Member) bool { return !m.Learner }))
}

// Addresses are those that Status and Members dial on a host, in the usual case.
func Addresses() []string {
	return []string{fmt.Sprint("127.0.0.1:", rke2.EtcdMetricsPort), fmt.Sprint("127.0.0.1:", rke2.SupervisorPort)}
}

// ErrNoSpace is a member that has its quorum, and refuses writes.
var ErrNoSpace = errors.New("etcd's database is full: ALARM NOSPACE")

// Health returns nil when the host's member can serve a read that needs quorum. It works while the unit is stopped.
// A full database passes, since restarts are what fixes it.
func Health(ctx context.Context, host Host) error { return askHealth(ctx, host, "?exclude=NOSPACE") }

// Status is Health that also reports ErrNoSpace. etcd names an alarm before it looks at its quorum.
func Status(ctx context.Context, host Host) error {
	if err := askHealth(ctx, host, ""); err == nil || !strings.Contains(err.Error(), "NOSPACE") {
		return err
	}
	return cmp.Or(Health(ctx, host), ErrNoSpace)
}

func askHealth(ctx context.Context, host Host, query string) error {
	body, err := onLoopback(func(address string) ([]byte, error) {
		_, body, err := get(ctx, host, fmt.Sprintf("http://%s:%d/health%s", address, rke2.EtcdMetricsPort, query))
		return body, err
	}, func(err error) bool { return errors.Is(err, ErrDown) })
	if err != nil {
		return err
	}
	var answer struct{ Health, Reason string }
	if err := json.Unmarshal(body, &answer); err != nil {
		return fmt.Errorf("etcd's health answer is not JSON: %w", err)
	}
	if answer.Health != "true" {
		return fmt.Errorf("etcd is unhealthy: %s", answer.Reason)
	}
	return nil
}

// Members returns the member list as the host's RKE2 sees it.
func Members(ctx context.Context, host Host) ([]Member, error) {
	status, body, err := get(ctx, host, fmt.Sprintf("https://127.0.0.1:%d/db/info", rke2.SupervisorPort))
	if err != nil {
		return nil, fmt.Errorf("list etcd's members: %w", err)
	}
	var answer struct{ Members []Member }
	if status != http.StatusOK || json.Unmarshal(body, &answer) != nil || len(answer.Members) == 0 {
		return nil, fmt.Errorf("list etcd's members: RKE2 answered %d", status)
	}
	return answer.Members, nil
}

// Among returns a test for being one of those members.
func Among(members []Member) func(Member) bool {
	return func(m Member) bool {
		return slices.ContainsFunc(members, func(other Member) bool { return other.ID == m.ID })
	}
}
