package kube

import (
	"net/http"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func answering(code int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { http.Error(w, body, code) }
}

func TestAWriteFailsOverAndTheServerThatTookItIsKept(t *testing.T) {
	dead := newHost(t, answering(http.StatusOK, ""))
	dead.server.Close()
	failing := &fakeAPI{objects: map[string]any{nodePath: &corev1.Node{ObjectMeta: named("a1")}}, refusals: map[string][]int{"PUT": {503}}}
	well := &fakeAPI{objects: map[string]any{nodePath: &corev1.Node{}}}
	client := clientOf(t, dead, newHost(t, failing), newHost(t, well))
	wantError(t, client.Cordon(t.Context(), "a1", "upgrade"), "")
	if node, err := client.Node(t.Context(), "a1"); err != nil || !node.Cordoned {
		t.Errorf("the write did not arrive whole: %+v, %v", node, err)
	}
	if dead.reads != 1 || failing.count("") != 2 {
		t.Errorf("the dead server was tried %d times, and the failing one got %v", dead.reads, failing.requests)
	}
}

func TestWhatIsSaidWhenNoServerTakesARequest(t *testing.T) {
	dead := newHost(t, answering(http.StatusOK, ""))
	dead.server.Close()
	spare := newHost(t, &fakeAPI{objects: map[string]any{nodePath: &corev1.Node{}}})
	for want, hosts := range map[string][]*fakeHost{
		"no control plane host is connected": nil,
		"s1: the API server does not answer": {dead},
		"the webhook is down":                {newHost(t, answering(http.StatusInternalServerError, "the webhook is down")), dead},
		"a refusal is final":                 {newHost(t, answering(http.StatusForbidden, "a refusal is final")), spare},
	} {
		_, err := clientOf(t, hosts...).Node(t.Context(), "a1")
		wantError(t, err, want)
	}
}

func TestTheKubeconfigIsReadAgainOnlyAfterItWasRefused(t *testing.T) {
	host := newHost(t, &fakeAPI{objects: map[string]any{"/readyz": "ok"}, refusals: map[string][]int{"GET": {401}}})
	host.noForwarding = true
	client := clientOf(t, host)
	for _, want := range []string{"401", "", ""} {
		wantError(t, client.Ready(t.Context(), "s1"), want)
	}
	if host.reads != 2 {
		t.Errorf("it was read %d times", host.reads)
	}
}

func TestQuestionsAboutOneServerDoNotFailOver(t *testing.T) {
	client := clientOf(t, newHost(t, answering(500, "[+]ping ok\n[-]etcd failed: reason withheld")), newHost(t, &fakeAPI{}))
	wantError(t, client.Ready(t.Context(), "s1"), "fails its check etcd")
	wantError(t, client.Decrypts(t.Context(), "s1", "a1"), "cannot read Secrets yet")
	wantError(t, client.Decrypts(t.Context(), "s2", "a1"), "")
	wantError(t, client.Ready(t.Context(), "s3"), "s3 is not connected")
}
