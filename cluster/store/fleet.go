package store

import (
	"cmp"
	"slices"
)

// SetFleet records which fleet the store belongs to.
type SetFleet struct {
	ID uint64 `json:"id,string"`
}

func (op SetFleet) apply(s *State, _ Command) *Error {
	s.Fleet = op.ID
	return nil
}

// HashKey is the secret under which client identities are hashed into counter keys.
type HashKey [16]byte

// SetHashKey gives the fleet its hash key. It changes nothing once there is one, since another key
// would orphan every count.
type SetHashKey struct {
	Key HashKey `json:"key"`
}

func (op SetHashKey) apply(s *State, _ Command) *Error {
	if s.HashKey == (HashKey{}) {
		s.HashKey = op.Key
	}
	return nil
}

// A Member is a node of the fleet.
type Member struct {
	Name   string `json:"name"`
	Region string `json:"region"`
}

// A Roster is the membership as committed.
type Roster struct {
	Version uint64   `json:"version"` // rises by one with each change
	Members []Member `json:"members"` // sorted by name
}

// SetRoster replaces the roster. The version stays if the members are the same, in whatever order.
type SetRoster struct {
	Members []Member `json:"members"`
}

func (op SetRoster) apply(s *State, _ Command) *Error {
	members := slices.SortedFunc(slices.Values(op.Members), func(a, b Member) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Region, b.Region))
	})
	if !slices.Equal(members, s.Roster.Members) {
		s.Roster = Roster{Version: s.Roster.Version + 1, Members: members}
	}
	return nil
}
