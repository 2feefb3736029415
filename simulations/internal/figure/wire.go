package figure

import (
	"github.com/tidegate/tidegate/crdt"
	"github.com/tidegate/tidegate/rules"
	"github.com/tidegate/tidegate/simulations/internal/fleet"
)

// Crossings are followed for every counter at first, and then, to bound memory, for a sample.
const (
	followedInFull = 1 << 16
	sampleOneIn    = 64
)

// wire is what travelled between nodes.
type wire struct {
	packets, bytes, oceanBytes int64
	crossings, distinct, leaks int64

	decoder crdt.Decoder
	seen    map[crossing]bool
}

// A crossing is one state of one cell entering one region.
type crossing struct {
	counter uint64
	cell    crdt.Cell
	region  string
}

// AddPacket counts a message that a node has received.
func (t *Tally) AddPacket(p *fleet.Packet) {
	w, overseas := &t.wire, p.From.Region != p.To.Region
	w.packets++
	w.bytes += int64(len(p.Payload))
	if overseas {
		w.oceanBytes += int64(len(p.Payload))
	}
	scope := t.terms.Policy.Scope
	if t.figure.Source != Contents || !overseas && scope != rules.ScopeNode {
		return
	}
	msg, err := w.decoder.Decode(p.Payload)
	if err != nil {
		return // The node that received it has failed the run already.
	}
	for _, record := range msg.Records {
		if scope != rules.ScopeGlobal {
			w.leaks++
		}
		if w.distinct < followedInFull || record.ID%sampleOneIn == 0 {
			w.follow(record, p.To.Region)
		}
	}
}

func (w *wire) follow(record crdt.Record, region string) {
	if w.seen == nil {
		w.seen = make(map[crossing]bool)
	}
	for _, cell := range record.Cells {
		cell.At = 0 // It is told by the clock of whoever sends it.
		w.crossings++
		if c := (crossing{record.ID, cell, region}); !w.seen[c] {
			w.seen[c] = true
			w.distinct++
		}
	}
}
