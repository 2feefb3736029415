package e2e

import (
	"context"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	distance "github.com/tidegate/tidegate/simulations/relay"
)

// network is the space between a fleet's nodes. Each node advertises its relay, so all that the
// nodes say to each other passes through here, and they run no code that knows of the test.
type network struct {
	delay time.Duration // one way

	mu     sync.Mutex
	relays []*relay
}

// relay stands in for one node's cluster port. Its address outlives the node's processes.
type relay struct {
	network *network
	tcp     net.Listener
	udp     *net.UDPConn
	cut     atomic.Bool
	backend atomic.Pointer[backend]
}

// backend is the process behind a relay.
type backend struct {
	pid  int
	addr netip.AddrPort
}

func (n *network) addRelay(t testing.TB) *relay {
	t.Helper()
	r := &relay{network: n}
	r.backend.Store(&backend{})
	Eventually(t, r.listen) // the port that TCP was given may be taken for UDP

	// The relay stays until the nodes have stopped, which is after t.Context ends.
	ctx, cancel := context.WithCancel(context.Background())
	t.Cleanup(func() {
		cancel()
		r.tcp.Close()
		r.udp.Close()
	})
	n.mu.Lock()
	defer n.mu.Unlock()
	n.relays = append(n.relays, r)
	go r.relayPackets()
	go r.relayStreams(ctx)
	return r
}

// find returns the first relay that fits, or nil.
func (n *network) find(fits func(*relay) bool) *relay {
	n.mu.Lock()
	relays := n.relays
	n.mu.Unlock()
	for _, r := range relays {
		if fits(r) {
			return r
		}
	}
	return nil
}

func (r *relay) listen() (err error) {
	if r.tcp, err = net.Listen("tcp4", "127.0.0.1:0"); err != nil {
		return err
	}
	addr := r.tcp.Addr().(*net.TCPAddr).AddrPort()
	if r.udp, err = net.ListenUDP("udp4", net.UDPAddrFromAddrPort(addr)); err != nil {
		r.tcp.Close()
	}
	return err
}

func (r *relay) addr() string { return r.tcp.Addr().String() }

// cutFrom reports whether a partition lies between r and the relay that sender finds. The sender
// is costly to find, so it is only asked for while there is a partition.
func (r *relay) cutFrom(sender func() *relay) bool {
	if r.network.find(func(other *relay) bool { return other.cut.Load() }) == nil {
		return false
	}
	from := sender()
	return from == nil || from.cut.Load() != r.cut.Load()
}

func (r *relay) relayPackets() {
	distance.Packets(r.udp, r.network.delay, func(source *net.UDPAddr, data []byte) {
		from := r.network.find(func(other *relay) bool { return other.backend.Load().addr == source.AddrPort() })
		if from != nil && !r.cutFrom(func() *relay { return from }) {
			// Sent from the sender's relay, so that an answer to its source is relayed too.
			_, _ = from.udp.WriteToUDPAddrPort(data, r.backend.Load().addr)
		}
	})
}

func (r *relay) relayStreams(ctx context.Context) {
	for {
		conn, err := r.tcp.Accept()
		if err != nil {
			return
		}
		go r.relayStream(ctx, conn)
	}
}

func (r *relay) relayStream(ctx context.Context, client net.Conn) {
	defer client.Close()
	sender := sync.OnceValue(func() *relay {
		return r.network.find(func(other *relay) bool { return dialedBy(client, other.backend.Load().pid) })
	})
	// A partition is silence, not a reset: bytes wait for its end, as TCP's retransmissions would.
	awaitLink := func() {
		for r.cutFrom(sender) && ctx.Err() == nil {
			time.Sleep(20 * time.Millisecond)
		}
	}
	if r.cutFrom(sender) {
		awaitLink()
		return // this connection would never have been made
	}

	server, err := net.Dial("tcp4", r.backend.Load().addr.String())
	if err != nil {
		return
	}
	defer server.Close()
	distance.Join(client, server, r.network.delay, awaitLink)
}
