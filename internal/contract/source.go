package contract

import (
	"slices"

	"github.com/drover-rke2/drover/internal/contract/table"
	"github.com/drover-rke2/drover/inventory"
)

// source is the inventory as the translator asks it.
type source struct {
	*inventory.Inventory
	*inventory.Resolver
}

// definition is one line that sets a variable.
type definition struct {
	name   string
	origin inventory.Origin
}

// overrides reports whether a line applies to a host, and loses there to another.
func (s source) overrides(host string, line definition) bool {
	return slices.ContainsFunc(s.Definitions(host), func(d inventory.Definition) bool {
		return d.Name == line.name && slices.Contains(d.Overridden, line.origin)
	})
}

// ofGroup reports whether a host has a variable from one of its groups.
func (s source) ofGroup(host, name string) bool {
	return slices.ContainsFunc(s.Definitions(host), func(d inventory.Definition) bool { return d.Name == name && !d.OfHost })
}

// usual returns Kubespray's default as a host would have it, or nil where that cannot be had.
func (s source) usual(host string, variable *table.Variable) any {
	template, isText := variable.Default.(string)
	if !isText {
		return variable.Default
	}
	if v, err := s.Render(host, template); err == nil {
		return v.Data
	}
	return nil
}
