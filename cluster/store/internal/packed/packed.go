// Package packed is an immutable map from string to string, made for millions of small entries.
//
// A hash picks one of 65,536 leaves through two levels of 256. A leaf is a single string that holds
// its entries end to end, so an entry costs three bytes of overhead and no pointer. A change copies
// the path to one leaf, some 7 KiB at a million entries, and shares all else with the map before it.
package packed

import (
	"iter"

	"github.com/zeebo/xxh3"
)

const (
	fanout = 256
	header = 3 // one byte of key length, two of value length
)

type branch [fanout]string

// A Map never changes, so any number of goroutines may read it. The zero Map is empty.
type Map struct {
	root [fanout]*branch
	size int
}

// Len is the number of entries.
func (m *Map) Len() int { return m.size }

// Get finds an entry without allocating. Both results point into the map's own memory.
func (m *Map) Get(key string) (storedKey, value string, ok bool) {
	hi, lo := locate(key)
	if m.root[hi] == nil {
		return "", "", false
	}
	for leaf := m.root[hi][lo]; leaf != ""; {
		if storedKey, value, leaf = next(leaf); storedKey == key {
			return storedKey, value, true
		}
	}
	return "", "", false
}

// All visits every entry, in an order that the same changes always reproduce.
func (m *Map) All() iter.Seq2[string, string] {
	return func(yield func(key, value string) bool) {
		for _, b := range &m.root {
			if b == nil {
				continue
			}
			for _, leaf := range b {
				for leaf != "" {
					var key, value string
					if key, value, leaf = next(leaf); !yield(key, value) {
						return
					}
				}
			}
		}
	}
}

// A Draft is a Map under construction. It copies each branch once, however often it is changed.
type Draft struct {
	Map
	owned [fanout]bool
}

// Edit starts a Draft with m's entries. Take its Map when done, and drop the Draft.
func (m *Map) Edit() *Draft { return &Draft{Map: *m} }

// Put adds or replaces an entry. The key must be shorter than 256 bytes, and the value than 64 KiB.
func (d *Draft) Put(key, value string) {
	leaf := d.leaf(key)
	before, after := d.cut(*leaf, key)
	lengths := [header]byte{byte(len(key)), byte(len(value) >> 8), byte(len(value))}
	*leaf = before + string(lengths[:]) + key + value + after
	d.size++
}

// Delete removes an entry if it is there.
func (d *Draft) Delete(key string) {
	leaf := d.leaf(key)
	before, after := d.cut(*leaf, key)
	*leaf = before + after
}

// leaf gives the place of key's leaf in a branch that only this Draft can see.
func (d *Draft) leaf(key string) *string {
	hi, lo := locate(key)
	if !d.owned[hi] {
		own := new(branch)
		if shared := d.root[hi]; shared != nil {
			*own = *shared
		}
		d.root[hi], d.owned[hi] = own, true
	}
	return &d.root[hi][lo]
}

// cut takes key's entry out of the count and returns what lies either side of it.
func (d *Draft) cut(leaf, key string) (before, after string) {
	for rest := leaf; rest != ""; {
		k, _, after := next(rest)
		if k == key {
			d.size--
			return leaf[:len(leaf)-len(rest)], after
		}
		rest = after
	}
	return leaf, ""
}

func locate(key string) (hi, lo byte) {
	h := xxh3.HashString(key)
	return byte(h >> 8), byte(h)
}

func next(leaf string) (key, value, rest string) {
	keyEnd := header + int(leaf[0])
	valueEnd := keyEnd + int(leaf[1])<<8 + int(leaf[2])
	return leaf[header:keyEnd], leaf[keyEnd:valueEnd], leaf[valueEnd:]
}
