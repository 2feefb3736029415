package replica

import (
	"context"
	"errors"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/raft"

	"github.com/tidegate/tidegate/cluster/store"
)

// An ID names a Raft server: a node and its disk. A node that comes back with an empty disk has
// forgotten its votes, so to Raft it must be a stranger. The ID is also the server's address, which
// lets a node move without a change of configuration.
type ID string

// Node is the name of the node.
func (id ID) Node() string { return string(id[:max(0, strings.LastIndexByte(string(id), '/'))]) }

// Disk is what tells the node's servers apart.
func (id ID) Disk() string { return string(id[strings.LastIndexByte(string(id), '/')+1:]) }

// NewID names the server of a node on a disk.
func NewID(node, disk string) ID { return ID(node + "/" + disk) }

func (id ID) server() raft.Server {
	return raft.Server{ID: raft.ServerID(id), Address: raft.ServerAddress(id)}
}

// A Dialer connects to another server, which takes the connection by [Server.Serve].
type Dialer func(ctx context.Context, to ID) (net.Conn, error)

// A Seed begins a log: the replica's present state, as of Index, kept by this node and Others.
type Seed struct {
	Index  uint64
	Others []ID
	Sown   func() error // called once the seed is on disk, before anything can grow from it
}

// A Server is a running Raft server. One that is in no configuration idles until a leader adds it.
type Server struct {
	ID ID

	replica   *Replica
	raft      *raft.Raft
	storage   *storage
	transport *transport
	stop      context.CancelFunc
}

// Discard sets Raft's files aside, or removes them if nothing came of them. The next server has a new ID.
func (r *Replica) Discard() error {
	if r.dir != nil && r.Index() == 0 {
		return os.RemoveAll(r.dir.Path(raftDir))
	}
	return r.dir.SetAside(raftDir)
}

// Start runs a server over the files that are there, or over a new log if seed is not nil.
func (r *Replica) Start(node string, dial Dialer, seed *Seed) (*Server, error) {
	if seed != nil {
		if err := r.Discard(); err != nil {
			return nil, err
		}
	}
	s, err := r.start(node, dial, seed)
	if seed == nil && damaged(err) && r.halt() == nil {
		r.setAside(raftDir, err)
		return r.start(node, dial, nil)
	}
	return s, err
}

func (r *Replica) halt() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.halted
}

