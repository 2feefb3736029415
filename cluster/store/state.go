// Package store is the state that a fleet agrees on: rules, consumers, blocks, the hash key and the
// roster. It knows nothing of Raft or the network. A [Machine] applies [Command]s in log order, and
// each yields a new [State] that shares most of its memory with the one before.
package store

// A State is the store as of one log index. It never changes, so reading it takes no lock; callers
// must not write to it or to the slices in it.
type State struct {
	Index     uint64     // of the last command applied
	Rules     Revision   // in force; Version is 0 while the store has none
	History   []Revision // oldest first, ending with Rules
	Consumers *Consumers // never nil; the same pointer until a consumer changes
	Blocks    *Blocks    // never nil
	Fleet     uint64     // the ID of the fleet that keeps it
	HashKey   HashKey    // zero until it is set
	Roster    Roster

	stage    *stage    // the import or restore under way
	receipts []receipt // of the latest commands, oldest first
}

// Empty returns the state of a fleet that has applied nothing.
func Empty() *State {
	return &State{Consumers: new(Consumers), Blocks: new(Blocks)}
}
