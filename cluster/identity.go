package cluster

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"

	"github.com/tidegate/tidegate/cluster/internal/datadir"
	"github.com/tidegate/tidegate/cluster/internal/gossip"
	"github.com/tidegate/tidegate/cluster/internal/wire"
	"github.com/tidegate/tidegate/cluster/store"
)

const (
	identityFile    = "fleet.json"
	dataVersion     = 1 // of the data directory's layout, with Raft's files
	maxIdentitySize = 1 << 20
)

// identity is what a node remembers of its place in the world.
type identity struct {
	Version int `json:"version"`
	wire.Lineage
	Alone bool             `json:"alone,omitempty"`
	Peers []gossip.Contact `json:"peers,omitempty"` // where to look after a restart
}

func (id *identity) read(r io.Reader) error {
	err := json.NewDecoder(io.LimitReader(r, maxIdentitySize)).Decode(id)
	switch {
	case id.Version > dataVersion:
		return fmt.Errorf("data directory format %d: %w", id.Version, store.ErrNewer)
	case err == nil && id.Version != dataVersion:
		return errors.New("it has no version")
	}
	return err
}

func (id identity) write(w io.Writer) error {
	id.Version = dataVersion
	return json.NewEncoder(w).Encode(id)
}

func loadIdentity(dir *datadir.Dir, log *slog.Logger) (identity, error) {
	var id identity
	err := dir.Read(identityFile, id.read)
	if err != nil && !errors.Is(err, store.ErrNewer) {
		log.Error("a damaged file is set aside and will be rebuilt", "kept_as", dir.Path(identityFile+".old"),
			"error", errors.Join(err, dir.SetAside(identityFile)))
		return identity{}, nil
	}
	return id, err
}

// suits refuses the two changes of mode that would mix one store with another.
func (id identity) suits(c *Config) error {
	switch {
	case id.Fleet != 0 && !id.Alone && c.Listen == "":
		return fmt.Errorf("%s belongs to a member of a fleet: start it with --cluster, or use another data directory", c.DataDir)
	case id.Alone && c.Listen != "" && (c.Expect != 1 || len(c.Join) > 0):
		return fmt.Errorf("%s holds the store of a node that stood alone: to grow a fleet from it, start it with "+
			"--expect 1 and no --join; to join a fleet, use another data directory", c.DataDir)
	}
	return nil
}

// remember changes the identity and its file. Only the goroutine that tends the server calls it.
func (c *Cluster) remember(change func(*identity)) error {
	change(&c.identity)
	_, err := c.dir.Write(identityFile, c.identity.write)
	return c.health.Report("saving "+identityFile, err)
}

// self is the node as it presents itself.
func (c *Cluster) self() wire.Node { return *c.presented.Load() }

// learn takes on a peer's lineage if this node has no fleet yet, or the peer's has been recovered since.
func (c *Cluster) learn(theirs wire.Lineage) error {
	for {
		old := c.presented.Load()
		if old.Foreign(theirs) {
			return wire.ErrOtherFleet
		}
		if theirs.Fleet == 0 || old.Fleet != 0 && old.Generation >= theirs.Generation {
			return nil
		}
		next := *old
		if next.Lineage = theirs; c.presented.CompareAndSwap(old, &next) {
			return nil
		}
	}
}
