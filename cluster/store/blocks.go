package store

import (
	"cmp"
	"net/netip"
	"slices"
	"time"

	"github.com/gaissmai/bart"
)

// MaxBlocks bounds the blocks in force at one time.
const MaxBlocks = 10_000

// A Target is whom a block keeps out: a network or a consumer, never both.
type Target struct {
	Network  netip.Prefix `json:"network,omitzero"`
	Consumer string       `json:"consumer,omitempty"`
}

// NetworkTarget gives a network its one spelling: no host bits, and IPv4 as IPv4.
func NetworkTarget(p netip.Prefix) Target {
	const mappedBits = 96
	if p.Addr().Is4In6() && p.Bits() >= mappedBits {
		p = netip.PrefixFrom(p.Addr().Unmap(), p.Bits()-mappedBits)
	}
	return Target{Network: p.Masked()}
}

// Name is the network or the consumer, as text.
func (t Target) Name() string {
	if t.Network.IsValid() {
		return t.Network.String()
	}
	return t.Consumer
}

// A Block refuses its target until a set time, whatever the rules say.
type Block struct {
	Target
	Until  time.Time `json:"until"`
	Reason string    `json:"reason,omitempty"`
	By     string    `json:"by,omitempty"`
}

// Blocks is an immutable set of blocks. Lookups take no lock and do not allocate.
type Blocks struct {
	list      []Block               // consumers by name, then networks from the widest
	networks  bart.Table[time.Time] // the latest end of the network's block and those around it
	consumers map[string]time.Time
}

func newBlocks(list []Block) *Blocks {
	slices.SortStableFunc(list, func(a, b Block) int {
		return cmp.Or(cmp.Compare(a.Network.Bits(), b.Network.Bits()),
			a.Network.Addr().Compare(b.Network.Addr()), cmp.Compare(a.Consumer, b.Consumer))
	})
	bs := &Blocks{list: list, consumers: map[string]time.Time{}}
	for _, b := range list {
		if !b.Network.IsValid() {
			bs.consumers[b.Consumer] = b.Until
		} else if wider, _ := bs.networks.LookupPrefix(b.Network); b.Until.After(wider) {
			bs.networks.Insert(b.Network, b.Until)
		}
	}
	return bs
}

// Len counts the blocks, with those that have expired since the last change to the store.
func (bs *Blocks) Len() int { return len(bs.list) }

// Addr reports whether an address is blocked now, and until when.
func (bs *Blocks) Addr(addr netip.Addr, now time.Time) (until time.Time, blocked bool) {
	until, _ = bs.networks.Lookup(addr.Unmap())
	return until, until.After(now)
}

// Consumer reports whether a consumer is blocked now, and until when. It does not keep name.
func (bs *Blocks) Consumer(name string, now time.Time) (until time.Time, blocked bool) {
	until = bs.consumers[name]
	return until, until.After(now)
}

// Active lists the blocks in force now.
func (bs *Blocks) Active(now time.Time) []Block { return unexpired(bs.list, now) }

func unexpired(list []Block, now time.Time) []Block {
	return slices.DeleteFunc(slices.Clone(list), func(b Block) bool { return !b.Until.After(now) })
}

func (bs *Blocks) without(t Target) []Block {
	return slices.DeleteFunc(slices.Clone(bs.list), func(b Block) bool { return b.Target == t })
}

// AddBlock blocks a target, replacing any block that it has.
type AddBlock struct {
	Target
	Until  time.Time `json:"until"`
	Reason string    `json:"reason,omitempty"`
}

func (op AddBlock) apply(s *State, c Command) *Error {
	b := Block{Target: op.Target, Until: op.Until, Reason: op.Reason, By: c.By}
	return s.setBlocks(append(s.Blocks.without(op.Target), b), c.At)
}

// RemoveBlock lifts the block on exactly this target.
type RemoveBlock struct {
	Target
}

func (op RemoveBlock) apply(s *State, c Command) *Error {
	rest := s.Blocks.without(op.Target)
	if len(rest) == s.Blocks.Len() {
		return refuse(NotFound, "there is no block on %q", op.Name())
	}
	return s.setBlocks(rest, c.At)
}

func (s *State) setBlocks(list []Block, now time.Time) *Error {
	if list = unexpired(list, now); len(list) > MaxBlocks {
		return refuse(Invalid, "there can be at most %d blocks", MaxBlocks)
	}
	for i, b := range list {
		list[i].Reason, list[i].By = clip(b.Reason, MaxRemarkSize), clip(b.By, MaxRemarkSize)
		if b.Network.IsValid() {
			if b.Target != NetworkTarget(b.Network) {
				return refuse(Invalid, "a block is on a network in its usual form or on a consumer, not on %v", b.Target)
			}
		} else if err := checkName("the blocked consumer", b.Consumer); err != nil {
			return refuse(Invalid, "%v", err)
		}
	}
	s.Blocks = newBlocks(list)
	return nil
}
