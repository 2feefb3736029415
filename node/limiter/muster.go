package limiter

import (
	"cmp"
	"math"
	"slices"

	"github.com/tidegate/tidegate/crdt"
	"github.com/tidegate/tidegate/rules"
)

const (
	// lease is how long a node spends its rights after it last heard that half the members are in its round.
	lease = 2 * second

	// fence is how long the others wait before they take an absent member to have stopped. It allows
	// a second for error in the measured skew of their clocks.
	fence = lease + second

	// patience is how long requests wait for a new division before they get [Unreachable].
	patience = 3 * second / 2
)

// A muster divides the strict rights afresh whenever the members change.
//
// A node that sees a change begins a new round: it stops spending, flushes, and tells the members it
// proposes. When all of them have proposed the same, and it has all that they spent, its share of
// each key is its part of what remains. What a missing member held counts as spent.
type muster struct {
	round    uint64
	proposed []member // by name
	closedAt int64
	marks    []crdt.Mark // set once this node has nothing more to add to the last division
	held     uint64      // the round of that division, or 0

	past     [][]member // the last division, and those since which some member may have seen agreed
	departed []uint64   // the origins in them that left with their spend accounted for
	losses   []crdt.Loss
}

// A stand is what a peer has said of the rounds.
type stand struct {
	round   uint64
	saidAt  int64 // by our clock, at the latest when it was in that round
	said    crdt.Escrow
	ready   bool // said is from that round
	leaving bool
}

func (s *stand) note(round uint64, sent int64) {
	if round > s.round {
		s.round, s.saidAt, s.ready = round, sent, false
	} else if round == s.round {
		s.saidAt = max(s.saidAt, sent)
	}
}

func hasOrigin(members []member, origin uint64) bool {
	return slices.ContainsFunc(members, func(m member) bool { return m.origin.ID == origin })
}

func (m *muster) includes(p *peer) bool { return hasOrigin(m.proposed, p.origin) }

// countsOn reports whether a peer has yet to learn that this node is leaving.
func (m *muster) countsOn(p *peer) bool {
	return !p.silent && !p.stand.leaving && m.includes(p) && p.stand.round <= m.round
}

func digest(members []member) (sum uint64) {
	for _, m := range members {
		sum += mix(m.origin.ID)
	}
	return sum
}

// review begins a round if one is called for, and takes the current one as far as it can go.
func (g *gossip) review(now int64, out Sender) {
	m, t := &g.muster, &g.l.tenure
	if g.l.fleet.Load().alone {
		return
	}
	if g.draining {
		g.leave(now, out)
		return
	}
	present, highest := g.present()
	open := t.division.Load() != nil
	switch {
	case len(present)*2 < len(g.roster) || !hasOrigin(present, g.l.origin.ID):
		if open && len(present) == 0 {
			g.close(now) // this node is no longer a member
		}
	case highest > m.round:
		g.propose(now, highest, present)
	case open && g.outdated(present), !open && !slices.Equal(present, m.proposed):
		g.propose(now, m.round+1, present)
	}

	if t.division.Load() == nil && len(m.proposed) > 0 && (m.marks != nil || g.prepare(now, out)) {
		g.announce(now, out)
		g.tryToOpen(now)
	}
	if t.division.Load() != nil {
		g.renewLease()
	} else if now >= t.until.Load() {
		t.wakeAll()
	}
}

// present returns the roster's members that answer, and the highest round among them.
func (g *gossip) present() (present []member, highest uint64) {
	if !slices.Contains(g.roster, Peer{g.l.name, g.l.origin.Region}) {
		return nil, 0
	}
	for _, who := range g.roster {
		if p := g.byName[who.Name]; who.Name == g.l.name {
			present = append(present, member{who.Name, g.l.origin})
		} else if p != nil && !p.silent && p.roundTrip > 0 && !p.stand.leaving {
			present = append(present, member{p.Name, crdt.Origin{ID: p.origin, Region: p.Region}})
			highest = max(highest, p.stand.round)
		}
	}
	slices.SortFunc(present, func(a, b member) int { return cmp.Compare(a.name, b.name) })
	return present, highest
}

// outdated reports whether a member has come or gone. One that is only silent keeps its rights.
func (g *gossip) outdated(present []member) bool {
	came := func(m member) bool { return !slices.Contains(g.muster.proposed, m) }
	went := func(m member) bool {
		p := g.byName[m.name]
		return p != nil && p.stand.leaving || !slices.Contains(g.roster, Peer{m.name, m.origin.Region})
	}
	return slices.ContainsFunc(present, came) || slices.ContainsFunc(g.muster.proposed, went)
}

