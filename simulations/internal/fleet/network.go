package fleet

import "time"

// Network says how badly the network treats datagrams. Chances run from 0 to 1.
type Network struct {
	Jitter    time.Duration // the most that is added to a flight between regions
	Loss      float64
	Duplicate float64
	Reorder   float64 // the chance of being held back for up to one more flight
}

// A Packet is a message on its way.
type Packet struct {
	From, To *Node
	Payload  []byte
}

// A link is one direction between two nodes.
type link struct {
	latency time.Duration
	jitter  time.Duration
	cuts    int // partitions may overlap
}

func (f *Fleet) connect() {
	f.links = make([][]link, len(f.Nodes))
	for i, from := range f.Nodes {
		f.links[i] = make([]link, len(f.Nodes))
		for j, to := range f.Nodes {
			f.links[i][j].latency = f.config.Latency(from.Region, to.Region)
			if from.Region != to.Region {
				f.links[i][j].jitter = f.config.Network.Jitter
			}
		}
	}
}

func (f *Fleet) link(from, to *Node) *link { return &f.links[from.Index][to.Index] }

// Latency returns the shortest flight from one node to another.
func (f *Fleet) Latency(from, to *Node) time.Duration { return f.link(from, to).latency }

// Partition loses all that the nodes of side send to the others and, unless oneWay is set, all that
// the others send to them, until heal is called.
func (f *Fleet) Partition(side []*Node, oneWay bool) (heal func()) {
	inside := make([]bool, len(f.Nodes))
	for _, node := range side {
		inside[node.Index] = true
	}
	cut := func(change int) {
		for from, links := range f.links {
			for to := range links {
				if inside[from] != inside[to] && (inside[from] || !oneWay) {
					links[to].cuts += change
				}
			}
		}
	}
	cut(1)
	return func() { cut(-1) }
}

// Linked reports whether the network joins two nodes in both directions.
func (f *Fleet) Linked(a, b *Node) bool { return f.link(a, b).cuts == 0 && f.link(b, a).cuts == 0 }

// inTouch reports whether two nodes can hold a conversation.
func (f *Fleet) inTouch(a, b *Node) bool {
	return a.Limiter != nil && b.Limiter != nil && f.Linked(a, b)
}

// Send sends a datagram, which the network may lose, repeat or hold back.
func (n *Node) Send(to string, msg []byte) {
	f, peer := n.fleet, n.fleet.byName[to]
	network := &f.config.Network
	if !n.hasMet(peer) || f.link(n, peer).cuts > 0 || f.chance(network.Loss) {
		return
	}
	flights := 1.0
	if f.chance(network.Reorder) {
		flights += f.random.Float64()
	}
	f.launch(n, peer, msg, flights)
	if f.chance(network.Duplicate) {
		f.launch(n, peer, msg, flights+f.random.Float64())
	}
}

// SendReliable sends a message that only a partition or a crash can lose.
func (n *Node) SendReliable(to string, msg []byte) {
	if peer := n.fleet.byName[to]; n.hasMet(peer) && n.fleet.inTouch(n, peer) {
		flights := 1.0
		if n.fleet.chance(n.fleet.config.Network.Loss) {
			flights += 2 // TCP takes a round trip to see the loss.
		}
		n.fleet.launch(n, peer, msg, flights)
	}
}

func (f *Fleet) chance(p float64) bool { return p > 0 && f.random.Float64() < p }

func (f *Fleet) launch(from, to *Node, msg []byte, flights float64) {
	link := f.link(from, to)
	delay := int64(flights * float64(link.latency))
	if link.jitter > 0 {
		delay += f.random.Int64N(int64(link.jitter))
	}
	var p *Packet
	if last := len(f.spare) - 1; last >= 0 {
		p, f.spare = f.spare[last], f.spare[:last]
	} else {
		p = new(Packet)
	}
	*p = Packet{From: from, To: to, Payload: append(p.Payload[:0], msg...)}
	f.queue.push(event{at: f.now + delay, packet: p})
}

func (f *Fleet) deliver(p *Packet) {
	if to := p.To; to.Limiter != nil && f.link(p.From, to).cuts == 0 {
		f.fail(to, to.Limiter.Receive(to.Now(), p.Payload, to))
		if f.Delivered != nil {
			f.Delivered(p)
		}
	}
	f.spare = append(f.spare, p)
}
