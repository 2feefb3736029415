// Package cluster joins nodes into a fleet. It tracks who is there, carries their messages, and keeps
// the store the same on all of them. A node that stands alone is a fleet of one with no port.
package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/tidegate/tidegate/cluster/internal/datadir"
	"github.com/tidegate/tidegate/cluster/internal/health"
	"github.com/tidegate/tidegate/cluster/internal/replica"
	"github.com/tidegate/tidegate/cluster/store"
)

// Bounds on what nodes send each other.
const (
	MaxPacketSize  = 1200      // a larger Send goes as SendReliable does
	MaxMessageSize = 256 << 10 // for SendReliable
	MaxAskSize     = 4 << 20   // for a request, and for its answer
)

// ErrNoQuorum is wrapped by the error of a write that the fleet cannot take at present.
var ErrNoQuorum = errors.New("no quorum")

// ErrNameTaken is wrapped by the error of a node whose name a live node holds.
var ErrNameTaken = errors.New("the name is taken")

var errAlone = errors.New("this node stands alone")

// A Cluster is one node's part in a fleet. It is safe for concurrent use.
type Cluster struct {
	config  Config
	dir     *datadir.Dir
	health  *health.Board
	replica *replica.Replica
	server  *replica.Server
}

// Start opens the data directory and, in a fleet, the port. It does not wait for a leader: the store
// holds what the node last knew.
func Start(config Config) (*Cluster, error) {
	config.fillDefaults()
	if err := config.check(); err != nil {
		return nil, err
	}
	if config.Listen != "" {
		return nil, errors.New("fleets are not supported yet")
	}
	c := &Cluster{config: config, health: health.NewBoard(config.Logger)}
	var err error
	if c.dir, err = datadir.Open(config.DataDir); err != nil {
		return nil, err
	}
	id, err := loadIdentity(c.dir, config.Logger)
	if err = errors.Join(err, id.suits(&config)); err != nil {
		return nil, err
	}
	if c.replica, err = replica.Open(c.dir, config.Logger, c.health); err != nil {
		return nil, err
	}
	var seed *replica.Seed
	if id.Fleet == 0 {
		seed = &replica.Seed{Index: c.replica.Index() + 1, Sown: func() error {
			_, err := c.dir.Write(identityFile, identity{lineage: newLineage(), Alone: true}.write)
			return err
		}}
	}
	if c.server, err = c.replica.Start(config.Name, nil, seed); err != nil {
		return nil, err
	}
	c.server.Campaign()
	<-c.server.Elected()
	var key store.HashKey
	rand.Read(key[:])
	for _, op := range []store.Op{store.SetHashKey{Key: key}, store.SetRoster{Members: []store.Member{{Name: config.Name, Region: config.Region}}}} {
		if _, err := c.Propose(context.Background(), store.NewCommand(config.Name, time.Now(), op)); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// Store is the replicated state. Change it only by Propose.
func (c *Cluster) Store() *store.Machine { return c.replica.Machine }

// HashKey is the store's hash key or, until it has one, the key that this node would found it with.
// It changes at most once, with the store's state: when a new node joins after the secret was rotated.
func (c *Cluster) HashKey() store.HashKey { return c.Store().State().HashKey }

// Propose commits a command through the leader, and returns once this node's store shows it. The error
// is the command's refusal, a *store.Error, or wraps [ErrNoQuorum]. After the latter the command may
// yet take effect, and proposing the same one again is safe.
func (c *Cluster) Propose(ctx context.Context, command store.Command) (store.Result, error) {
	data, err := command.Encode()
	if err != nil {
		return store.Result{}, err
	}
	result, err := c.server.Commit(ctx, data)
	if err != nil {
		return result, err
	}
	c.replica.Await(ctx, result.Index)
	return result, result.Err()
}

// Send sends a packet that may be lost. It does not block or keep msg.
func (c *Cluster) Send(to string, msg []byte) {}

// SendReliable queues a message for a kept connection. It does not block or keep msg. The message is
// lost only if the connection breaks or too much is waiting for that peer.
func (c *Cluster) SendReliable(to string, msg []byte) {}

// Ask puts a request to the OnAsk of the named node, which may be this one.
func (c *Cluster) Ask(ctx context.Context, name string, request []byte) ([]byte, error) {
	if name == c.config.Name {
		return c.config.OnAsk(ctx, request)
	}
	return nil, errAlone
}

// Peers lists the other live nodes, sorted by name.
func (c *Cluster) Peers() []Peer { return nil }

// Addr is where peers reach this node, or "" if it stands alone.
func (c *Cluster) Addr() string { return "" }

// Synced reports whether the node has finished arriving: it has looked for its peers and told OnPeers,
// and it has the store of any fleet that it found. Once true it stays so.
func (c *Cluster) Synced() bool { return true }

// Refused yields an error that wraps [ErrNameTaken] if the fleet turns this node away after Start has
// returned. The node should then be closed.
func (c *Cluster) Refused() <-chan error { return nil }

// SetSecret replaces the secrets, given as in Config. On error the old ones stay.
func (c *Cluster) SetSecret(secret string) error { return errAlone }

// Recover makes this node the only voter of a fleet that has lost its quorum for good.
func (c *Cluster) Recover(ctx context.Context) error { return errAlone }

// Status describes the fleet as this node sees it.
func (c *Cluster) Status() Status {
	self := Member{Name: c.config.Name, Region: c.config.Region, State: Alive, Voter: true}
	return Status{Leader: c.server.Leader().Node(), Members: []Member{self}, Problems: c.health.Faults()}
}

// Close leaves the fleet, saves the store and unlocks the data directory.
func (c *Cluster) Close() error { return errors.Join(c.server.Close(), c.replica.Save(), c.dir.Close()) }
