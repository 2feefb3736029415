package cluster

import (
	"bytes"
	"context"
	"sync"
	"time"

	"github.com/tidegate/tidegate/cluster/internal/calls"
)

// Bounds on what nodes send each other.
const (
	MaxPacketSize  = 1200      // a larger Send goes as SendReliable does
	MaxMessageSize = 256 << 10 // for SendReliable
	MaxAskSize     = 4 << 20   // for a request, and for its answer

	maxCouriers    = 16 // messages on their way to one peer
	messageTimeout = 10 * time.Second
)

const (
	askMethod     calls.Method = "ask"
	messageMethod calls.Method = "message"
)

// Send sends a packet that may be lost. It does not block or keep msg.
func (c *Cluster) Send(to string, msg []byte) {
	switch n := c.network; {
	case n == nil:
	case len(msg) > MaxPacketSize:
		c.SendReliable(to, msg)
	default:
		if m, known := n.members.Find(to); !known || n.members.Send(m, msg) != nil {
			n.dropped.Add(1)
		}
	}
}

// SendReliable sends a message over a kept connection. It does not block or keep msg. The message is
// lost only if the connection breaks or too much is waiting for that peer.
func (c *Cluster) SendReliable(to string, msg []byte) {
	n := c.network
	if n == nil {
		return
	}
	if len(msg) > MaxMessageSize || !n.hire(to) {
		n.dropped.Add(1)
		return
	}
	msg = bytes.Clone(msg)
	go func() {
		defer n.dismiss(to)
		ctx, cancel := context.WithTimeout(c.life, messageTimeout)
		defer cancel()
		if _, err := n.calls.Call(ctx, to, messageMethod, msg, 0); err != nil {
			n.dropped.Add(1)
		}
	}()
}

func (c *Cluster) takeMessage(_ context.Context, msg []byte) ([]byte, error) {
	c.config.OnMessage(msg)
	return nil, nil
}

// Ask puts a request to the OnAsk of the named node, which may be this one.
func (c *Cluster) Ask(ctx context.Context, name string, request []byte) ([]byte, error) {
	switch {
	case name == c.config.Name:
		return c.config.OnAsk(ctx, request)
	case c.network == nil:
		return nil, errAlone
	}
	return c.network.calls.Call(ctx, name, askMethod, request, MaxAskSize)
}

// couriers bounds what waits for a peer that does not answer.
type couriers struct {
	mu   sync.Mutex
	busy map[string]int
}

func (c *couriers) hire(peer string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.busy[peer] == maxCouriers {
		return false
	}
	if c.busy == nil {
		c.busy = map[string]int{}
	}
	c.busy[peer]++
	return true
}

func (c *couriers) dismiss(peer string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.busy[peer]--; c.busy[peer] == 0 {
		delete(c.busy, peer)
	}
}
