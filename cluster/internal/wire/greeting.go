package wire

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// ErrOtherFleet is the error of a peer that has the secret but was founded apart from this node.
var ErrOtherFleet = errors.New("it belongs to another fleet")

// A Lineage says which log a node's store comes from.
type Lineage struct {
	Fleet      uint64 `json:"fleet,string"` // random; 0 until the node founds or joins one
	Generation uint64 `json:"generation"`   // rises with each recovery from a lost quorum
}

// Foreign reports whether two nodes belong to different fleets.
func (l Lineage) Foreign(other Lineage) bool { return foreign(l.Fleet, other.Fleet) }

func foreign(a, b uint64) bool { return a != b && a != 0 && b != 0 }

// A Node is one run of a node, as it presents itself.
type Node struct {
	Name   string `json:"name"`
	Region string `json:"region"`
	Boot   uint64 `json:"boot,string"` // random
	Lineage
}

// A Service is what a stream is for.
type Service string

// The services.
const (
	Gossip Service = "gossip"
	Raft   Service = "raft"
	Calls  Service = "calls"
	Probe  Service = "probe" // nothing but the greetings
)

// A Request is what a dialer wants.
type Request struct {
	Service Service `json:"service,omitempty"`
	Name    string  `json:"name,omitempty"`   // of the node, if it matters: addresses are reused
	Server  string  `json:"server,omitempty"` // for Raft, the ID of the node's server
}

// A greeting is the first thing that each end of a stream says.
type greeting struct {
	Version int     `json:"version"`
	From    Node    `json:"from"`
	Wants   Request `json:"wants,omitzero"`
	Refusal string  `json:"refusal,omitempty"`
}

func (g greeting) write(w io.Writer) error {
	g.Version = version
	text, err := json.Marshal(g)
	if err == nil {
		_, err = w.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(text))), text...))
	}
	return err
}

func (g *greeting) read(r io.Reader) error {
	var size uint16
	if err := binary.Read(r, binary.BigEndian, &size); err != nil {
		return err
	}
	text := make([]byte, size)
	if _, err := io.ReadFull(r, text); err != nil {
		return err
	}
	return json.Unmarshal(text, g)
}

// judge says why this node will not talk to the sender of g.
func (p *Port) judge(g *greeting) error {
	self := p.config.Self()
	switch {
	case g.Version != version:
		return fmt.Errorf("%s speaks cluster protocol %d and %s speaks %d; upgrade the older", g.From.Name, g.Version, self.Name, version)
	case self.Foreign(g.From.Lineage):
		return ErrOtherFleet
	case g.Refusal != "":
		return errors.New(g.Refusal)
	case g.Wants.Name != "" && g.Wants.Name != self.Name:
		return fmt.Errorf("%s is at the address of %s", self.Name, g.Wants.Name)
	}
	return p.config.Admit(g.From)
}