func (g *gossip) close(now int64) {
	if t := &g.l.tenure; t.division.Swap(nil) != nil {
		g.muster.closedAt = now
		t.until.Store(now + patience)
	}
	g.muster.proposed, g.muster.marks = nil, nil
}

func (g *gossip) propose(now int64, round uint64, members []member) {
	if g.muster.marks != nil {
		g.muster.closedAt = now // a member may hold a lease on the round that ends here
	}
	g.close(now)
	g.muster.round, g.muster.proposed = round, members
}

// prepare accounts for the members of past divisions that are not in the proposed one.
func (g *gossip) prepare(now int64, out Sender) bool {
	m := &g.muster
	var losses []crdt.Loss
	for _, members := range m.past {
		absent := 0
		for rank, was := range members {
			p := g.byName[was.name]
			if p != nil && p.origin == was.origin.ID && p.stand.leaving && g.caughtUp(p) && !slices.Contains(m.departed, p.origin) {
				m.departed = append(m.departed, p.origin)
			}
			switch {
			case slices.Contains(m.proposed, was) || slices.Contains(m.departed, was.origin.ID):
				continue
			case p != nil && p.origin == was.origin.ID && p.stand.leaving && !p.silent:
				return false // the rest of its spend is on the way
			case p == nil || p.origin == was.origin.ID || p.origin == 0:
				absent++ // unlike one that has restarted, it may be running out of sight
			}
			losses = append(losses, lossOf(members, rank, now))
		}
		if absent > 0 && (absent*2 >= len(members) || now < m.closedAt+fence) {
			return false
		}
	}

	if len(losses) > 0 {
		for _, p := range g.peers {
			p.backlog.add(m.closedAt-2*fence, true) // for the last packets of the lost, wherever they arrived
		}
	}
	m.addLosses(losses)
	m.past = append(m.past, m.proposed)
	g.finishSpending(now, func(origin uint64) bool {
		return !hasOrigin(m.proposed, origin) && !slices.Contains(m.departed, origin)
	}, out)
	return true
}

func lossOf(members []member, rank int, now int64) crdt.Loss {
	loss := crdt.Loss{Origin: members[rank].origin, Rank: rank, Of: len(members), At: now}
	for _, m := range members {
		if m.origin.Region == loss.Origin.Region {
			loss.Neighbours++
		}
	}
	return loss
}

// addLosses keeps one loss for each origin, and drops those of origins that have come back.
func (m *muster) addLosses(losses []crdt.Loss) {
	for _, loss := range losses {
		i := slices.IndexFunc(m.losses, func(known crdt.Loss) bool { return known.Origin == loss.Origin })
		if i < 0 {
			m.losses = append(m.losses, loss)
			continue
		}
		at := max(loss.At, m.losses[i].At)
		if loss.Of < m.losses[i].Of {
			m.losses[i] = loss
		}
		m.losses[i].At = at
	}
	m.losses = slices.DeleteFunc(m.losses, func(loss crdt.Loss) bool { return hasOrigin(m.proposed, loss.Origin.ID) })
	m.losses = m.losses[max(len(m.losses)-crdt.MaxLosses, 0):]
}

// finishSpending counts what was lent to the lost as spent, flushes everything, and marks the streams.
func (g *gossip) finishSpending(now int64, lost func(origin uint64) bool, out Sender) {
	l := g.l
	for i := range l.shards {
		s := &l.shards[i]
		s.mu.Lock()
		for _, c := range s.large.items {
			if c != nil && c.escrow != nil && c.escrow.round == g.muster.held {
				l.writeOff(now, s, c, lost)
			}
		}
		s.mu.Unlock()
		g.flush(now, s, queuedPromptly, out)
		g.flush(now, s, queuedLazily, out)
	}
	g.finishPackets(now, out)
	g.muster.marks = nil
	for _, s := range g.streams {
		g.muster.marks = append(g.muster.marks, crdt.Mark{Stream: uint8(s.audience), Seq: s.sealed})
	}
}

func (l *Limiter) writeOff(now int64, s *shard, c *counter, lost func(origin uint64) bool) {
	c.escrow.balances = slices.DeleteFunc(c.escrow.balances, func(b balance) bool {
		if b.lent <= 0 || !lost(b.origin) {
			return false
		}
		f, cost := l.fleet.Load(), int64(math.Ceil(c.terms.capacity*float64(b.lent)/crdt.WholeShare))
		if c.advance(now, l.origin.ID); c.terms.kind() != rules.Concurrency {
			c.spend(l.origin, cost, forced, f)
			l.publish(s, c, now, cost, f)
		}
		return true
	})
}

