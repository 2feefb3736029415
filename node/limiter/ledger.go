package limiter

import (
	"slices"

	"github.com/tidegate/tidegate/crdt"
)

// A ledger makes the transfers between this node and a peer happen exactly once within a round.
type ledger struct {
	round       uint64
	sent        uint64
	unconfirmed []transfer
	received    uint64   // all up to this
	ahead       []uint64 // and these
}

type transfer struct {
	seq    uint64
	packet []byte
	sentAt int64
}

func (k *ledger) in(round uint64) *ledger {
	if k.round != round {
		*k = ledger{round: round}
	}
	return k
}

func (k *ledger) seen(seq uint64) bool { return seq <= k.received || slices.Contains(k.ahead, seq) }

func (k *ledger) receive(seq uint64) {
	k.ahead = append(k.ahead, seq)
	for i := slices.Index(k.ahead, k.received+1); i >= 0; i = slices.Index(k.ahead, k.received+1) {
		k.ahead = slices.Delete(k.ahead, i, i+1)
		k.received++
	}
}

func (k *ledger) receipt(h *crdt.Header) {
	if i := slices.IndexFunc(k.unconfirmed, func(t transfer) bool { return t.seq == h.Seq }); i >= 0 && h.Round == k.round {
		k.unconfirmed = slices.Delete(k.unconfirmed, i, i+1)
	}
}
