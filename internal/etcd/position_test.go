package etcd

import (
	"context"
	"errors"
	"strings"
	"testing"
)

// gatewayAnswers holds etcd's answers by path.
type gatewayAnswers struct {
	Host
	byPath map[string]string
}

func (g gatewayAnswers) Run(_ context.Context, script string) ([]byte, error) {
	for path, answer := range g.byPath {
		if strings.Contains(script, path) {
			return []byte(answer), nil
		}
	}
	return nil, errors.New("an unknown request")
}

func TestPositionKeepsWholeIDs(t *testing.T) {
	gateway := Gateway{Host: gatewayAnswers{byPath: map[string]string{
		"maintenance/status": `{"dbSize":"1363968","raftIndex":"85","raftTerm":"3","errors":["etcdserver: no leader"]}`,
		"member/list":        `{"members":[{"ID":"12233892606835752891","name":"etcd1-f55c0a19","peerURLs":["https://192.0.2.1:2380"],"isLearner":true}]}`,
		"kv/range":           `{"code":11,"message":"etcdserver: mvcc: required revision has been compacted"}`,
	}}}
	got, err := gateway.Position(t.Context())
	if err != nil || got.Index != 85 || got.Size != 1363968 || got.Members[0].ID != 12233892606835752891 || got.Members[0].NodeName() != "etcd1" || !got.Members[0].Learner {
		t.Errorf("%+v: %v", got, err)
	}
	if _, err := gateway.CountAt(t.Context(), "/registry/", 7); !errors.Is(err, ErrCompacted) {
		t.Errorf("a compacted revision: %v", err)
	}
}
