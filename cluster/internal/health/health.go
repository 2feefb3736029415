// Package health keeps what is wrong with a node at present, and logs each fault once.
package health

import (
	"log/slog"
	"maps"
	"slices"
	"sync"
)

// A Board holds at most one fault per topic. It is safe for concurrent use.
type Board struct {
	log    *slog.Logger
	mu     sync.Mutex
	faults map[string]string
}

// NewBoard returns a board with no faults.
func NewBoard(log *slog.Logger) *Board { return &Board{log: log, faults: map[string]string{}} }

// Report sets the fault of a topic, or clears it if err is nil. It returns err.
func (b *Board) Report(topic string, err error) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	_, known := b.faults[topic]
	switch {
	case err != nil:
		b.faults[topic] = topic + ": " + err.Error()
		if !known {
			b.log.Error("problem with "+topic, "error", err)
		}
	case known:
		delete(b.faults, topic)
		b.log.Info("no more problem with " + topic)
	}
	return err
}

// Fault is the fault of one topic, or "".
func (b *Board) Fault(topic string) string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.faults[topic]
}

// Faults lists the present faults.
func (b *Board) Faults() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Sorted(maps.Values(b.faults))
}
