// Package voters decides which nodes vote in Raft: three or five, spread over the regions, and as
// far as may be those that vote already.
package voters

import (
	"cmp"
	"slices"

	"github.com/tidegate/tidegate/cluster/internal/replica"
)

// A Candidate is a live node that could vote.
type Candidate struct {
	ID     replica.ID
	Region string
}

// A Change adds or removes one voter. The zero Change does neither.
type Change struct{ Add, Remove replica.ID }

// Choose returns the candidates that should vote, the leader first.
func Choose(live []Candidate, current []replica.ID, leader replica.ID) []replica.ID {
	live = slices.Clone(live)
	var chosen []replica.ID
	seats := map[string]int{}
	for range min(size(len(live), len(current)), len(live)) {
		best := slices.MinFunc(live, func(a, b Candidate) int {
			return cmp.Or(
				prefer(a.ID == leader, b.ID == leader),
				cmp.Compare(seats[a.Region], seats[b.Region]),
				prefer(slices.Contains(current, a.ID), slices.Contains(current, b.ID)),
				cmp.Compare(a.ID, b.ID),
			)
		})
		chosen = append(chosen, best.ID)
		seats[best.Region]++
		live = slices.DeleteFunc(live, func(c Candidate) bool { return c == best })
	}
	return chosen
}

// size never falls from three to one: the nodes that are gone may be all that is about to come back.
func size(live, voting int) int {
	switch {
	case live >= 5:
		return 5
	case live >= 3 || voting > 1:
		return 3
	}
	return 1
}

func prefer(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// Next is the next step towards the voters that Choose wants. An absent voter goes before its
// replacement comes, and a live one after, so that the live voters keep their majority even if the
// newcomer fails.
func Next(live []Candidate, current []replica.ID, leader replica.ID) Change {
	wanted := Choose(live, current, leader)
	missing, extra := without(wanted, current), without(current, wanted)
	absent := Absent(live, current)
	tooMany := len(current) > size(len(live), len(current))
	switch {
	case len(absent) > 0 && (len(missing) > 0 || tooMany):
		return Change{Remove: absent[0]}
	case tooMany:
		return Change{Remove: extra[0]}
	case len(missing) > 0:
		return Change{Add: missing[0]}
	}
	return Change{}
}

// Absent lists the voters that are not among the live.
func Absent(live []Candidate, current []replica.ID) []replica.ID {
	return slices.DeleteFunc(slices.Clone(current), func(id replica.ID) bool {
		return slices.ContainsFunc(live, func(c Candidate) bool { return c.ID == id })
	})
}

func without(ids, others []replica.ID) []replica.ID {
	return slices.DeleteFunc(slices.Clone(ids), func(id replica.ID) bool { return slices.Contains(others, id) })
}
