package crdt

import (
	"fmt"
	"math"
)

// A Decoder reads one message after another into the same memory. The zero value is ready.
type Decoder struct {
	r       reader
	msg     Message
	cells   Cells
	terms   []string
	origins []Origin
}

// Decode checks and reads a whole message, which is valid until the next call or until data changes.
// Time and memory are linear in len(data), whatever lengths it claims.
func (d *Decoder) Decode(data []byte) (*Message, error) {
	if len(data) > MaxMessageSize {
		return nil, fmt.Errorf("a counter message of %d bytes: the most is %d", len(data), MaxMessageSize)
	}
	d.r.reset(data)
	d.cells, d.terms, d.origins = d.cells[:0], d.terms[:0], d.origins[:0]
	if version := d.r.int(Version, math.MaxInt8); version > Version {
		return nil, fmt.Errorf("counter format %d: %w", version, ErrNewer)
	}
	d.msg = Message{Header: d.header(), Records: d.msg.Records[:0]}
	if d.msg.Kind >= Muster {
		d.msg.Escrow = d.escrow()
	}
	for d.r.more() {
		d.msg.Records = append(d.msg.Records, d.record())
	}
	if d.r.err != nil {
		return nil, fmt.Errorf("unreadable counter message: %w", d.r.err)
	}
	return &d.msg, nil
}

func (d *Decoder) header() Header {
	r := &d.r
	return Header{
		Kind:   Kind(r.int(0, int64(kinds)-1)),
		From:   r.string(),
		Origin: d.origin(),
		Sent:   r.int(-maxSpan, maxTime),
		Stream: uint8(r.int(0, math.MaxUint8)),
		Seq:    r.uint(),
		Seqs:   d.seqs(),
		Echo:   r.int(-maxSpan, maxTime),
		Since:  r.int(-maxSpan, maxTime),
		Cursor: r.uint(),
		Own:    r.bool(),
		Synced: r.bool(),
		Round:  r.uint(),
	}
}

func (d *Decoder) seqs() []uint64 {
	seqs := d.msg.Seqs[:0]
	for n := d.r.array(0, MaxMessageSize); n > 0 && d.r.err == nil; n-- {
		seqs = append(seqs, d.r.uint())
	}
	return seqs
}

func (d *Decoder) record() Record {
	r := &d.r
	record := Record{
		ID:     r.uint(),
		Terms:  resolve(r, &d.terms, r.bytes),
		Forced: r.bool(),
		Used:   Amount(r.int(0, MaxSpend)) / amountScale,
		Demand: Amount(r.int(0, MaxSpend)) / amountScale,
	}
	first := len(d.cells)
	for n := r.array(0, MaxMessageSize); n > 0 && r.err == nil; n-- {
		d.cells = append(d.cells, Cell{
			Origin:   d.origin(),
			Slot:     uint32(r.int(0, math.MaxUint32)),
			Spent:    r.int(0, MaxSpend),
			Refunded: r.int(0, MaxSpend),
			At:       d.msg.Sent - r.int(-maxSpan, maxSpan),
		})
	}
	record.Cells = d.cells[first:len(d.cells):len(d.cells)]
	return record
}

func (d *Decoder) origin() Origin {
	return resolve(&d.r, &d.origins, func() Origin { return Origin{ID: d.r.uint(), Region: d.r.string()} })
}

// resolve is the inverse of refer.
func resolve[T any](r *reader, seen *[]T, read func() T) T {
	i := int(r.int(0, int64(len(*seen))))
	if i == len(*seen) {
		*seen = append(*seen, read())
	}
	return (*seen)[i]
}