// leave tells the members that this node has spent the last of its rights.
func (g *gossip) leave(now int64, out Sender) {
	members := g.muster.proposed
	g.close(now)
	g.muster.proposed = members
	g.l.tenure.until.Store(now)
	g.l.tenure.wakeAll()
	g.finishSpending(now, func(origin uint64) bool {
		p := g.peerOf(origin)
		return p == nil || p.silent && !p.stand.leaving
	}, out)
	g.announce(now, out)
}

func (g *gossip) announce(now int64, out Sender) {
	for _, p := range g.peers {
		if g.muster.includes(p) {
			g.sendMuster(now, p, out)
		}
	}
}

func (g *gossip) sendMuster(now int64, p *peer, out Sender) {
	m := &g.muster
	h := g.header(crdt.Muster, now)
	h.Own = g.l.tenure.division.Load() != nil
	h.Escrow = crdt.Escrow{Members: digest(m.proposed), Veteran: m.held > 0, Leaving: g.draining, Marks: m.marks, Losses: m.losses}
	g.tell(p, h, out)
}

func (g *gossip) takeMuster(now int64, p *peer, h *crdt.Header, lastHeard int64, out Sender) {
	if h.Round != p.stand.round || p.stand.leaving && !h.Escrow.Leaving {
		return
	}
	p.stand.said, p.stand.ready, p.stand.leaving = h.Escrow, true, h.Escrow.Leaving
	for i := range p.stand.said.Losses {
		p.stand.said.Losses[i].At -= p.skew
	}
	for _, mark := range h.Escrow.Marks {
		if a := audience(mark.Stream); a.includes(p.Region, g.l.origin.Region) {
			g.expect(now, p, a, mark.Seq, lastHeard)
		}
	}
	switch open := g.l.tenure.division.Load() != nil; {
	case h.Round != g.muster.round || g.draining:
	case open && !h.Own && !h.Escrow.Leaving:
		g.sendMuster(now, p, out) // it has yet to open the round, perhaps for want of our word
	case !open && g.muster.marks != nil:
		g.tryToOpen(now)
	}
}

// caughtUp reports whether this node has all that a peer had spent when it took its stand.
func (g *gossip) caughtUp(p *peer) bool {
	return !p.backlog.due && !p.backlog.fetching && !slices.ContainsFunc(p.stand.said.Marks, func(mark crdt.Mark) bool {
		a := audience(mark.Stream)
		return a.includes(p.Region, g.l.origin.Region) && p.inbox(a).complete() < mark.Seq
	})
}

func (g *gossip) tryToOpen(now int64) {
	m := &g.muster
	veteran := m.held > 0
	var losses []crdt.Loss
	for _, who := range m.proposed {
		if who.origin == g.l.origin {
			continue
		}
		p := g.peerOf(who.origin.ID)
		if p == nil || p.stand.round != m.round || !p.stand.ready || p.stand.leaving ||
			p.stand.said.Members != digest(m.proposed) || !g.caughtUp(p) {
			return
		}
		veteran, losses = veteran || p.stand.said.Veteran, append(losses, p.stand.said.Losses...)
	}
	if !veteran && len(m.proposed) < len(g.roster) {
		return // whoever is missing may be all that remembers the last division
	}
	m.addLosses(losses)
	m.held, m.past, m.departed = m.round, [][]member{m.proposed}, nil
	g.renewLease()
	g.l.tenure.division.Store(&division{m.round, m.proposed, slices.Clone(m.losses)})
	g.l.tenure.wakeAll()
}

// renewLease extends this node's tenure for as long as half the members are known to be in its round.
func (g *gossip) renewLease() {
	heard := g.times[:0]
	for _, who := range g.muster.proposed {
		if p := g.byName[who.name]; who.origin == g.l.origin {
			heard = append(heard, math.MaxInt64-lease)
		} else if p != nil && p.origin == who.origin.ID && p.stand.round == g.muster.round {
			heard = append(heard, p.stand.saidAt)
		}
	}
	slices.Sort(heard)
	if half := (len(g.muster.proposed) + 1) / 2; len(heard) >= half {
		g.l.tenure.until.Store(heard[len(heard)-half] + lease)
	}
	g.times = heard
}
