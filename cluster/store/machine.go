package store

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"
)

// maxReceipts is how many later commands may pass before a repeat is no longer recognised.
const maxReceipts = 1024

// A Result is the outcome of a command. It survives JSON, for the way back to a forwarding node.
type Result struct {
	Index        uint64 `json:"index"` // a State with at least this Index shows the command
	RulesVersion uint64 `json:"rules_version"`
	RulesChanged bool   `json:"rules_changed,omitempty"`
	Refusal      *Error `json:"refusal,omitempty"`
}

// Err is the refusal as an error, or nil.
func (r Result) Err() error {
	if r.Refusal == nil {
		return nil
	}
	return r.Refusal
}

type receipt struct {
	ID     string `json:"id"`
	Result Result `json:"result"`
}

// A Machine turns a log into States. It is safe for concurrent use.
type Machine struct {
	state atomic.Pointer[State]

	mu      sync.Mutex // held to change the state
	changed chan struct{}
	halted  error
}

// NewMachine returns a machine with the empty state.
func NewMachine() *Machine {
	m := &Machine{changed: make(chan struct{})}
	m.state.Store(Empty())
	return m
}

// State is the current state, at the cost of one atomic load.
func (m *Machine) State() *State { return m.state.Load() }

// Watch returns the current state and a channel that is closed when there is another.
func (m *Machine) Watch() (*State, <-chan struct{}) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.State(), m.changed
}

// Apply executes the log entry at index. An entry that the state already shows changes nothing, so
// a log may be replayed over a state that was read from disk.
//
// The error is for an entry from a newer release ([ErrNewer]). To skip it would part this node from
// the fleet, so the machine keeps its state and refuses all later entries too.
func (m *Machine) Apply(index uint64, entry []byte) (Result, error) {
	c, err := DecodeCommand(entry)

	m.mu.Lock()
	defer m.mu.Unlock()
	s := m.State()
	if index <= s.Index {
		result, _ := s.receipt(c.ID)
		return result, nil
	}
	if m.halted == nil && errors.Is(err, ErrNewer) {
		m.halted = fmt.Errorf("log entry %d: %w", index, err)
	}
	if m.halted != nil {
		return Result{}, m.halted
	}

	next := *s
	next.Index = index
	result, repeated := s.receipt(c.ID)
	switch {
	case err != nil:
		result = Result{Index: index, RulesVersion: s.Rules.Version, Refusal: refuse(Invalid, "%v", err)}
	case !repeated:
		result = next.execute(c)
	}
	m.publish(&next)
	return result, nil
}

func (s *State) execute(c Command) Result {
	s.dropAbandonedStage(c.At)
	result := Result{Index: s.Index}
	draft := *s
	if result.Refusal = c.Op.apply(&draft, c); result.Refusal == nil {
		result.RulesChanged = draft.Rules.Version != s.Rules.Version
		*s = draft
	}
	result.RulesVersion = s.Rules.Version
	kept := s.receipts[max(0, len(s.receipts)+1-maxReceipts):]
	s.receipts = slices.Concat(kept, []receipt{{c.ID, result}})
	return result
}

func (s *State) receipt(id string) (Result, bool) {
	for _, r := range slices.Backward(s.receipts) {
		if r.ID == id {
			return r.Result, true
		}
	}
	return Result{Index: s.Index, RulesVersion: s.Rules.Version}, false
}

// Restore reads a snapshot and installs it. On error the state stays as it was.
func (m *Machine) Restore(r io.Reader) error {
	s, err := ReadSnapshot(r)
	if err == nil {
		m.Install(s)
	}
	return err
}

// Install replaces the state with s, unless s is older: the machine never goes back.
func (m *Machine) Install(s *State) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if s.Index >= m.State().Index {
		m.publish(s)
	}
}

func (m *Machine) publish(s *State) {
	m.state.Store(s)
	close(m.changed)
	m.changed = make(chan struct{})
}
