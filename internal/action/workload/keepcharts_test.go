package workload

import (
	"errors"
	"testing"

	"github.com/drover-rke2/drover/internal/kube"
)

func TestKeepChartsAwaitsTheJobsThatRunAgain(t *testing.T) {
	inWorld(t, func(w *world) {
		w.API.On("KeepCharts", map[string]string{"dns": "old"})
		w.API.On("HelmJob", kube.HelmJob{UID: "old"}, kube.HelmJob{UID: "new", Problem: errors.New("is running")}, kube.HelmJob{UID: "new"})
		w.OK(KeepCharts{})
		w.Has(w.Logged(), "KeepCharts", "HelmJob", "HelmJob", "HelmJob")
		w.API.On("KeepCharts", errors.New("forbidden"))
		w.Fails(KeepCharts{}, "forbidden")
	})
}
