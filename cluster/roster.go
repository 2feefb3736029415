package cluster

import (
	"cmp"
	"slices"
	"time"

	"github.com/tidegate/tidegate/cluster/store"
)

// rosterPatience is how long a node that vanished stays on the roster. It may be serving on the far
// side of a partition, so split and strict rules must go on allowing for it.
const rosterPatience = time.Hour

// liveRoster lists the live members by name.
func (c *Cluster) liveRoster() (members []store.Member) {
	for _, m := range c.live() {
		members = append(members, store.Member{Name: m.Name, Region: m.Region})
	}
	return members
}

// nextRoster is the live members and those of old that may yet be running. A newcomer is taken to
// replace an absent member of its region.
func (c *Cluster) nextRoster(old []store.Member) []store.Member {
	live := c.liveRoster()
	newcomers := map[string]int{}
	for _, m := range live {
		if !slices.Contains(old, m) {
			newcomers[m.Region]++
		}
	}
	next := slices.Clone(live)
	for _, m := range old {
		switch {
		case !c.mayBeCutOff(m.Name):
		case newcomers[m.Region] > 0:
			newcomers[m.Region]--
		default:
			next = append(next, m)
		}
	}
	slices.SortFunc(next, func(a, b store.Member) int { return cmp.Compare(a.Name, b.Name) })
	return next
}

func (c *Cluster) mayBeCutOff(name string) bool {
	if c.network == nil {
		return false
	}
	m, known := c.network.members.Find(name)
	if !known {
		m.Since = c.started
	}
	return !m.Alive && !m.Leaving && time.Since(m.Since) < rosterPatience
}
