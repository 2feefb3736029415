package crdt

import "math"

// MaxLosses bounds the losses in a message.
const MaxLosses = 256

// Escrow is the part of a message that concerns the rights to strict counters.
type Escrow struct {
	Wanted  int64 // units of a counter's rights, each worth one request of its first tier
	Needed  int64 // those of them that requests are waiting for; of those granted, that the giver would like back
	Granted int64

	Members uint64 // a hash of the origins among which the sender would divide the rights
	Veteran bool   // the sender has held rights before
	Leaving bool   // and it will hold none again
	Marks   []Mark // all that it spent from earlier rights is in its streams up to these
	Losses  []Loss
}

// A Mark is a place in one of the sender's streams.
type Mark struct {
	Stream uint8
	Seq    uint64
}

// A Loss is an origin that vanished with its rights, which count as spent at an instant.
type Loss struct {
	Origin     Origin
	Rank, Of   int // among the members that held rights; Rank is Of where it is in doubt
	Neighbours int // the members in its region, itself included
	At         int64
}

func (e *Encoder) escrow(x Escrow) {
	e.w.int(x.Wanted)
	e.w.int(x.Needed)
	e.w.int(x.Granted)
	e.w.uint(x.Members)
	e.w.bool(x.Veteran)
	e.w.bool(x.Leaving)
	e.w.array(len(x.Marks))
	for _, m := range x.Marks {
		e.w.uint(uint64(m.Stream))
		e.w.uint(m.Seq)
	}
	e.w.array(len(x.Losses))
	for _, loss := range x.Losses {
		e.origin(loss.Origin)
		e.w.int(int64(loss.Rank))
		e.w.int(int64(loss.Of))
		e.w.int(int64(loss.Neighbours))
		e.w.int(loss.At)
	}
}

func (d *Decoder) escrow() Escrow {
	r := &d.r
	x := Escrow{
		Wanted: r.int(0, MaxSpend), Needed: r.int(0, MaxSpend), Granted: r.int(0, MaxSpend),
		Members: r.uint(), Veteran: r.bool(), Leaving: r.bool(),
	}
	for range r.array(0, math.MaxUint8) {
		x.Marks = append(x.Marks, Mark{Stream: uint8(r.int(0, math.MaxUint8)), Seq: r.uint()})
	}
	for range r.array(0, MaxLosses) {
		x.Losses = append(x.Losses, Loss{
			Origin:     d.origin(),
			Rank:       int(r.int(0, math.MaxUint16)),
			Of:         int(r.int(1, math.MaxUint16)),
			Neighbours: int(r.int(1, math.MaxUint16)),
			At:         r.int(-maxSpan, maxTime),
		})
	}
	return x
}
