package workload

import (
	"errors"
	"testing"
	"testing/synctest"

	"github.com/drover-rke2/drover/internal/action"
	"github.com/drover-rke2/drover/internal/action/actiontest"
)

var errBroken = errors.New("broken")

type world struct {
	*actiontest.World[action.Env, action.Reporter]
}

func inWorld(t *testing.T, test func(w *world)) {
	synctest.Test(t, func(t *testing.T) {
		env := &action.Env{Hosts: map[string]action.Host{}}
		w := &world{actiontest.New[action.Reporter](t, env, &env.WaitTimeout)}
		env.API, env.Warn = w.API, w.Warn
		test(w)
	})
}

func (w *world) host(name string) *actiontest.Host {
	h := w.NewHost(name)
	w.Env.Hosts[name] = h
	return h
}
