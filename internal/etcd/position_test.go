package etcd

import (
	"context"
	"errors"
	"net"
	"os"
	"strings"
	"testing"

	"github.com/drover-rke2/drover/internal/remote"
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
		"member/list": `{"members":[{"ID":"12233892606835752891","name":"etcd1-f55c0a19",
			"peerURLs":["https://192.0.2.1:2380"],"isLearner":true}]}`,
		"kv/range": `{"code":11,"message":"etcdserver: mvcc: required revision has been compacted"}`,
	}}}
	got, err := gateway.Position(t.Context())
	if err != nil || got.Index != 85 || got.Size != 1363968 || got.Members[0].ID != 12233892606835752891 ||
		got.Members[0].NodeName() != "etcd1" || !got.Members[0].Learner {
		t.Errorf("%+v: %v", got, err)
	}
	if _, err := gateway.CountAt(t.Context(), "/registry/", 7); !errors.Is(err, ErrCompacted) {
		t.Errorf("a compacted revision: %v", err)
	}
}

func TestRealAnswersAreRead(t *testing.T) {
	answer := func(name string) string {
		text, err := os.ReadFile("testdata/" + name)
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	status := Gateway{Host: gatewayAnswers{byPath: map[string]string{"maintenance/status": answer("status.json"), "member/list": "{}"}}}
	if got, err := status.Position(t.Context()); err != nil || got.Index != 1035 || got.Size != 2912256 {
		t.Errorf("%+v: %v", got, err)
	}
	curl := noForwarding{
		gatewayAnswers{byPath: map[string]string{"/health": answer("health.json") + "200", "/db/info": answer("db-info.json") + "200"}},
	}
	members, err := Members(t.Context(), curl)
	if err = errors.Join(err, Health(t.Context(), curl)); err != nil || members[0].NodeName() != "server1" ||
		members[0].Address() != "172.30.1.1" {
		t.Errorf("%+v: %v", members, err)
	}
}

// noForwarding is asked with curl.
type noForwarding struct{ gatewayAnswers }

func (noForwarding) Dial(context.Context, string, string) (net.Conn, error) {
	return nil, remote.ErrForwardingDenied
}
