package cluster

import "time"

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
}

// Traffic counts since the node started.
type Traffic struct {
	BytesSent     uint64 `json:"bytes_sent"`
	BytesReceived uint64 `json:"bytes_received"`
	Dropped       uint64 `json:"dropped"`  // messages not sent: no such peer, too large, or its queue was full
	Rejected      uint64 `json:"rejected"` // packets and connections without the secret, or from another fleet
}
