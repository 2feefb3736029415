package cluster

import (
	"fmt"
	"slices"
	"time"

	"github.com/tidegate/tidegate/cluster/internal/gossip"
	"github.com/tidegate/tidegate/cluster/internal/replica"
)

// A Peer is another node of the fleet.
type Peer struct{ Name, Region string }

// State is what gossip says of a member.
type State string

// The states.
const (
	Alive State = "alive"
	Dead  State = "dead" // it stopped answering
	Left  State = "left" // it said goodbye
)

// A Member is a node as this one sees it.
type Member struct {
	Name    string    `json:"name"`
	Region  string    `json:"region"`
	Address string    `json:"address,omitempty"`
	State   State     `json:"state"`
	Since   time.Time `json:"since"` // when it entered that state
	Voter   bool      `json:"voter"`
}

// Status is a node's view of its fleet.
type Status struct {
	Fleet    string   `json:"fleet"`    // the fleet's ID; "" until it is founded
	Leader   string   `json:"leader"`   // a name; "" if none is known
	Members  []Member `json:"members"`  // sorted by name, this node included
	Problems []string `json:"problems"` // what an operator should look at, a sentence each
	Traffic  Traffic  `json:"traffic"`
	Raft     Raft     `json:"raft"`
}

// Raft is how far this node has come. One that does not vote has only an applied index.
type Raft struct {
	Term         uint64 `json:"term"`
	CommitIndex  uint64 `json:"commit_index"`
	AppliedIndex uint64 `json:"applied_index"`
}

// Traffic counts since the node started.
type Traffic struct {
	BytesSent     uint64 `json:"bytes_sent"`
	BytesReceived uint64 `json:"bytes_received"`
	Dropped       uint64 `json:"dropped"`  // messages not sent: no such peer, too large, or its queue was full
	Rejected      uint64 `json:"rejected"` // connections without the secret, and whatever came from another fleet
}

// Status describes the fleet as this node sees it.
func (c *Cluster) Status() Status {
	council := c.council()
	s := Status{Leader: council.Leader.Node(), Problems: c.health.Faults()}
	if fleet := c.self().Fleet; fleet != 0 {
		s.Fleet = fmt.Sprintf("%016x", fleet)
	}
	s.Raft.AppliedIndex = c.replica.Index()
	if server := c.server.Load(); server != nil && server.Leader() != "" {
		s.Raft.Term, s.Raft.CommitIndex = server.Progress()
	}
	n := c.network
	if n == nil {
		s.Members = []Member{{Name: c.config.Name, Region: c.config.Region, State: Alive, Since: c.started, Voter: true}}
		return s
	}
	for _, m := range n.members.Members() {
		s.Members = append(s.Members, Member{
			Name: m.Name, Region: m.Region, Address: m.Addr.String(), State: stateOf(m), Since: m.Since,
			Voter: slices.Contains(council.Voters, replica.NewID(m.Name, m.Disk)),
		})
	}
	if err := c.quorumLoss(council); err != nil {
		s.Problems = append(s.Problems, err.Error())
	} else if council.Leader == "" {
		s.Problems = append(s.Problems, "the voters have elected no leader yet")
	}
	s.Traffic = Traffic{n.port.BytesSent.Load(), n.port.BytesReceived.Load(), n.dropped.Load(), n.port.Rejected.Load()}
	return s
}

func stateOf(m gossip.Member) State {
	switch {
	case m.Alive:
		return Alive
	case m.Leaving:
		return Left
	}
	return Dead
}
