package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/tidegate/tidegate/cluster/internal/calls"
	"github.com/tidegate/tidegate/cluster/internal/wire"
	"github.com/tidegate/tidegate/cluster/store"
)

const (
	standingMethod  calls.Method = "standing"
	standingTimeout              = 5 * time.Second
)

// A standing is what a node knows of the voters, and how much of the log it has.
type standing struct {
	council
	Reach uint64 `json:"reach"` // the last index in its store or its log
}

func (c *Cluster) standing() standing {
	return standing{c.council(), max(c.replica.Index(), c.ownCouncil().AsOf)}
}

func (c *Cluster) tellStanding(context.Context, []byte) ([]byte, error) {
	return json.Marshal(c.standing())
}

// Recover makes this node the only voter of a fleet that has lost its quorum for good. Every other
// node gives up its store for this one's, so it is refused unless none in reach has more.
func (c *Cluster) Recover(ctx context.Context) error {
	if c.network == nil {
		return errAlone
	}
	lineage := c.self().Lineage
	if lineage.Fleet == 0 {
		return errors.New("this node has no fleet to recover")
	}
	if err := c.mayRecover(ctx); err != nil {
		return err
	}
	if err := c.beginGeneration(lineage); err != nil {
		return err
	}
	c.config.Logger.Warn("recovered from a lost quorum")
	_, err := c.Propose(ctx, store.NewCommand(c.config.Name, time.Now(), store.SetRoster{Members: c.liveRoster()}))
	return err
}

func (c *Cluster) mayRecover(ctx context.Context) error {
	peers := c.Peers()
	theirs, silence := c.askStandings(ctx, peers)
	own := c.standing()
	known, furthest, reach := own.council, "", own.Reach
	for i, s := range theirs {
		known = known.updated(s.council)
		known.Leader = cmp.Or(known.Leader, s.Leader)
		if s.Reach > reach {
			furthest, reach = peers[i].Name, s.Reach
		}
	}
	switch {
	case known.Leader != "":
		return fmt.Errorf("the fleet needs no recovery: %s leads it", known.Leader.Node())
	case len(known.Voters) > 0 && c.quorumLoss(known) == nil:
		return errors.New("most voters are alive, or have only just died; try again in ten seconds if there is still no leader")
	case silence != nil:
		return fmt.Errorf("%w; try again once it answers or is dead", silence)
	case furthest != "":
		return fmt.Errorf("%s has more of the log than this node; recover there", furthest)
	case own.Reach == 0:
		return errors.New("this node has no copy of the store, so the fleet would lose its rules; recover on a node that has")
	}
	return nil
}

func (c *Cluster) askStandings(ctx context.Context, peers []Peer) ([]standing, error) {
	ctx, cancel := context.WithTimeout(ctx, standingTimeout)
	defer cancel()
	standings, errs := make([]standing, len(peers)), make([]error, len(peers))
	var asking sync.WaitGroup
	for i, p := range peers {
		asking.Go(func() {
			answer, err := c.network.calls.Call(ctx, p.Name, standingMethod, nil, MaxMessageSize)
			if err == nil {
				err = json.Unmarshal(answer, &standings[i])
			}
			if err != nil {
				errs[i] = fmt.Errorf("%s may have later changes: %w", p.Name, err)
			}
		})
	}
	asking.Wait()
	return standings, cmp.Or(errs...)
}

// beginGeneration starts the log that follows lineage, if that is still this node's.
func (c *Cluster) beginGeneration(lineage wire.Lineage) error {
	c.tending.Lock()
	defer c.tending.Unlock()
	if c.self().Lineage != lineage {
		return errors.New("the fleet has just been recovered by another call")
	}
	if err := c.life.Err(); err != nil {
		return err
	}
	// The low bits settle which of two recoveries at once the fleet goes with.
	lineage.Generation = (lineage.Generation>>16+1)<<16 | rand.Uint64N(1<<16)
	return c.beginLog(lineage, nil)
}
