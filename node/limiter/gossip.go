package limiter

import (
	"math"
	"sync"

	"github.com/tidegate/tidegate/crdt"
)

// tick is how often the limiter looks after itself when nothing is pressing.
const tick = second / 8

// A Sender carries messages to peers. Its methods must not block, call the limiter, or keep msg.
type Sender interface {
	// Send is for a packet, which may be lost.
	Send(to string, msg []byte)

	// SendReliable is for a message of up to [crdt.MaxMessageSize], and may fail too.
	SendReliable(to string, msg []byte)
}

// gossip is a limiter's dealings with its peers. Decisions never take its lock, and it is taken
// before any shard's.
type gossip struct {
	l  *Limiter
	mu sync.Mutex

	peers   []*peer   // by region, then name
	regions [][]*peer // the same, a slice for each region
	byName  map[string]*peer
	roster  []Peer
	streams []*stream
	repair  repair
	muster  muster
	asks    []ask

	rounds   rounds
	nextTick int64
	partedAt int64 // when as many members were last out of reach as the fleet's inflation says
	pingTurn int
	lossRate lossRate
	draining bool
	stats    Stats

	// Memory that is used again and again.
	encoder crdt.Encoder
	decoder crdt.Decoder
	ids     []uint64
	times   []int64
	cells   crdt.Cells
	relayed []byte
}

func (g *gossip) init(l *Limiter, now int64, alone bool) {
	g.l, g.nextTick, g.byName = l, now, map[string]*peer{}
	g.stream(everyone)
	l.tenure.until.Store(now + patience)
	g.muster.alone = alone
	g.holdAllIfAlone()
}

// Tick sends what is due and expires what is old. It returns when it is to be called next, unless
// [Config.Wake] asks for it sooner.
func (l *Limiter) Tick(now int64, out Sender) (next int64) {
	g := &l.gossip
	g.mu.Lock()
	defer g.mu.Unlock()
	if due := l.alarm.due.Load(); due != 0 && due <= now {
		rung := l.alarm.ring()
		for i := range rung.all {
			g.flush(now, &l.shards[i], queuedPromptly, out)
		}
	}
	if now >= g.nextTick {
		g.nextTick = now + tick
		g.maintain(now, out)
	}
	if now >= g.rounds.restUntil {
		g.makeRounds(now, stintWork, out)
	}
	g.finishPackets(now, out)

	next = min(g.sendRepeats(now, out), g.chaseAsks(now, out))
	if g.rounds.visits < g.rounds.due {
		next = min(next, g.rounds.restUntil)
	}
	if due := l.alarm.due.Load(); due != 0 {
		return min(max(due, now), next)
	}
	return next
}

func (g *gossip) maintain(now int64, out Sender) {
	if g.draining {
		g.rounds.due += shardCount
	}
	if g.rounds.visits < g.rounds.due { // stints have not kept up, or there is no time for them
		g.makeRounds(now, math.MaxInt, out)
	}
	g.rounds.due += shardCount / roundTicks
	g.watchPeers(now)
	g.askForMissing(now, out)
	g.pull(now, out)
	g.checkSynced()
	g.review(now, out)
	g.repeatGrants(now, out)
	if g.draining {
		g.finishPackets(now, out)
	}
	g.ping(now, out)
}

func (g *gossip) header(kind crdt.Kind, now int64) crdt.Header {
	return crdt.Header{Kind: kind, From: g.l.name, Origin: g.l.origin, Sent: now, Synced: g.repair.synced, Round: g.muster.claimed()}
}

// tell sends a peer a message with no records.
func (g *gossip) tell(p *peer, h crdt.Header, out Sender) {
	g.encoder.Begin(h)
	g.send(p, g.encoder.Bytes(), out)
}

func (g *gossip) send(p *peer, packet []byte, out Sender) {
	g.stats.PacketsSent++
	g.stats.BytesSent += uint64(len(packet))
	out.Send(p.Name, packet)
}