func (r *Replica) start(node string, dial Dialer, seed *Seed) (*Server, error) {
	ctx, stop := context.WithCancel(context.Background())
	storage, err := r.openStorage(ctx)
	if err != nil {
		stop()
		return nil, err
	}
	s := &Server{ID: NewID(node, storage.disk), replica: r, storage: storage, stop: stop}
	s.transport = newTransport(ctx, s.ID, dial, raftLogger(r.log))
	if seed != nil {
		err = s.sow(seed)
	}
	if err == nil {
		err = survive(s.run)
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Server) sow(seed *Seed) error {
	config := raft.Configuration{Servers: []raft.Server{s.ID.server()}}
	for _, id := range seed.Others {
		config.Servers = append(config.Servers, id.server())
	}
	sink, err := s.storage.snapshots.Create(raft.SnapshotVersionMax, seed.Index, 1, config, seed.Index, s.transport)
	if err != nil {
		return err
	}
	state := *s.replica.Machine.State()
	state.Index = seed.Index
	if err := (snapshot{&state}).Persist(sink); err != nil {
		return err
	}
	if err := s.storage.database.SetUint64([]byte("CurrentTerm"), 1); err != nil {
		return err
	}
	return seed.Sown()
}

func (s *Server) run() (err error) {
	c := raft.DefaultConfig()
	c.LocalID = raft.ServerID(s.ID)
	c.Logger = raftLogger(s.replica.log)
	c.HeartbeatTimeout = heartbeatTimeout + time.Millisecond // see Campaign
	c.LeaderLeaseTimeout = heartbeatTimeout
	c.ElectionTimeout = electionTimeout
	c.MaxAppendEntries = 8 // commands are few, and can be large
	c.SnapshotInterval, c.SnapshotThreshold, c.TrailingLogs = 20*time.Second, 128, 128
	c.ShutdownOnRemove = false
	if s.raft, err = raft.NewRaft(c, fsm{s.replica}, s.storage, s.storage, s.storage.snapshots, s.transport); err == nil {
		s.transport.raft.Store(s.raft)
	}
	return err
}

// These allow for a round trip of 300 ms, and replace a dead leader in about three seconds.
const (
	heartbeatTimeout = time.Second
	electionTimeout  = 1500 * time.Millisecond
)

// Campaign starts a new server's first election without the usual wait. Raft looks at once for its
// leader when the heartbeat timeout is lowered.
func (s *Server) Campaign() {
	c := s.raft.ReloadableConfig()
	c.HeartbeatTimeout = heartbeatTimeout
	_ = s.raft.ReloadConfig(c) // valid by construction
}

// Serve takes a connection from another server.
func (s *Server) Serve(conn net.Conn) { s.transport.streams.Offer(conn) }

// Close stops the server.
func (s *Server) Close() error {
	s.stop()
	err := s.transport.Close()
	if s.raft != nil {
		err = errors.Join(err, s.raft.Shutdown().Error())
	}
	return errors.Join(err, s.storage.close())
}

// Leader is the leader that this server is in touch with, or "".
func (s *Server) Leader() ID {
	_, id := s.raft.LeaderWithID()
	return ID(id)
}

// Leading reports whether this server is the leader.
func (s *Server) Leading() bool { return s.raft.State() == raft.Leader }

// Voters lists the latest configuration that this server knows of.
func (s *Server) Voters() (voters []ID) {
	for _, server := range s.raft.GetConfiguration().Configuration().Servers {
		voters = append(voters, ID(server.ID))
	}
	return voters
}

// CaughtUp reports whether this server votes, has a leader, and has applied all of its log.
func (s *Server) CaughtUp() bool {
	return s.Leader() != "" && slices.Contains(s.Voters(), s.ID) && s.raft.AppliedIndex() == s.raft.LastIndex()
}

// LastIndex is that of the last entry in the log, committed or not.
func (s *Server) LastIndex() uint64 { return s.raft.LastIndex() }

// Progress is the server's term, and the last index that it knows to be committed.
func (s *Server) Progress() (term, committed uint64) {
	return s.raft.CurrentTerm(), s.raft.CommitIndex()
}

// Commit appends a command to the log and applies it. Only the leader can.
func (s *Server) Commit(ctx context.Context, command []byte) (store.Result, error) {
	f := s.raft.Apply(command, enqueueTimeout)
	if err := wait(ctx, f); err != nil {
		return store.Result{}, err
	}
	if result, ok := f.Response().(store.Result); ok {
		return result, nil
	}
	return store.Result{}, s.replica.halt()
}

const enqueueTimeout = time.Second

// Add gives a server the log and a vote.
func (s *Server) Add(ctx context.Context, id ID) error {
	return wait(ctx, s.raft.AddVoter(raft.ServerID(id), raft.ServerAddress(id), 0, enqueueTimeout))
}

// Remove takes a server out of the configuration.
func (s *Server) Remove(ctx context.Context, id ID) error {
	return wait(ctx, s.raft.RemoveServer(raft.ServerID(id), 0, enqueueTimeout))
}

// HandOver passes the lead to another voter.
func (s *Server) HandOver(ctx context.Context, to ID) error {
	return wait(ctx, s.raft.LeadershipTransferToServer(raft.ServerID(to), raft.ServerAddress(to)))
}

// ApplyTail applies the entries that are in the log but not known to be committed. A lost quorum may
// have acknowledged them. Only a server that is about to be discarded may do this.
func (s *Server) ApplyTail() error {
	first, err := s.storage.FirstIndex()
	if err != nil || first == 0 {
		return err
	}
	last, err := s.storage.LastIndex()
	for i := max(first, s.replica.Index()+1); i <= last && err == nil; i++ {
		var l raft.Log
		if err = s.storage.GetLog(i, &l); err == nil && l.Type == raft.LogCommand {
			_, err = s.replica.Apply(i, l.Data)
		}
	}
	return err
}

func wait(ctx context.Context, f raft.Future) error {
	done := make(chan error, 1)
	go func() { done <- f.Error() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}
