package server

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sirupsen/logrus"
	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drover-rke2/drover/e2e/standin/poll"
)

const (
	voterCondition = "EtcdIsVoter"
	learnerMaxWait = 5 * time.Minute
)

// lead does the work of the server whose etcd is the leader. Promotion must not wait for a slow API server, so it runs apart.
func (s *server) lead(ctx context.Context) {
	asLeader := func(work func(context.Context, memberList) error) func(context.Context) error {
		return func(ctx context.Context) error {
			status, err := s.etcd.Status(ctx, localEtcd)
			if err != nil || status.Leader != status.Header.MemberId {
				return err
			}
			list, err := s.members(ctx)
			if err != nil {
				return err
			}
			return work(ctx, list)
		}
	}
	s.background(func() { poll.Every(ctx, time.Second, "Unable to set etcd member conditions", asLeader(s.reportVoters)) })
	firstSeen := map[uint64]time.Time{}
	poll.Every(ctx, 300*time.Millisecond, "Failed to manage etcd learners", asLeader(func(ctx context.Context, list memberList) error {
		at := slices.IndexFunc(list.Members, func(member *etcdserverpb.Member) bool { return member.IsLearner })
		if at < 0 {
			return nil
		}
		learner := list.Members[at]
		if firstSeen[learner.ID].IsZero() {
			firstSeen[learner.ID] = time.Now()
		}
		return s.promoteOrEvict(ctx, learner, time.Since(firstSeen[learner.ID]))
	}))
}

func (s *server) promoteOrEvict(ctx context.Context, learner *etcdserverpb.Member, waited time.Duration) (err error) {
	// A learner has no name until it has started. Promoting it earlier could cost the quorum.
	if learner.Name != "" {
		if _, err = s.etcd.MemberPromote(ctx, learner.ID); err == nil {
			logrus.Infof("Promoted learner %s", learner.Name)
			return nil
		}
	}
	if waited > learnerMaxWait {
		logrus.Warnf("Removing learner %s from etcd cluster", learner.Name)
		_, err = s.etcd.MemberRemove(ctx, learner.ID)
	}
	if errors.Is(err, rpctypes.ErrMemberLearnerNotReady) {
		return nil
	}
	return err
}

// reportVoters keeps the condition EtcdIsVoter of every etcd Node up to date.
func (s *server) reportVoters(ctx context.Context, list memberList) (err error) {
	for _, node := range s.nodes.list() {
		if node.Labels[etcdLabel] == "" {
			continue
		}
		want := s.voterStatus(ctx, list.find(node.Annotations[memberNameAnnotation]))
		if !slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type == want.Type && c.Reason == want.Reason
		}) {
			err = errors.Join(err, s.api.SetCondition(ctx, node.Name, want))
		}
	}
	return err
}

func (l memberList) find(name string) *etcdserverpb.Member {
	for _, member := range l.Members {
		if name != "" && member.Name == name {
			return member
		}
	}
	return nil
}

func (s *server) voterStatus(ctx context.Context, member *etcdserverpb.Member) corev1.NodeCondition {
	condition := func(status corev1.ConditionStatus, reason, message string) corev1.NodeCondition {
		now := metav1.Now()
		return corev1.NodeCondition{
			Type: voterCondition, Status: status, Reason: reason, Message: message, LastHeartbeatTime: now, LastTransitionTime: now,
		}
	}
	switch {
	case member == nil:
		return condition(corev1.ConditionFalse, "NotAMember", "Node is not a member of the etcd cluster")
	case member.IsLearner:
		return condition(corev1.ConditionFalse, "MemberIsLearner", "Node has not been promoted to voting member of the etcd cluster")
	}
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	if _, err := s.etcd.Status(ctx, member.ClientURLs[0]); err != nil {
		return condition(corev1.ConditionFalse, "Unhealthy", err.Error())
	}
	return condition(corev1.ConditionTrue, "MemberNotLearner", "Node is a voting member of the etcd cluster")
}
