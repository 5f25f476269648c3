package inventory

import (
	"slices"
)

// variable is one definition. Hosts share it by pointer, which is how the Resolver knows that they share its value.
type variable struct {
	name   string
	value  any
	text   string
	origin Origin
	// secret says that it comes from an encrypted file.
	secret bool
	// personal says that it is a host's own, so that what is computed from it is not worth offering to other hosts.
	personal  bool
	isDefault bool
}

// varSet is a sequence of definitions in which the last of a name wins.
type varSet struct {
	list []*variable
	// index exists only for a long list: most sets are a host's two or three variables.
	index map[string]*variable
}

func (s *varSet) add(variables ...*variable) {
	const short = 8
	s.list = append(s.list, variables...)
	if len(s.list) <= short {
		return
	}
	if s.index == nil {
		s.index, variables = make(map[string]*variable, len(s.list)), s.list
	}
	for _, v := range variables {
		s.index[v.name] = v
	}
}

func (s *varSet) get(name string) *variable {
	if s.index != nil {
		return s.index[name]
	}
	for _, v := range slices.Backward(s.list) {
		if v.name == name {
			return v
		}
	}
	return nil
}
