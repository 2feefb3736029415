package limiter

import "github.com/tidegate/tidegate/crdt"

// A shape is what many small counters have in common, and so need not each hold.
type shape struct {
	terms  *terms
	origin crdt.Origin
}

// shapes numbers the shapes that are in use in a shard, from 1.
type shapes struct {
	list    slots[countedShape]
	numbers map[shape]uint32
	latest  uint32 // the number given last, which is nearly always the one asked for next
}

type countedShape struct {
	shape
	users int
}

func (ss *shapes) get(number uint32) *countedShape { return &ss.list.items[number-1] }

func (ss *shapes) acquire(s shape) uint32 {
	if ss.latest == 0 || ss.get(ss.latest).shape != s {
		ss.latest = ss.numbers[s]
	}
	if ss.latest == 0 {
		if ss.numbers == nil {
			ss.numbers = map[shape]uint32{}
		}
		ss.latest = ss.list.put(countedShape{shape: s}) + 1
		ss.numbers[s] = ss.latest
	}
	ss.get(ss.latest).users++
	return ss.latest
}

func (ss *shapes) release(number uint32) {
	s := ss.get(number)
	if s.users--; s.users == 0 {
		delete(ss.numbers, s.shape)
		ss.list.drop(number - 1)
	}
}

// slots gives items places that stay theirs until they are dropped.
type slots[T any] struct {
	items []T
	free  []uint32
}

func (s *slots[T]) put(item T) uint32 {
	if n := len(s.free); n > 0 {
		place := s.free[n-1]
		s.free, s.items[place] = s.free[:n-1], item
		return place
	}
	s.items = append(s.items, item)
	return uint32(len(s.items) - 1)
}

func (s *slots[T]) drop(place uint32) {
	s.items[place] = *new(T)
	s.free = append(s.free, place)
}
