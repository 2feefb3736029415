package limiter

import "github.com/tidegate/tidegate/crdt"

// Receive takes in a message from a peer, and may answer it. It does not keep msg.
func (l *Limiter) Receive(now int64, msg []byte, out Sender) error {
	g := &l.gossip
	g.mu.Lock()
	defer g.mu.Unlock()
	g.stats.PacketsReceived++
	g.stats.BytesReceived += uint64(len(msg))
	m, err := g.decoder.Decode(msg)
	if err != nil || m.From == l.name {
		return err
	}
	if m.Kind == crdt.Relay {
		g.relay(msg, out)
	}

	p := g.meet(now, Peer{m.From, m.Origin.Region})
	if !g.hear(now, p, &m.Header) {
		return nil
	}
	switch m.Kind {
	case crdt.Delta, crdt.Relay:
		return g.takeDelta(now, p, m)
	case crdt.Resend:
		g.resend(p, &m.Header, out)
	case crdt.Ping:
		p.follow(now, &m.Header)
		g.answerPing(now, p, &m.Header, out)
	case crdt.Pong:
		p.takePong(now, &m.Header)
	case crdt.Pull:
		g.answerPull(now, p, &m.Header, out)
	case crdt.Page:
		return g.takePage(now, p, m, out)
	case crdt.Muster:
		g.takeMuster(now, p, &m.Header, out)
	case crdt.Ask, crdt.Grant:
		return g.takeTransfer(now, p, m, out)
	case crdt.Receipt:
		p.ledger.receipt(&m.Header)
	}
	return nil
}

// relay passes a packet from another region on to the peers in this one.
func (g *gossip) relay(packet []byte, out Sender) {
	g.relayed = append(g.relayed[:0], packet...)
	crdt.SetKind(g.relayed, crdt.Delta)
	for _, peers := range g.regions {
		if peers[0].Region == g.l.origin.Region {
			g.sendToAll(peers, g.relayed, out)
		}
	}
}

func (g *gossip) takeDelta(now int64, p *peer, m *crdt.Message) error {
	p.follow(now, &m.Header)
	in, from := p.inbox(audience(m.Stream)), p.source(m)
	if m.Seq == in.latest {
		p.lag = max(now-from.sent, 0)
	}
	if len(m.Records) == 0 || !in.receive(m.Seq) {
		return nil
	}
	from.live = now >= p.liveAt && from.sent > now-horizon
	return g.l.merge(now, m.Records, from)
}

func (p *peer) source(m *crdt.Message) source {
	return source{origin: m.Origin, sent: m.Sent - p.skew, skew: p.skew}
}
