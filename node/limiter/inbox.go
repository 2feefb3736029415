package limiter

import (
	"slices"

	"github.com/tidegate/tidegate/crdt"
)

const (
	// maxMissing bounds the packets that are asked for one by one. Past it, a pull is cheaper.
	maxMissing = 1024

	// maxAsked is how many numbers fit in a packet.
	maxAsked = 128

	// reordering is how long a packet may trail a later one before it is taken to be lost.
	reordering = second / 50
)

// An inbox tracks one of a peer's streams.
type inbox struct {
	audience audience
	started  bool
	latest   uint64
	latestAt int64 // when the peer last said that it had sent no more; later packets hold later spend
	missing  []gap // in order
}

type gap struct {
	seq     uint64
	since   int64 // the packet was sent after this
	noticed int64
	askAt   int64
}

func (p *peer) inbox(a audience) *inbox {
	i := slices.IndexFunc(p.inboxes, func(in inbox) bool { return in.audience == a })
	if i < 0 {
		i, p.inboxes = len(p.inboxes), append(p.inboxes, inbox{audience: a, latestAt: p.metAt})
	}
	return &p.inboxes[i]
}

// follow notes where one of a peer's streams stood when it sent h.
func (p *peer) follow(now int64, h *crdt.Header) {
	in := p.inbox(audience(h.Stream))
	if p.expect(now, in, h.Seq); h.Seq == in.latest {
		in.latestAt = min(h.Sent-p.skew, now)
	}
}

// expect notes that a peer has sent its packets up to seq.
func (p *peer) expect(now int64, in *inbox, seq uint64) {
	if seq <= in.latest {
		in.started = true
		return
	}
	if lost := seq - in.latest - 1; lost > 0 && (now < p.liveAt || lost > uint64(maxMissing-len(in.missing)) || !in.started) {
		p.backlog.add(in.latestAt-horizon, false)
		in.latest = seq - 1
	}
	for in.started = true; in.latest < seq; {
		in.latest++
		in.missing = append(in.missing, gap{in.latest, in.latestAt, now, now + reordering})
	}
}

// receive reports whether a packet was still awaited, and awaits it no longer.
func (in *inbox) receive(seq uint64) bool {
	for i, m := range slices.Backward(in.missing) {
		if m.seq == seq {
			in.missing = slices.Delete(in.missing, i, i+1)
			return true
		}
	}
	return false
}

// complete is the number up to which no packet is missing.
func (in *inbox) complete() uint64 {
	if len(in.missing) > 0 {
		return in.missing[0].seq - 1
	}
	return in.latest
}

func (g *gossip) askForMissing(now int64, out Sender) {
	for _, p := range g.peers {
		for i := range p.inboxes {
			in := &p.inboxes[i]
			if len(in.missing) > 0 && now-in.missing[0].noticed > horizon {
				p.backlog.add(in.missing[0].since-horizon, false)
				in.missing = in.missing[:0]
			}
			h := g.header(crdt.Resend, now)
			h.Stream, h.Seqs = uint8(in.audience), g.ids[:0]
			for j := range in.missing {
				if m := &in.missing[j]; m.askAt <= now && len(h.Seqs) < maxAsked {
					m.askAt = now + p.roundTrip + reordering
					h.Seqs = append(h.Seqs, m.seq)
				}
			}
			if len(h.Seqs) > 0 {
				g.tell(p, h, out)
			}
		}
	}
}

func (g *gossip) resend(p *peer, request *crdt.Header, out Sender) {
	for _, s := range g.streams {
		if s.audience != audience(request.Stream) || !s.audience.includes(g.l.origin.Region, p.Region) {
			continue
		}
		for _, seq := range request.Seqs[:min(len(request.Seqs), maxAsked)] {
			if packet := s.kept(seq); packet != nil {
				g.stats.Resends++
				g.send(p, packet, out)
			}
		}
	}
}
