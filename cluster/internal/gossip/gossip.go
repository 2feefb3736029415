// Package gossip runs memberlist over a node's port: who is in the fleet, and encrypted packets
// between them. It adds what memberlist leaves out, which is to keep looking for the others.
package gossip

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/tidegate/tidegate/cluster/internal/health"
	"github.com/tidegate/tidegate/cluster/internal/wire"
)

const leaveTimeout = time.Second

// A Card is what a node tells the whole fleet about itself.
type Card struct {
	Region string `json:"region"`
	wire.Lineage
	Disk    string `json:"disk,omitempty"` // of its Raft server, if it has one
	Expect  int    `json:"expect,omitempty"`
	Leaving bool   `json:"leaving,omitempty"` // memberlist does not tell a goodbye from a death
}

// Config describes a List.
type Config struct {
	Port    *wire.Port
	Self    func() wire.Node
	Card    Card
	Secrets []*wire.Secret

	Seeds      []string  // addresses or DNS names
	Remembered []Contact // from before a restart

	OnPacket func(payload []byte)
	Health   *health.Board
	Logger   *slog.Logger
}

// A List is one node's view of the members.
type List struct {
	*Table
	config     Config
	name       string
	memberlist *memberlist.Memberlist
	keyring    *memberlist.Keyring
	transport  *transport
	card       atomic.Pointer[Card]
	search     search
	started    time.Time

	life context.Context
	stop context.CancelFunc
	work sync.WaitGroup
}

// Start begins to gossip, and to look for the other nodes.
func Start(config Config) (*List, error) {
	l := &List{config: config, name: config.Self().Name, Table: newTable(), keyring: new(memberlist.Keyring)}
	l.life, l.stop = context.WithCancel(context.Background())
	l.card.Store(&config.Card)
	l.search.taken, l.started = make(chan error, 1), time.Now()
	l.transport = newTransport(l)
	err := l.SetSecrets(config.Secrets)
	if err == nil {
		l.memberlist, err = memberlist.Create(l.settings())
	}
	if err != nil {
		l.stop()
		return nil, err
	}
	go config.Port.ServePackets(l.transport.deliver)
	l.work.Go(l.keepSearching)
	return l, nil
}

// settings find a dead node in about five seconds, with round trips of up to half a second.
func (l *List) settings() *memberlist.Config {
	c := memberlist.DefaultLANConfig()
	c.Name, c.Transport, c.Keyring = l.name, l.transport, l.keyring
	d := delegate{l}
	c.Delegate, c.Events, c.Alive, c.Merge = d, d, d, d
	c.Logger = slog.NewLogLogger(l.config.Logger.Handler(), slog.LevelDebug)
	c.EnableCompression = false // it builds a compressor for each packet
	c.UDPBufferSize = 1250      // within the least MTU of IPv6
	c.HandoffQueueDepth = 8192  // counters share the queue
	c.TCPTimeout = 4 * time.Second
	c.ProbeTimeout = 600 * time.Millisecond
	c.GossipInterval = 100 * time.Millisecond
	c.SuspicionMult, c.SuspicionMaxTimeoutMult, c.AwarenessMaxMultiplier = 3, 2, 2
	c.DeadNodeReclaimTime = time.Nanosecond // a node may come back at another address
	return c
}

// SetSecrets replaces the keys of packets. The first encrypts.
func (l *List) SetSecrets(secrets []*wire.Secret) (err error) {
	for _, s := range secrets {
		err = errors.Join(err, l.keyring.AddKey(s.Gossip))
	}
	err = errors.Join(err, l.keyring.UseKey(secrets[0].Gossip))
	for _, key := range slices.Backward(slices.Clone(l.keyring.GetKeys())) {
		if !slices.ContainsFunc(secrets, func(s *wire.Secret) bool { return bytes.Equal(s.Gossip, key) }) {
			err = errors.Join(err, l.keyring.RemoveKey(key))
		}
	}
	return err
}

// Publish tells the fleet of this node's card, if it has changed.
func (l *List) Publish(card Card) {
	if old := l.card.Swap(&card); *old != card {
		_ = l.memberlist.UpdateNode(time.Nanosecond) // the news goes out whether or not we wait
	}
}

// Send encrypts and sends a packet.
func (l *List) Send(to Member, payload []byte) error {
	return l.memberlist.SendBestEffort(&memberlist.Node{Name: to.Name, Addr: to.Addr.Addr().AsSlice(), Port: to.Addr.Port()}, payload)
}

// Serve takes a stream of the service [wire.Gossip].
func (l *List) Serve(stream *wire.Stream) { l.transport.streams.Offer(stream) }

// Leave says goodbye, so that peers need not find out for themselves.
func (l *List) Leave() {
	card := *l.card.Load()
	card.Leaving = true
	l.card.Store(&card)
	_ = l.memberlist.UpdateNode(leaveTimeout)
	_ = l.memberlist.Leave(leaveTimeout) // if nobody hears, they will think it dead
}

// Close stops gossiping.
func (l *List) Close() error {
	l.stop()
	l.work.Wait()
	return l.memberlist.Shutdown()
}

// delegate is the List as memberlist sees it. Most of its methods run under memberlist's lock.
type delegate struct{ list *List }

func (d delegate) NodeMeta(int) []byte {
	meta, _ := json.Marshal(d.list.card.Load()) // it has only numbers and text
	return meta
}

func (d delegate) NotifyMsg(payload []byte)        { d.list.config.OnPacket(payload) }
func (d delegate) NotifyJoin(n *memberlist.Node)   { d.list.noteAlive(memberOf(n)) }
func (d delegate) NotifyUpdate(n *memberlist.Node) { d.list.noteAlive(memberOf(n)) }
func (d delegate) NotifyLeave(n *memberlist.Node)  { d.list.noteGone(memberOf(n)) }

func (d delegate) NotifyAlive(n *memberlist.Node) error {
	if d.list.config.Self().Foreign(memberOf(n).Lineage) {
		return wire.ErrOtherFleet
	}
	return nil
}

func (d delegate) NotifyMerge(theirs []*memberlist.Node) error { return d.list.checkName(theirs) }

func (delegate) GetBroadcasts(int, int) [][]byte { return nil }
func (delegate) LocalState(bool) []byte          { return nil }
func (delegate) MergeRemoteState([]byte, bool)   {}
