package cluster

import (
	"errors"
	"fmt"
	"strings"

	"github.com/tidegate/tidegate/cluster/internal/replica"
	"github.com/tidegate/tidegate/cluster/internal/voters"
)

// ErrNoQuorum is wrapped by the error of a write that the fleet cannot take at present.
var ErrNoQuorum = errors.New("no quorum")

// A council is who votes and who leads.
type council struct {
	Leader replica.ID   `json:"leader"`
	Voters []replica.ID `json:"voters"`
	AsOf   uint64       `json:"as_of"` // a log index
}

// updated is the council with the voters of other, if those are the later.
func (c council) updated(other council) council {
	if other.AsOf > c.AsOf {
		c.Voters, c.AsOf = other.Voters, other.AsOf
	}
	return c
}

// ownCouncil is what this node's server knows at first hand. Only one in touch with a leader is
// sure to be up to date.
func (c *Cluster) ownCouncil() council {
	server := c.server.Load()
	if server == nil {
		return council{}
	}
	own := council{Voters: server.Voters(), AsOf: server.LastIndex()}
	// One that cannot write its log hears heartbeats and no changes, so it must follow as non-voters do.
	if c.health.Fault(replica.LogTopic) == "" {
		own.Leader = server.Leader()
	}
	return own
}

// council is the best that this node knows.
func (c *Cluster) council() council {
	own := c.ownCouncil()
	if own.Leader != "" {
		return own
	}
	return c.hearsay.Load().updated(own)
}

// candidates lists the live nodes whose server belongs to this node's log.
func (c *Cluster) candidates() (live []voters.Candidate) {
	lineage := c.self().Lineage
	if server := c.server.Load(); server != nil { // its card may not be out yet
		live = append(live, voters.Candidate{ID: server.ID, Region: c.config.Region})
	}
	for _, m := range c.live() {
		if c.isStayingPeer(m) && m.Lineage == lineage && m.Disk != "" {
			live = append(live, voters.Candidate{ID: replica.NewID(m.Name, m.Disk), Region: m.Region})
		}
	}
	return live
}

// quorumLoss says why there can be no leader, if that is plain to see.
func (c *Cluster) quorumLoss(council council) error {
	if c.network == nil {
		return nil
	}
	if c.self().Fleet == 0 {
		return fmt.Errorf("%w: this node has no fleet yet: %s", ErrNoQuorum, *c.waiting.Load())
	}
	absent := voters.Absent(c.candidates(), council.Voters)
	if council.Leader != "" || len(absent) == 0 || 2*len(absent) < len(council.Voters) {
		return nil
	}
	names := make([]string, len(absent))
	for i, id := range absent {
		names[i] = id.Node()
	}
	return fmt.Errorf("%w: %d of %d voters are out of reach or have lost their disks (%s); limits hold, but rules and consumers cannot change",
		ErrNoQuorum, len(absent), len(council.Voters), strings.Join(names, ", "))
}
