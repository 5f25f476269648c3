package contract

import (
	"slices"

	"github.com/drover-rke2/drover/internal/addon"
	"github.com/drover-rke2/drover/internal/rke2"
)

// keepChart gives an add-on's config of a packaged chart the policy that drover's own have, unless it names one.
func (t *translator) keepChart(config addon.Object) {
	ref, spec := config.Ref(), config.Map("spec")
	if ref.Is(addon.KindChartConfig) && ref.Namespace == systemNamespace && slices.Contains(packagedCharts, ref.Name) &&
		spec != nil && spec["failurePolicy"] == nil {
		spec["failurePolicy"] = string(rke2.KeepPolicy(t.version))
	}
}
