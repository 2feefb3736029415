package limiter

import (
	"slices"

	"github.com/tidegate/tidegate/crdt"
)

const (
	// beginning is earlier than any spend.
	beginning = -forever

	maxPulls = 4 // under way at once

	// pullPatience is how long a page may take, beyond a round trip, before it is asked for again.
	pullPatience = second
)

// repair is how much of the fleet's state this node has fetched since it started. One peer gives it
// everything. From each of the others it needs only the counters that they spent on themselves.
type repair struct {
	global   bool // it has had everything from a peer that had it
	regional bool // and from one in its own region, which holds the regional counts
	synced   bool
}

// A backlog is what this node has to pull from a peer.
type backlog struct {
	due  bool
	next pull

	fetching bool
	current  pull
	cursor   uint64
	askedAt  int64
	found    bool // some page had records
}

type pull struct {
	since int64 // by our clock
	all   bool  // not only the peer's own counters
}

func (b *backlog) add(since int64, all bool) {
	if b.due {
		since, all = min(since, b.next.since), all || b.next.all
	}
	b.due, b.next = true, pull{since, all}
}

// recoverFrom pulls what another peer heard lately, since the last packets of one that is gone may
// have reached only some nodes.
func (g *gossip) recoverFrom(gone *peer) {
	var witness *peer
	for _, p := range g.peers {
		if p != gone && p.heardAt > gone.heardAt && (witness == nil || p.Region == gone.Region) {
			witness = p
		}
	}
	if witness != nil && gone.origin != 0 {
		witness.backlog.add(gone.heardAt-horizon, true)
	}
}

// pull starts the pulls that are due, nearest peers first, and repeats the requests that got no page.
func (g *gossip) pull(now int64, out Sender) {
	running, starting := 0, false
	for _, p := range g.peers {
		if b := &p.backlog; b.fetching && !p.silent {
			running++
			starting = starting || b.current == pull{beginning, true}
			if now-b.askedAt > p.roundTrip+pullPatience {
				g.askForPage(now, p, out)
			}
		}
	}
	for _, near := range [...]bool{true, false} {
		for _, p := range g.peers {
			b := &p.backlog
			if near != (p.Region == g.l.origin.Region) || !b.due || b.fetching || p.silent || p.origin == 0 || running >= maxPulls {
				continue
			}
			if b.next.since == beginning && (!g.repair.global || near && !g.repair.regional) {
				if starting && p.synced {
					continue // the one under way will probably do
				}
				b.next.all, starting = true, starting || p.synced
			}
			*b = backlog{fetching: true, current: b.next}
			g.askForPage(now, p, out)
			running++
		}
	}
}

func (g *gossip) askForPage(now int64, p *peer, out Sender) {
	b := &p.backlog
	b.askedAt = now
	h := g.header(crdt.Pull, now)
	h.Since, h.Own, h.Cursor = max(b.current.since+p.skew, beginning), !b.current.all, b.cursor
	g.tell(p, h, out)
}

func (g *gossip) answerPull(now int64, p *peer, request *crdt.Header, out Sender) {
	self := g.l.origin
	wanted := func(c *counter) bool {
		return c.at >= request.Since && c.terms.reaches(self.Region, p.Region) && (!request.Own ||
			slices.ContainsFunc(c.cells, func(cell crdt.Cell) bool { return sameNode(cell.Origin.ID, self.ID) }))
	}
	h := g.header(crdt.Page, now)
	h.Echo = request.Sent
	next := g.l.page(&g.encoder, h, cursor(request.Cursor), selection{work: pullWork, counter: wanted})
	g.encoder.SetCursor(uint64(next))
	g.stats.BytesSent += uint64(len(g.encoder.Bytes()))
	out.SendReliable(p.Name, g.encoder.Bytes())
}

func (g *gossip) takePage(now int64, p *peer, m *crdt.Message, out Sender) error {
	b := &p.backlog
	if !b.fetching || m.Echo != b.askedAt {
		return nil
	}
	if p.roundTrip == 0 {
		p.time(now, m.Echo, m.Sent)
	}
	from := p.source(m)
	from.whole = true
	if err := g.l.merge(now, m.Records, from); err != nil {
		return err
	}
	g.stats.Pulls++
	b.cursor, b.found = m.Cursor, b.found || len(m.Records) > 0
	if b.cursor != 0 {
		g.askForPage(now, p, out)
		return nil
	}
	b.fetching = false
	if b.current == (pull{beginning, true}) && m.Synced && b.found {
		g.repair.global = true
		g.repair.regional = g.repair.regional || p.Region == g.l.origin.Region
	}
	g.pull(now, out)
	g.checkSynced()
	return nil
}

// checkSynced notes when every peer that can be heard has been pulled from, or one that stands for all.
func (g *gossip) checkSynced() {
	awaited := func(p *peer) bool {
		b := &p.backlog
		return !p.silent && (b.due && b.next.since == beginning || b.fetching && b.current.since == beginning)
	}
	if len(g.peers) > 0 && !slices.ContainsFunc(g.peers, awaited) {
		g.repair.synced = true
	}
}

// Synced reports whether the limiter has pulled its peers' counts, or has no peer to pull from.
func (l *Limiter) Synced() bool {
	g := &l.gossip
	g.mu.Lock()
	defer g.mu.Unlock()
	g.checkSynced()
	return g.repair.synced || len(g.peers) == 0
}
