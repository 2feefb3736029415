package replica

import (
	"context"
	"net"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/tidegate/tidegate/cluster/internal/pause"
	"github.com/tidegate/tidegate/cluster/internal/wire"
)

const (
	rpcTimeout     = 4 * time.Second
	resendInterval = 250 * time.Millisecond
)

// transport carries Raft's calls over the node's one port.
type transport struct {
	*raft.NetworkTransport
	streams *streams
	raft    atomic.Pointer[raft.Raft]
}

func newTransport(ctx context.Context, id ID, dial Dialer, logger hclog.Logger) *transport {
	s := &streams{Queue: wire.NewQueue(ctx), ctx: ctx, id: id, dial: dial}
	return &transport{streams: s, NetworkTransport: raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream: s, Logger: logger, MaxPool: 3, Timeout: rpcTimeout,
		MaxRPCsInFlight: 1, // no pipeline, so that every entry goes through AppendEntries below
	})}
}

// AppendEntries repeats a failed call for as long as it is wanted. Left to itself, Raft backs off for
// up to ten seconds, and a voter that is back from a partition would lag for that long.
func (t *transport) AppendEntries(id raft.ServerID, to raft.ServerAddress, req *raft.AppendEntriesRequest, resp *raft.AppendEntriesResponse) error {
	for {
		err := t.NetworkTransport.AppendEntries(id, to, req, resp)
		if err == nil || !t.wanted(id, req.Term) {
			return err
		}
		pause.For(t.streams.ctx, resendInterval)
	}
}

func (t *transport) wanted(id raft.ServerID, term uint64) bool {
	r := t.raft.Load()
	return r != nil && t.streams.ctx.Err() == nil && r.State() == raft.Leader && r.CurrentTerm() == term &&
		slices.ContainsFunc(r.GetConfiguration().Configuration().Servers, func(s raft.Server) bool { return s.ID == id })
}

// streams is a raft.StreamLayer whose connections all end with ctx.
type streams struct {
	*wire.Queue
	ctx  context.Context
	id   ID
	dial Dialer
}

func (s *streams) Dial(to raft.ServerAddress, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(s.ctx, timeout)
	defer cancel()
	return s.own(s.dial(ctx, ID(to)))
}

func (s *streams) Accept() (net.Conn, error) { return s.own(s.Queue.Accept()) }

func (s *streams) own(conn net.Conn, err error) (net.Conn, error) {
	if err != nil {
		return nil, err
	}
	return wire.CloseWith(s.ctx, conn), nil
}

func (s *streams) Addr() net.Addr { return address(s.id) }

type address string

func (address) Network() string  { return "tidegate" }
func (a address) String() string { return string(a) }
