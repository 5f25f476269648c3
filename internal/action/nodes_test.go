package action

import (
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/drover-rke2/drover/internal/kube"
)

func TestAdmitNodesSparesAPasswordThatIsNew(t *testing.T) {
	inWorld(t, func(w *world) {
		w.OK(AdmitNodes{[]string{"a", "b"}, []string{"b"}, time.Unix(7, 0)})
		w.Equal(w.Logged(), "DeletePassword a; DeletePasswordFromBefore b 7")
	})
}

func TestDeleteNode(t *testing.T) {
	inWorld(t, func(w *world) {
		h := w.server("s2", "s2")
		d := DeleteNode{NodeName: "n", Hostname: "host", API: []string{"s1", "s2"}, Etcd: []string{"s2"}}
		w.API.On("Ready s1", errBroken)
		w.OK(d)
		w.Equal(w.Logged(), "Ready s1; Ready s2; ReleaseLeadership host; DeleteNode n; ForgetNode n; s2 "+asksMembers)
		h.On(asksMembers, memberList("s2", "n"))
		w.FailsAtOnce(d, "has joined again")
		w.API.On("ForgetNode", kube.ErrRegisteredAgain)
		w.FailsAtOnce(d, kube.ErrRegisteredAgain.Error())
		w.OK(DeleteNode{NodeName: "n", LeavesPassword: true})
		w.Equal(w.Logged(), "DeleteNode n")
	})
}

func TestApplyMarksWaitsForTheNodeButNotAfterARejection(t *testing.T) {
	inWorld(t, func(w *world) {
		w.API.On("ApplyMarks n", errBroken, apierrors.NewBadRequest("bad label"), nil)
		w.FailsAtOnce(ApplyMarks{NodeName: "n"}, "bad label")
		w.OK(ApplyMarks{NodeName: "n"})
	})
}
