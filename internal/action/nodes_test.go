package action

import (
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/drover-rke2/drover/internal/kube"
)

func TestAdmitNodesSparesAPasswordThatIsNew(t *testing.T) {
	inWorld(t, func(w *world) {
		w.ok(AdmitNodes{[]string{"a", "b"}, []string{"b"}, time.Unix(7, 0)})
		w.equal(w.log(), "DeletePassword a; DeletePasswordFromBefore b 7")
	})
}

func TestDeleteNode(t *testing.T) {
	inWorld(t, func(w *world) {
		h := w.server("s2", "s2")
		d := DeleteNode{NodeName: "n", Hostname: "host", API: []string{"s1", "s2"}, Etcd: []string{"s2"}}
		w.api.on("Ready s1", errBroken)
		w.ok(d)
		w.equal(w.log(), "Ready s1; Ready s2; ReleaseLeadership host; DeleteNode n; ForgetNode n; s2 "+asksMembers)
		h.on(asksMembers, memberList("s2", "n"))
		w.failsAtOnce(d, "has joined again")
		w.api.on("ForgetNode", kube.ErrRegisteredAgain)
		w.failsAtOnce(d, kube.ErrRegisteredAgain.Error())
		w.ok(DeleteNode{NodeName: "n", LeavesPassword: true})
		w.equal(w.log(), "DeleteNode n")
	})
}

func TestApplyMarksWaitsForTheNodeButNotAfterARejection(t *testing.T) {
	inWorld(t, func(w *world) {
		w.api.on("ApplyMarks n", errBroken, apierrors.NewBadRequest("bad label"), nil)
		w.failsAtOnce(ApplyMarks{NodeName: "n"}, "bad label")
		w.ok(ApplyMarks{NodeName: "n"})
	})
}
