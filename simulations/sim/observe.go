package sim

import (
	"slices"
	"time"

	"github.com/tidegate/tidegate/node/limiter"
	"github.com/tidegate/tidegate/simulations/internal/figure"
	"github.com/tidegate/tidegate/simulations/internal/fleet"
	"github.com/tidegate/tidegate/simulations/scenario"
)

const (
	probesPerMeasure = 100

	// probeClients sets the keys of probes apart from those of any traffic.
	probeClients = 1 << 20

	// probePause separates a probe's large spend from the small one that follows.
	probePause = 500 * time.Millisecond
)

// observeFleet arranges for the figures that decisions alone do not give.
func (t *trial) observeFleet() {
	var packetEntries []entry
	for i, e := range t.sheet.entries {
		switch e.Figure.Source {
		case figure.Packets, figure.Contents:
			packetEntries = append(packetEntries, e)
		case figure.Probes:
			t.scheduleProbes(e, probeClients+i)
		case figure.Looks:
			t.fleet.After(e.Until, func() { t.compareNodes(e) })
		}
	}
	t.fleet.Delivered = func(p *fleet.Packet) {
		for _, e := range packetEntries {
			if e.covers(t.fleet.Now(), p.From) {
				e.AddPacket(p)
			}
		}
		t.probes = slices.DeleteFunc(t.probes, func(probe *probe) bool { return probe.check(t.fleet, p.To) })
	}
}

// compareNodes asks every node what remains of each watched key.
func (t *trial) compareNodes(e entry) {
	for _, stream := range t.Traffic {
		if e.Clients != scenario.AllClients && e.Clients != stream.Clients {
			continue
		}
		for key := range min(stream.Keys, figure.WatchedKeys) {
			var remaining []int64
			for _, node := range t.fleet.Nodes {
				if node.Ready() && (e.Nodes == nil || e.Nodes[node.Index]) {
					remaining = append(remaining, node.Decide(hashKey(t.seed, stream.Clients, key), 0).Remaining)
				}
			}
			if len(remaining) > 0 {
				e.AddDisagreement(slices.Max(remaining) - slices.Min(remaining))
			}
		}
	}
}

// A probe follows one spend until every node knows of it.
type probe struct {
	tally   *figure.Tally
	key     limiter.Key
	cost    int64
	origin  *fleet.Node
	spentAt int64
	unaware []*fleet.Node
}

// scheduleProbes takes fresh keys to nine tenths of their limit, each at some node and moment, and
// a little later spends one more at another.
func (t *trial) scheduleProbes(e entry, clients int) {
	random, terms := t.random(clients), termsOf(t.Case)
	for i := range probesPerMeasure {
		key := hashKey(t.seed, clients, i)
		at := e.From + time.Duration(random.Int64N(int64(e.Until-e.From)))
		first, second := random.IntN(terms.Nodes), random.IntN(terms.Nodes)
		t.fleet.After(at, func() { t.launchProbe(e.Tally, key, first, max(terms.Burst()*9/10, 1)) })
		// Only while the key is still near its limit.
		if refill := terms.Rate() * probePause.Seconds(); refill < float64(terms.Burst())/20 {
			t.fleet.After(at+probePause, func() { t.launchProbe(e.Tally, key, second, 1) })
		}
	}
}

func (t *trial) launchProbe(tally *figure.Tally, key limiter.Key, index int, cost int64) {
	origin := t.readyNode(index)
	if origin == nil || !origin.Decide(key, cost).Admitted() {
		return
	}
	p := &probe{tally: tally, key: key, cost: cost, origin: origin, spentAt: t.fleet.Now()}
	for _, node := range t.fleet.Nodes {
		if node != origin && node.Ready() {
			p.unaware = append(p.unaware, node)
		}
	}
	t.probes = append(t.probes, p)
}

// check notes whether node has learnt of the spend, and reports whether the probe is over.
func (p *probe) check(f *fleet.Fleet, node *fleet.Node) bool {
	if !p.origin.Ready() {
		return true
	}
	if i := slices.Index(p.unaware, node); i >= 0 && p.knownAt(node) {
		p.record(f, node)
		p.unaware = slices.Delete(p.unaware, i, i+1)
	}
	return len(p.unaware) == 0
}

// knownAt reports whether node is nearer to the origin's view than to one without the spend. The two
// need not be equal, since peers know a spend's time only by its slot.
func (p *probe) knownAt(node *fleet.Node) bool {
	return node.Decide(p.key, 0).Remaining-p.origin.Decide(p.key, 0).Remaining <= p.cost/2
}

func (p *probe) record(f *fleet.Fleet, node *fleet.Node) {
	p.tally.AddLateness(time.Duration(f.Now()-p.spentAt) - f.Latency(p.origin, node))
}

// end gives up on the nodes that have still not learnt.
func (p *probe) end(f *fleet.Fleet) {
	for _, node := range p.unaware {
		p.record(f, node)
	}
}
