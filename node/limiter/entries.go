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

// These make a chunk and a page exactly sizes that Go allocates.
const (
	chunkLen = 32
	pageLen  = 512
)

// entries is a hash table that grows without leaving garbage, which would add to a node's memory
// until the next collection. Entries lie densely in chunks, and the index of their places is rebuilt
// in the pages that it has.
type entries struct {
	chunks []*[chunkLen]entry
	len    int
	index  []*[pageLen]uint32 // open addressing; 0 is empty, the rest are a tag from the id and 1 + a place

	// changed marks the chunks that may hold an unsaved counter, so that saving a few counts does
	// not take reading all.
	changed []bool
}

const (
	placeBits = 24
	placeMask = 1<<placeBits - 1
)

// tag lets a probe pass most other ids without reading their entries.
func tag(id uint64) uint32 { return uint32(id>>16) &^ placeMask }

func (es *entries) at(place int) *entry { return &es.chunks[place/chunkLen][place%chunkLen] }

func (es *entries) ref(pos int) *uint32 { return &es.index[uint(pos)/pageLen][uint(pos)%pageLen] }

func (es *entries) positions() int { return len(es.index) * pageLen }

// probe returns the index position that holds id, or else the empty one where it belongs.
func (es *entries) probe(id uint64) (pos int, e *entry) {
	mask := es.positions() - 1
	for pos = int(id) & mask; *es.ref(pos) != 0; pos = (pos + 1) & mask {
		if ref := *es.ref(pos); ref&^placeMask == tag(id) {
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
	if (es.len+1)*4 > es.positions()*3 {
		es.reindex()
	}
	if es.len == len(es.chunks)*chunkLen {
		es.chunks, es.changed = append(es.chunks, new([chunkLen]entry)), append(es.changed, false)
	}
	pos, _ := es.probe(id)
	e := es.at(es.len)
	*e = entry{id: id}
	es.len++
	*es.ref(pos) = tag(id) | uint32(es.len)
	return e
}

func (es *entries) markChanged(id uint64) {
	if pos, e := es.probe(id); e != nil {
		es.changed[(*es.ref(pos)&placeMask-1)/chunkLen] = true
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
		*es.ref(pos) = tag(e.id) | uint32(place+1)
		es.changed[place/chunkLen] = es.changed[place/chunkLen] || es.changed[es.len/chunkLen]
	}
	if last := len(es.chunks) - 1; es.len <= (last-1)*chunkLen {
		es.chunks[last], es.chunks, es.changed = nil, es.chunks[:last], es.changed[:last]
	}
	if len(es.index) > 1 && es.len*8 < es.positions() {
		es.reindex()
	}
}

// unlink empties an index position and closes the gap in the probe sequences that crossed it.
func (es *entries) unlink(gap int) {
	mask := es.positions() - 1
	for pos := (gap + 1) & mask; *es.ref(pos) != 0; pos = (pos + 1) & mask {
		home := int(es.at(int(*es.ref(pos)&placeMask)-1).id) & mask
		if (pos-home)&mask >= (pos-gap)&mask {
			*es.ref(gap), gap = *es.ref(pos), pos
		}
	}
	*es.ref(gap) = 0
}

func (es *entries) reindex() {
	index := make([]*[pageLen]uint32, 1<<bits.Len(uint(es.len*2/pageLen)))
	for i := range index {
		if i < len(es.index) {
			index[i] = es.index[i]
			clear(index[i][:])
		} else {
			index[i] = new([pageLen]uint32)
		}
	}
	es.index = index
	for place := range es.len {
		id := es.at(place).id
		pos, _ := es.probe(id)
		*es.ref(pos) = tag(id) | uint32(place+1)
	}
}
