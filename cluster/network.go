package cluster

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync/atomic"

	"github.com/tidegate/tidegate/cluster/internal/calls"
	"github.com/tidegate/tidegate/cluster/internal/gossip"
	"github.com/tidegate/tidegate/cluster/internal/replica"
	"github.com/tidegate/tidegate/cluster/internal/wire"
)

// ErrNameTaken is wrapped by the error of a node whose name a live node holds.
var ErrNameTaken = gossip.ErrNameTaken

var errAlone = errors.New("this node stands alone")

// network is all that a node needs only in a fleet.
type network struct {
	port    *wire.Port
	members *gossip.List
	calls   *calls.Exchange

	told    atomic.Pointer[[]Peer] // what OnPeers was last given
	dropped atomic.Uint64
	couriers
}

func (c *Cluster) connect() error {
	secrets, err := wire.ParseSecrets(c.config.Secret)
	if err != nil {
		return err
	}
	c.firstKey = secrets[0].Hash
	n := new(network)
	n.told.Store(new([]Peer))
	port := wire.Config{
		Listen: c.config.Listen, Advertise: c.config.Advertise, Secrets: secrets,
		Self: c.self, Admit: func(peer wire.Node) error { return c.learn(peer.Lineage) },
	}
	if shaper := c.config.Shaper; shaper != nil {
		port.Link = func(to wire.Node) wire.Link {
			return shaper.link(Peer{c.config.Name, c.config.Region}, Peer{to.Name, to.Region})
		}
	}
	if n.port, err = wire.Listen(port); err != nil {
		return err
	}
	n.members, err = gossip.Start(gossip.Config{
		Port: n.port, Self: c.self, Card: c.card(), Secrets: secrets,
		Seeds: c.config.Join, Remembered: c.identity.Peers,
		OnPacket: c.config.OnMessage, Health: c.health, Logger: c.config.Logger,
	})
	if err != nil {
		return errors.Join(err, n.port.Close())
	}
	n.calls = calls.New(func(ctx context.Context, name string) (net.Conn, error) {
		return n.dial(ctx, wire.Request{Service: wire.Calls, Name: name})
	}, map[calls.Method]calls.Handler{
		askMethod:      calls.Bytes(MaxAskSize, c.config.OnAsk),
		messageMethod:  calls.Bytes(MaxMessageSize, c.takeMessage),
		proposeMethod:  calls.Bytes(maxProposalSize, c.takeProposal),
		pledgeMethod:   calls.Bytes(maxPledgeSize, c.takePledge),
		standingMethod: calls.Bytes(0, c.tellStanding),
		followMethod:   c.takeFollower,
	})
	c.network = n
	go n.port.ServeStreams(c.serve)
	return nil
}

func (c *Cluster) serve(stream *wire.Stream, wants wire.Request) {
	switch server := c.server.Load(); {
	case wants.Service == wire.Gossip:
		c.network.members.Serve(stream)
	case wants.Service == wire.Calls:
		c.network.calls.Serve(stream)
	case wants.Service == wire.Raft && server != nil && wants.Server == string(server.ID):
		server.Serve(stream)
	default:
		_ = stream.Close()
	}
}

func (n *network) dial(ctx context.Context, wants wire.Request) (net.Conn, error) {
	m, known := n.members.Find(wants.Name)
	if !known {
		return nil, fmt.Errorf("no node called %s is known", wants.Name)
	}
	stream, err := n.port.Dial(ctx, m.Addr, wants)
	if err != nil {
		return nil, err
	}
	return stream, nil
}

func (c *Cluster) dialServer(ctx context.Context, id replica.ID) (net.Conn, error) {
	if c.network == nil {
		return nil, errAlone
	}
	return c.network.dial(ctx, wire.Request{Service: wire.Raft, Name: id.Node(), Server: string(id)})
}

func (n *network) close() error {
	return errors.Join(n.calls.Close(), n.members.Close(), n.port.Close())
}

// live lists the live members by name, this node included.
func (c *Cluster) live() []gossip.Member {
	if c.network == nil {
		return []gossip.Member{{Contact: gossip.Contact{Name: c.config.Name}, Card: gossip.Card{Region: c.config.Region}, Alive: true}}
	}
	return c.network.members.Live()
}

// Peers lists the other live nodes, sorted by name.
func (c *Cluster) Peers() (peers []Peer) {
	for _, m := range c.live() {
		if m.Name != c.config.Name {
			peers = append(peers, Peer{m.Name, m.Region})
		}
	}
	return peers
}

func (c *Cluster) watchMembers() {
	for {
		select {
		case <-c.network.members.Changed():
		case <-c.life.Done():
			return
		}
		for _, m := range c.live() {
			_ = c.learn(m.Lineage) // one of another fleet is not heard, and will soon be dead
		}
		if peers, told := c.Peers(), *c.network.told.Load(); !slices.Equal(peers, told) {
			c.logChanges("a node has joined", peers, told)
			c.logChanges("a node is gone", told, peers)
			c.config.OnPeers(peers)
			c.network.told.Store(&peers)
		}
	}
}

func (c *Cluster) logChanges(event string, in, notIn []Peer) {
	for _, p := range in {
		if !slices.Contains(notIn, p) {
			c.config.Logger.Info(event, "peer", p.Name, "peer_region", p.Region)
		}
	}
}

// Addr is where peers reach this node, or "" if it stands alone.
func (c *Cluster) Addr() string {
	if c.network == nil {
		return ""
	}
	return c.network.port.Addr.String()
}

// ListenAddr is where the node listens for its peers, or "" if it stands alone.
func (c *Cluster) ListenAddr() string {
	if c.network == nil {
		return ""
	}
	return c.network.port.Bound().String()
}

// Refused yields an error that wraps [ErrNameTaken] if the fleet turns this node away after Start has
// returned. The node should then be closed.
func (c *Cluster) Refused() <-chan error {
	if c.network == nil {
		return nil
	}
	return c.network.members.Taken()
}

// SetSecret replaces the secrets, given as in Config. On error the old ones stay.
func (c *Cluster) SetSecret(secret string) error {
	if c.network == nil {
		return errAlone
	}
	secrets, err := wire.ParseSecrets(secret)
	if err != nil {
		return err
	}
	c.network.port.SetSecrets(secrets)
	return c.network.members.SetSecrets(secrets)
}
