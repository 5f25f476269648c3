package jinja

import (
	"iter"
	"math"
	"math/big"
	"slices"
)

// Mapping is a dictionary whose values are computed on demand, such as a
// host's variables or hostvars.
type Mapping interface {
	// Lookup reports ok = false for a name that is not there. An error that
	// wraps an *UndefinedError counts as an undefined value, which default()
	// replaces. Any other error is returned by a render that uses the value.
	Lookup(name string) (value any, ok bool, err error)
	// Keys lists the names in order. Only a template that iterates calls it.
	Keys() []string
}

// Lazy is a value that is computed only if a template reads it, so that a
// broken member of a list or Dict does not spoil its neighbours. Its error is
// treated as that of Mapping.Lookup.
type Lazy func() (any, error)

// Secret marks a value. A render that reads one gives a secret Result.
type Secret struct{ Value any }

// Dict is a dictionary that keeps insertion order. Keys are scalars and
// compare as in Python: 1, 1.0 and true are one key. The zero value is empty.
type Dict struct {
	keys, values []any
	index        map[any]int // nil while a linear search is faster
}

const smallDict = 8

// Len returns the number of keys.
func (d *Dict) Len() int { return len(d.keys) }

// Get returns the value stored under key.
func (d *Dict) Get(key any) (any, bool) {
	if i := d.find(key); i >= 0 {
		return d.values[i], true
	}
	return nil, false
}

// Set stores value under key. A key that is already there keeps its place.
func (d *Dict) Set(key, value any) {
	if i := d.find(key); i >= 0 {
		d.values[i] = value
		return
	}
	d.keys, d.values = append(d.keys, key), append(d.values, value)
	if d.index != nil {
		d.index[hashKey(key)] = len(d.keys) - 1
	} else if len(d.keys) > smallDict {
		d.index = make(map[any]int, 2*smallDict)
		for i, k := range d.keys {
			d.index[hashKey(k)] = i
		}
	}
}

// All yields the keys and values in order.
func (d *Dict) All() iter.Seq2[any, any] {
	return func(yield func(any, any) bool) {
		for i, key := range d.keys {
			if !yield(key, d.values[i]) {
				return
			}
		}
	}
}

func (d *Dict) find(key any) int {
	key = hashKey(key)
	if d.index != nil {
		if i, ok := d.index[key]; ok {
			return i
		}
		return -1
	}
	return slices.IndexFunc(d.keys, func(k any) bool { return hashKey(k) == key })
}

type bigKey string

// hashKey maps the scalars that Python holds equal to one comparable value.
func hashKey(key any) any {
	switch k := key.(type) {
	case bool:
		if k {
			return int64(1)
		}
		return int64(0)
	case float64:
		if k == math.Trunc(k) && math.Abs(k) < 1<<63 {
			return int64(k)
		}
	case *big.Int:
		return bigKey(k.String())
	}
	return key
}
