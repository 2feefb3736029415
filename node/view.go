package node

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/dchest/siphash"

	"github.com/tidegate/tidegate/cluster/store"
	"github.com/tidegate/tidegate/node/limiter"
	"github.com/tidegate/tidegate/rules"
)

// A view is all that a decision reads beside the counts. It is replaced whole, never changed.
type view struct {
	state   *store.State
	book    *rulebook
	version uint64 // of the book in the store, or 0
	hashKey [2]uint64
}

// hash hides who a client is from peers and disks, and keeps clients from choosing collisions.
func (v *view) hash(key []byte) limiter.Key {
	return limiter.Key(siphash.Hash(v.hashKey[0], v.hashKey[1], key))
}

func (n *Node) followStore() {
	for {
		_, changed := n.cluster.Store().Watch()
		n.refresh()
		select {
		case <-changed:
		case <-n.life.Done():
			return
		}
	}
}

// refresh makes decisions follow the store and the initial rules as they are now.
func (n *Node) refresh() {
	n.changing.Lock()
	defer n.changing.Unlock()
	old := n.view.Load()
	if old == nil {
		old = &view{state: store.Empty()}
	}
	next := &view{state: n.cluster.Store().State(), book: old.book}
	key := n.cluster.HashKey()
	next.hashKey = [2]uint64{binary.LittleEndian.Uint64(key[:8]), binary.LittleEndian.Uint64(key[8:])}

	var set *rules.Set
	set, next.version = n.chooseRules(old, next.state.Rules)
	if old.book == nil || set != old.book.set || next.version != old.version && slices.ContainsFunc(set.Rules, (*rules.Rule).Strict) {
		next.book = n.newRulebook(set, old.book)
		next.book.dateStrictRules(next.state.History, next.version)
	}
	if next.state.Roster.Version != old.state.Roster.Version {
		n.setRoster(next.state.Roster)
	}
	n.view.Store(next)

	if next.book != old.book {
		old.book.retire(next.book)
		n.tallies.keep(next.book)
		n.log().Info("rules in force", "version", next.version, "rules", len(set.Rules))
	}
	n.compareInitialRules(next.state.Rules)
}

// chooseRules prefers the stored rules to the initial ones, and any that it can read to none.
func (n *Node) chooseRules(old *view, stored store.Revision) (*rules.Set, uint64) {
	initial := n.initial.Load()
	switch {
	case stored.Version == 0 || initial.outranks(stored):
		return initial.set, 0
	case stored.Version == old.version:
		return old.book.set, old.version
	case initial.equals(stored):
		n.warnings.clear(rulesUnreadable)
		return initial.set, stored.Version
	}
	set, err := rules.Parse(fmt.Sprintf("version %d", stored.Version), stored.Source)
	if err == nil {
		n.warnings.clear(rulesUnreadable)
		return set, stored.Version
	}
	n.warnings.set(rulesUnreadable, "this release cannot read the stored rules, so it keeps those it had: "+err.Error())
	if old.book == nil {
		return initial.set, 0
	}
	return old.book.set, old.version
}
