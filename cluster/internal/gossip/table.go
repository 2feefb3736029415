package gossip

import (
	"cmp"
	"encoding/json"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/memberlist"
)

// How long a member that is gone stays in the table. The dead are looked for all that time.
const (
	keepDead = 24 * time.Hour
	keepLeft = 10 * time.Minute
	maxGone  = 256
)

// timeToObject is how long a node has to refute its death. When a partition ends, each side passes
// on its obituaries of the other, and memberlist believes them at once.
const timeToObject = time.Second

// A Contact is a node and where it was last seen.
type Contact struct {
	Name string         `json:"name"`
	Addr netip.AddrPort `json:"addr"`
}

// A Member is a node that is or lately was in the fleet.
type Member struct {
	Contact
	Card
	Alive bool
	Since time.Time // when Alive last changed
}

func memberOf(n *memberlist.Node) Member {
	ip, _ := netip.AddrFromSlice(n.Addr)
	m := Member{Contact: Contact{n.Name, netip.AddrPortFrom(ip.Unmap(), n.Port)}}
	_ = json.Unmarshal(n.Meta, &m.Card) // written by a peer with the secret and the same protocol
	return m
}

func (m Member) forgotten(now time.Time) bool {
	gone := now.Sub(m.Since)
	return !m.Alive && (gone > keepDead || m.Leaving && gone > keepLeft)
}

// A Table is the members, this node included. Reading it takes no lock.
type Table struct {
	members atomic.Pointer[[]Member] // sorted by name, and never changed
	changed chan struct{}

	mu    sync.Mutex // held to change the members
	dying map[string]*time.Timer
}

func newTable() *Table {
	t := &Table{changed: make(chan struct{}, 1), dying: map[string]*time.Timer{}}
	t.members.Store(new([]Member))
	return t
}

// Changed signals, to one listener, that the table is not as it was.
func (t *Table) Changed() <-chan struct{} { return t.changed }

// Members lists the live and those that went lately, by name.
func (t *Table) Members() []Member {
	now := time.Now()
	return slices.DeleteFunc(slices.Clone(*t.members.Load()), func(m Member) bool { return m.forgotten(now) })
}

// Live lists the live members by name.
func (t *Table) Live() []Member {
	return slices.DeleteFunc(t.Members(), func(m Member) bool { return !m.Alive })
}

// Find returns a member, live or not.
func (t *Table) Find(name string) (Member, bool) {
	members := *t.members.Load()
	if i, found := slices.BinarySearchFunc(members, name, byName); found {
		return members[i], true
	}
	return Member{}, false
}

func byName(m Member, name string) int { return cmp.Compare(m.Name, name) }

func (t *Table) noteAlive(m Member) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.dying, m.Name)
	t.record(m, true)
}

func (t *Table) noteGone(m Member) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if m.Leaving {
		t.record(m, false)
		return
	}
	var timer *time.Timer
	timer = time.AfterFunc(timeToObject, func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.dying[m.Name] == timer {
			delete(t.dying, m.Name)
			t.record(m, false)
		}
	})
	t.dying[m.Name] = timer
}

func (t *Table) record(m Member, alive bool) {
	m.Alive, m.Since = alive, time.Now()
	members := t.Members()
	if i, found := slices.BinarySearchFunc(members, m.Name, byName); found {
		if members[i].Alive == alive {
			m.Since = members[i].Since
		}
		members[i] = m
	} else {
		members = slices.Insert(members, i, m)
	}
	if gone := slices.DeleteFunc(slices.Clone(members), func(m Member) bool { return m.Alive }); len(gone) > maxGone {
		oldest := slices.MinFunc(gone, func(a, b Member) int { return a.Since.Compare(b.Since) })
		members = slices.DeleteFunc(members, func(m Member) bool { return m.Name == oldest.Name })
	}
	t.members.Store(&members)
	select {
	case t.changed <- struct{}{}:
	default:
	}
}
