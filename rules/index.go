package rules

import (
	"net/netip"
	"slices"

	"github.com/tidegate/tidegate/rules/internal/urlpath"
)

// An index narrows the rules down to the few that a request may match, in a time that does not grow
// with their number. It is a decision tree: each node looks up some values of the request, and
// goes on to every child that they lead to. It may name too many rules, never too few.
type index struct {
	nodes []indexNode // the root is first
	all   []int32
}

type indexNode struct {
	rules  []int32 // candidates for every request that comes this far
	tables []table
}

// A dimension is a value of a request that the index looks up.
type dimension struct {
	field
	segment int // of the path, from 1; 0 for all of it
}

// A table leads from the value of one dimension to nodes.
type table struct {
	dimension
	shelves []shelf
}

// A shelf holds the clues of one shape, so that a single lookup finds the one that fits.
type shelf struct {
	shape
	children map[string]int32
}

// A shape is the part of a value that a clue is about.
type shape struct {
	side   side
	length int
}

type side uint8

const (
	whole side = iota
	atStart
	atEnd
)

// candidates returns the positions of the rules that may match, in order.
func (x *index) candidates(req *Request) []int32 {
	if len(x.nodes) == 1 || req.paths().Obscure {
		return x.all
	}
	found, queue := req.work.candidates[:0], append(req.work.nodes[:0], 0)
	for next := 0; next < len(queue); next++ {
		n, known := &x.nodes[queue[next]], len(queue)
		found = append(found, n.rules...)
		for i := range n.tables {
			for _, value := range req.indexed(n.tables[i].dimension) {
				queue = n.tables[i].appendChildren(queue, value)
			}
		}
		queue = queue[:known+len(sortedSet(queue[known:]))]
	}
	req.work.candidates, req.work.nodes = found, queue
	return sortedSet(found)
}

func sortedSet(list []int32) []int32 {
	if len(list) < 2 {
		return list
	}
	slices.Sort(list)
	return slices.Compact(list)
}

func (t *table) appendChildren(queue []int32, value []byte) []int32 {
	for _, s := range t.shelves {
		part := value
		switch {
		case s.length > len(value):
			continue
		case s.side == atStart:
			part = value[:s.length]
		case s.side == atEnd:
			part = value[len(value)-s.length:]
		}
		if child, ok := s.children[string(part)]; ok {
			queue = append(queue, child)
		}
	}
	return queue
}

// indexed returns the request's values in a dimension, valid until the next call.
func (r *Request) indexed(d dimension) [][]byte {
	v := &r.work.values
	v.Reset()
	switch {
	case d.source == fromIP:
		r.work.key = appendBits(r.work.key[:0], plainAddr(r.Addr))
		v.Add(r.work.key)
	case d.source != fromPath:
		return r.tested(d.field)
	case d.segment == 0:
		v.All = append(v.All, r.paths().All...)
		v.AddFolded(r.Path)
	default:
		for _, reading := range r.paths().All {
			if segment, ok := urlpath.Segment(reading, d.segment-1); ok {
				v.Add(segment)
			}
		}
	}
	return v.All
}

// appendBits spells an address as its length and then a byte for each bit, which makes a network a prefix.
func appendBits(dst []byte, addr netip.Addr) []byte {
	dst = append(dst, byte(addr.BitLen()))
	raw := addr.As16()
	for _, b := range raw[16-addr.BitLen()/8:] {
		dst = append(dst, b>>7, b>>6&1, b>>5&1, b>>4&1, b>>3&1, b>>2&1, b>>1&1, b&1)
	}
	return dst
}
