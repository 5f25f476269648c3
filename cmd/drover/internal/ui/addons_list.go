package ui

import (
	"github.com/drover-rke2/drover/internal/addon"
	"github.com/drover-rke2/drover/internal/words"
)

// AddonList is also the JSON form.
type AddonList []addon.Status

func (list AddonList) text(styles) string {
	if len(list) == 0 {
		return "No add-ons.\n"
	}
	rows := []string{"NAME\tOWNER\tVERSION\tLIVE\tSTATE\tDETAIL"}
	for _, a := range list {
		rows = append(rows, tableRow(a.Name, a.Owner, a.Version, a.LiveVersion, string(a.State), firstLine(a.Detail)))
	}
	return words.Table(rows)
}
