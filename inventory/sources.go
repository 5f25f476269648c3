package inventory

import "slices"

// Sources returns the definitions that a host's variable rests on: its own, unless it has its default,
// and those that its templates read on that host. They have no Overridden.
func (r *Resolver) Sources(host, name string) []Definition {
	r.mu.Lock()
	defer r.mu.Unlock()
	view, err := r.view(host)
	if err != nil {
		return nil
	}
	v := r.find(view, name)
	if v == nil {
		return nil
	}
	if _, err := r.resolve(view, v); err != nil {
		return nil
	}
	var sources []Definition
	for _, read := range slices.Concat([]read{{name, v}}, r.recall(view, v).reads) {
		if read.found != nil && read.found.origin != (Origin{}) {
			sources = append(sources, Definition{Name: read.name, Origin: read.found.origin, OfHost: view.vars.get(read.name) == read.found})
		}
	}
	return sources
}
