package crdt

import (
	"encoding/binary"
	"math"
	"slices"
)

// The most bytes that the fixed parts of a record and of a cell take.
const (
	recordOverhead = 40
	cellOverhead   = 48
)

// An Encoder builds one message after another in the same memory.
//
// A message is a sequence of msgpack values: the version, the header's fields, then records to the
// end. Terms and origins are written where they first occur, and by their number after that.
type Encoder struct {
	w         writer
	sent      int64
	records   int
	cursorEnd int
	terms     []string
	origins   []Origin
}

// Begin starts a new message. What [Encoder.Bytes] returned before is no longer valid.
func (e *Encoder) Begin(h Header) {
	e.w, e.sent, e.records = e.w[:0], h.Sent, 0
	e.terms, e.origins = e.terms[:0], e.origins[:0]

	e.w.uint(Version)
	e.w.uint(uint64(h.Kind))
	e.w.string(h.From)
	e.origin(h.Origin)
	e.w.int(h.Sent)
	e.w.uint(uint64(h.Stream))
	e.w.uint(h.Seq)
	e.w.array(len(h.Seqs))
	for _, seq := range h.Seqs {
		e.w.uint(seq)
	}
	e.w.int(h.Echo)
	e.w.int(h.Since)
	if h.Kind == Page {
		e.w.uint(math.MaxUint64) // at full width, so that any other fits in its place
		e.cursorEnd = len(e.w)
		e.SetCursor(h.Cursor)
	} else {
		e.w.uint(h.Cursor)
	}
	e.w.bool(h.Own)
	e.w.bool(h.Synced)
	e.w.uint(h.Round)
	if h.Kind >= Muster {
		e.escrow(h.Escrow)
	}
}

// Fits reports whether the message would stay within size with r added. The first record always fits.
func (e *Encoder) Fits(r Record, size int) bool {
	need := recordOverhead + len(r.Cells)*cellOverhead
	if !slices.Contains(e.terms, r.Terms) {
		need += len(r.Terms)
	}
	return e.records == 0 || len(e.w)+need <= size
}

// Add appends a record.
func (e *Encoder) Add(r Record) {
	e.records++
	e.w.uint(r.ID)
	if refer(&e.w, &e.terms, r.Terms) {
		e.w.bytes(r.Terms)
	}
	e.w.bool(r.Forced)
	e.amount(r.Used)
	e.amount(r.Demand)
	e.w.array(len(r.Cells))
	for _, c := range r.Cells {
		e.origin(c.Origin)
		e.w.uint(uint64(c.Slot))
		e.w.int(c.Spent)
		e.w.int(c.Refunded)
		e.w.int(e.sent - c.At) // an age is shorter than a time
	}
}

// SetCursor changes the cursor of a [Page], which is known only once the page is full.
func (e *Encoder) SetCursor(cursor uint64) {
	binary.BigEndian.PutUint64(e.Bytes()[e.cursorEnd-8:], cursor)
}

// Records is how many records the message holds.
func (e *Encoder) Records() int { return e.records }

// Bytes is the message so far.
func (e *Encoder) Bytes() []byte { return e.w }

func (e *Encoder) amount(a Amount) {
	e.w.int(int64(min(max(math.Round(float64(a)*amountScale), 0), MaxSpend)))
}

func (e *Encoder) origin(o Origin) {
	if refer(&e.w, &e.origins, o) {
		e.w.uint(o.ID)
		e.w.string(o.Region)
	}
}

// refer writes the number of v, and reports whether v is new and must be written out.
func refer[T comparable](w *writer, seen *[]T, v T) bool {
	i := slices.Index(*seen, v)
	if i >= 0 {
		w.uint(uint64(i))
		return false
	}
	w.uint(uint64(len(*seen)))
	*seen = append(*seen, v)
	return true
}
