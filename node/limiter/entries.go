package limiter

import "math/bits"

// An entry is a counter in 40 bytes with no pointer. That is enough for most: one cell, and a view
// that is one number. For the others it holds the place of a whole [counter].
type entry struct {
	id    uint64
	at    int64
	level float64
	slot  uint32
	spent uint32 // or, if shape is 0, the counter's place in shard.large
	shape uint32 // 1 + its place in shard.shapes
	marks
}

// chunkLen makes a chunk exactly one of the sizes that Go allocates.
const chunkLen = 32

// entries is a hash table that grows without copying entries or leaving them as garbage: they lie
// densely in chunks, and only the index of their places is ever rebuilt.
type entries struct {
	chunks []*[chunkLen]entry
	len    int
	index  []uint32 // open addressing; 0 is empty, the rest are a tag from the id and 1 + a place

	// changed marks the chunks that may hold an unsaved counter, so that saving a few counts does
	// not take reading all.
	changed []bool
}

const (
	placeBits = 24
	placeMask = 1<<placeBits - 1
	minIndex  = 8
)

// tag lets a probe pass most other ids without reading their entries.
func tag(id uint64) uint32 { return uint32(id>>16) &^ placeMask }

func (es *entries) at(place int) *entry { return &es.chunks[place/chunkLen][place%chunkLen] }

// probe returns the index position that holds id, or else the empty one where it belongs.
func (es *entries) probe(id uint64) (pos int, e *entry) {
	mask := len(es.index) - 1
	for pos = int(id) & mask; es.index[pos] != 0; pos = (pos + 1) & mask {
		if ref := es.index[pos]; ref&^placeMask == tag(id) {
			if e = es.at(int(ref&placeMask) - 1); e.id == id {
				return pos, e
			}
		}
	}
	return pos, nil
}

func (es *entries) find(id uint64) *entry {
	if es.len == 0 {
		return nil
	}
	_, e := es.probe(id)
	return e
}

// add makes an entry for an id that has none.
func (es *entries) add(id uint64) *entry {
	if (es.len+1)*4 > len(es.index)*3 {
		es.reindex()
	}
	if es.len == len(es.chunks)*chunkLen {
		es.chunks, es.changed = append(es.chunks, new([chunkLen]entry)), append(es.changed, false)
	}
	pos, _ := es.probe(id)
	e := es.at(es.len)
	*e = entry{id: id}
	es.len++
	es.index[pos] = tag(id) | uint32(es.len)
	return e
}

func (es *entries) markChanged(id uint64) {
	if pos, e := es.probe(id); e != nil {
		es.changed[(es.index[pos]&placeMask-1)/chunkLen] = true
	}
}

// remove deletes the entry at a place, and moves the last one there.
func (es *entries) remove(place int) {
	pos, e := es.probe(es.at(place).id)
	es.unlink(pos)
	es.len--
	if place != es.len {
		*e = *es.at(es.len)
		pos, _ = es.probe(e.id)
		es.index[pos] = tag(e.id) | uint32(place+1)
		es.changed[place/chunkLen] = es.changed[place/chunkLen] || es.changed[es.len/chunkLen]
	}
	if last := len(es.chunks) - 1; es.len <= (last-1)*chunkLen {
		es.chunks[last], es.chunks, es.changed = nil, es.chunks[:last], es.changed[:last]
	}
	if len(es.index) > minIndex && es.len*8 < len(es.index) {
		es.reindex()
	}
}

// unlink empties an index position and closes the gap in the probe sequences that crossed it.
func (es *entries) unlink(gap int) {
	mask := len(es.index) - 1
	for pos := (gap + 1) & mask; es.index[pos] != 0; pos = (pos + 1) & mask {
		home := int(es.at(int(es.index[pos]&placeMask)-1).id) & mask
		if (pos-home)&mask >= (pos-gap)&mask {
			es.index[gap], gap = es.index[pos], pos
		}
	}
	es.index[gap] = 0
}

func (es *entries) reindex() {
	es.index = make([]uint32, max(minIndex, 1<<bits.Len(uint(es.len*2))))
	for place := range es.len {
		id := es.at(place).id
		pos, _ := es.probe(id)
		es.index[pos] = tag(id) | uint32(place+1)
	}
}
