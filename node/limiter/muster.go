package limiter

import (
	"slices"

	"github.com/tidegate/tidegate/crdt"
)

// A muster divides the strict rights afresh whenever the members change.
//
// A node that sees a change begins a new round: it stops spending, flushes, and tells the members it
// proposes. When all of them have proposed the same, and it has all that they spent, its share of
// each key is its part of what remains. What a missing member held counts as spent.
type muster struct {
	alone    bool // the node has no fleet, and so needs no rounds
	round    uint64
	proposed []member // by name
	closedAt int64
	marks    []crdt.Mark // set once this node has nothing more to add to the last division
	held     uint64      // the round of that division, or 0
	left     bool        // this node will spend no more
	roll     []member    // memory for present

	past     [][]member  // the last division, and those since which some member may have seen agreed
	departed []uint64    // the origins in them that left with their spend accounted for
	losses   []crdt.Loss // until a division is held, those inherited from the last boot
}

// holdAllIfAlone gives a node with no fleet all the rights, for good.
func (g *gossip) holdAllIfAlone() {
	if m := &g.muster; m.alone {
		m.round, m.proposed = m.round+1, []member{{g.l.name, g.l.origin}}
		g.open()
	}
}

// review begins a round if one is called for, and takes the current one as far as it can go.
func (g *gossip) review(now int64, out Sender) {
	m, t := &g.muster, &g.l.tenure
	if g.draining {
		g.leave(now, out)
	}
	if g.draining || m.alone {
		return
	}
	g.noteDepartures()
	switch present, highest := g.present(); {
	case len(present) == 0:
		g.close(now) // this node is not a member
		m.proposed = nil
	case len(present)*2 < len(g.roster):
	case highest > m.round:
		g.propose(now, highest, present)
	case t.isOpen() && g.outdated(present), !t.isOpen() && !slices.Equal(present, m.proposed):
		g.propose(now, m.round+1, present)
	}

	if !t.isOpen() && len(m.proposed) > 0 && (m.marks != nil || g.prepare(now, out)) {
		g.announce(now, out)
		g.tryToOpen()
	}
	if t.isOpen() {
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
	present = g.muster.roll[:0]
	for _, who := range g.roster {
		if p := g.byName[who.Name]; who.Name == g.l.name {
			present = append(present, member{who.Name, g.l.origin})
		} else if p != nil && p.Peer == who && !p.silent && p.roundTrip > 0 && !p.stand.leaving {
			present = append(present, member{p.Name, crdt.Origin{ID: p.origin, Region: p.Region}})
			highest = max(highest, p.stand.round)
		}
	}
	g.muster.roll = present
	return present, highest
}

// outdated reports whether a member has come or gone. One that is only silent keeps its rights.
func (g *gossip) outdated(present []member) bool {
	if slices.Equal(present, g.muster.proposed) {
		return false // as nearly always; the rest takes the square of the fleet's size
	}
	came := func(m member) bool { return !slices.Contains(g.muster.proposed, m) }
	went := func(m member) bool {
		p := g.byName[m.name]
		return p != nil && p.stand.leaving || !slices.Contains(g.roster, Peer{m.name, m.origin.Region})
	}
	return slices.ContainsFunc(present, came) || slices.ContainsFunc(g.muster.proposed, went)
}

// close stops this node's spending.
func (g *gossip) close(now int64) {
	if t := &g.l.tenure; t.division.Swap(nil) != nil {
		t.until.Store(now + patience)
	}
	g.muster.marks, g.muster.closedAt = nil, now
}

func (g *gossip) propose(now int64, round uint64, members []member) {
	g.close(now)
	g.muster.round, g.muster.proposed = round, slices.Clone(members)
}

// prepare settles this node's part in the past divisions, and reports false if it cannot do so yet.
func (g *gossip) prepare(now int64, out Sender) bool {
	m := &g.muster
	var losses []crdt.Loss
	for _, members := range m.past {
		found, final := g.findLosses(now, members)
		if !final {
			return false
		}
		losses = append(losses, found...)
	}
	if len(losses) > 0 {
		for _, p := range g.peers {
			p.backlog.add(m.closedAt-2*fence, true) // for the last packets of the lost, wherever they arrived
		}
	}
	m.addLosses(losses)
	m.past = append(m.past, m.proposed)
	g.finishSpending(now, func(origin uint64) bool { return len(losses) > 0 && !hasOrigin(m.proposed, origin) }, out)
	return true
}

// finishSpending counts what was lent to the lost as spent, flushes everything, and marks the streams.
func (g *gossip) finishSpending(now int64, lost func(origin uint64) bool, out Sender) {
	for i := range g.l.shards {
		s := &g.l.shards[i]
		s.mu.Lock()
		for _, c := range s.large.items {
			if c != nil && c.escrow != nil && c.escrow.round == g.muster.held {
				g.l.writeOff(now, s, c, lost)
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

// tryToOpen opens the round once every member has proposed the same and this node has their spend.
func (g *gossip) tryToOpen() {
	m := &g.muster
	words := []crdt.Escrow{g.word()}
	for _, who := range m.proposed {
		if who.origin == g.l.origin {
			continue
		}
		p := g.peerOf(who.origin.ID)
		if p == nil || !p.stand.agrees(m) || !g.caughtUp(p) {
			return
		}
		words = append(words, p.stand.said)
	}
	if slices.ContainsFunc(words, func(w crdt.Escrow) bool { return w.Veteran }) {
		// What the others inherited is a guess at what the veterans know.
		words = slices.DeleteFunc(words, func(w crdt.Escrow) bool { return !w.Veteran })
	} else if len(m.proposed) < len(g.roster) {
		return // whoever is missing may be all that remembers the last division
	}
	m.losses = nil
	for _, w := range words {
		m.addLosses(w.Losses)
	}
	g.open()
}

func (g *gossip) open() {
	m := &g.muster
	m.held, m.past, m.departed = m.round, [][]member{m.proposed}, nil
	for i := range g.l.shards {
		s := &g.l.shards[i]
		s.mu.Lock()
		s.missedEarlier = s.missed
		s.mu.Unlock()
	}
	g.renewLease()
	d := &division{round: m.round, members: m.proposed, losses: slices.Clone(m.losses)}
	for _, p := range g.peers {
		d.doubt = max(d.doubt, p.roundTrip) // each relay of a date may add half of one
	}
	g.l.tenure.division.Store(d)
	g.l.tenure.wakeAll()
}

// leave tells the members that this node has spent the last of its rights. In case none of them
// outlives it, it counts those that it cannot hear as lost.
func (g *gossip) leave(now int64, out Sender) {
	m := &g.muster
	g.close(now)
	g.l.tenure.until.Store(now)
	g.l.tenure.wakeAll()
	g.noteDepartures()
	lost := func(origin uint64) bool {
		p := g.peerOf(origin)
		return origin != g.l.origin.ID && (p == nil || p.silent) && !slices.Contains(m.departed, origin)
	}
	for _, members := range m.past {
		for rank, was := range members {
			if lost(was.origin.ID) {
				m.losses = merged(m.losses, lossOf(members, rank, now))
			}
		}
	}
	g.finishSpending(now, lost, out)
	g.announce(now, out)
	m.left = true
}
