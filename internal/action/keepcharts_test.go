package action

import (
	"context"
	"errors"
	"testing"

	"github.com/drover-rke2/drover/internal/kube"
)

func (f fakeAPI) KeepCharts(_ context.Context) (map[string]string, error) {
	return ask[map[string]string](f, "KeepCharts")
}

func TestKeepChartsAwaitsTheJobsThatRunAgain(t *testing.T) {
	inWorld(t, func(w *world) {
		w.api.on("KeepCharts", map[string]string{"dns": "old"})
		w.api.on("HelmJob", kube.HelmJob{UID: "old"}, kube.HelmJob{UID: "new", Problem: errors.New("is running")}, kube.HelmJob{UID: "new"})
		w.ok(KeepCharts{})
		w.has(w.log(), "KeepCharts", "HelmJob", "HelmJob", "HelmJob")
		w.api.on("KeepCharts", errors.New("forbidden"))
		w.fails(KeepCharts{}, "forbidden")
	})
}
