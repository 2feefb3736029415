package cluster

import (
	"slices"
	"sync"
	"time"

	"github.com/tidegate/tidegate/cluster/internal/wire"
)

// A Shaper puts distance and partitions between nodes, for demonstrations and tests. It acts on what a
// node sends, by UDP and TCP, so nodes in one process share a Shaper and nodes in separate
// processes each need one that is set alike. The zero value changes nothing; all methods may be
// called while the nodes run.
type Shaper struct {
	mu       sync.RWMutex
	delay    func(fromRegion, toRegion string) time.Duration
	isolated [][]string
}

// SetDelay sets the one-way delay between regions.
func (s *Shaper) SetDelay(delay func(fromRegion, toRegion string) time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.delay = delay
}

// Isolate cuts a group, given as names of nodes or regions, off from all other nodes. As in a real
// partition, packets vanish and connections hang.
func (s *Shaper) Isolate(group ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.isolated = append(s.isolated, slices.Clone(group))
}

// Heal ends every partition.
func (s *Shaper) Heal() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.isolated = nil
}

func (s *Shaper) link(from, to Peer) (link wire.Link) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.delay != nil {
		link.Delay = s.delay(from.Region, to.Region)
	}
	link.Cut = slices.ContainsFunc(s.isolated, func(group []string) bool { return from.in(group) != to.in(group) })
	return link
}

func (p Peer) in(group []string) bool {
	return slices.Contains(group, p.Name) || slices.Contains(group, p.Region)
}
