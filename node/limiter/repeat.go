package limiter

import "slices"

const (
	// slowRate is the limit, per second, below which a key's news is repeated. A faster key's next
	// packet follows soon, and makes up for one that is lost.
	slowRate = 50

	// A packet is sent until the chance that every copy is lost is below acceptedLoss, maxCopies times at most.
	acceptedLoss = 1e-4
	maxCopies    = 4

	// lossMemory is the number of pings over which loss is averaged.
	lossMemory = 256

	// maxRepeated bounds the packets of a stream that are being repeated, and so what repeats add to
	// a network that loses packets because it is full.
	maxRepeated = 2
)

// A lossRate is the part of the recent pings that got no answer. Like a relayed packet, a ping and its
// answer make two hops. Requests to resend would not do as a measure, since repeats put an end to them.
type lossRate float64

func (r *lossRate) note(lost bool) {
	*r -= *r / lossMemory
	if lost {
		*r += 1.0 / lossMemory
	}
}

// repeats is how many more times than once to send a packet that cannot wait to be asked for.
func (r lossRate) repeats() (n int) {
	for allLost := r; allLost >= acceptedLoss && n+1 < maxCopies; allLost *= r {
		n++
	}
	return n
}

// A repeat is a packet that is sent again unasked. Noticing a loss and asking takes several flights,
// in which every node that missed the packet may spend the same room.
type repeat struct {
	seq  uint64
	left int
	due  int64
}

// worthRepeating reports whether to repeat pressing news under these terms. Strict rules do not rest on it.
func (t *terms) worthRepeating() bool { return t.perSecond() < slowRate && !t.Strict }

// repeatOpen has the packet that is being filled sent again so many times.
func (s *stream) repeatOpen(now int64, times int) {
	seq := s.sealed + 1
	if n := len(s.repeats); times > 0 && n < maxRepeated && (n == 0 || s.repeats[n-1].seq != seq) {
		s.repeats = append(s.repeats, repeat{seq, times, now + promptDelay})
	}
}

// sendRepeats sends the repeats that are due, each by way of the next relay, and returns when more are.
func (g *gossip) sendRepeats(now int64, out Sender) (next int64) {
	next = g.nextTick
	for _, s := range g.streams {
		for i := range s.repeats {
			r := &s.repeats[i]
			if r.due <= now {
				r.left, r.due = r.left-1, now+promptDelay
				if packet := s.kept(r.seq); packet != nil {
					g.broadcast(now, s, packet, out)
				}
			}
			if r.left > 0 {
				next = min(next, r.due)
			}
		}
		s.repeats = slices.DeleteFunc(s.repeats, func(r repeat) bool { return r.left == 0 })
	}
	return next
}
