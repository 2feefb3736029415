package replica

import (
	"errors"
	"io"

	"github.com/hashicorp/raft"

	"github.com/tidegate/tidegate/cluster/store"
)

// fsm is the Replica as Raft sees it.
type fsm struct{ replica *Replica }

// Apply returns a store.Result or an error.
func (f fsm) Apply(l *raft.Log) any {
	result, err := f.replica.Apply(l.Index, l.Data)
	if err != nil {
		return err
	}
	return result
}

// Snapshot fails once the machine has halted, or Raft would drop entries that were never applied.
func (f fsm) Snapshot() (raft.FSMSnapshot, error) {
	f.replica.mu.Lock()
	defer f.replica.mu.Unlock()
	return snapshot{f.replica.Machine.State()}, f.replica.halted
}

func (f fsm) Restore(from io.ReadCloser) error { return f.replica.Restore(from) }

type snapshot struct{ state *store.State }

func (s snapshot) Persist(sink raft.SnapshotSink) error {
	if err := s.state.WriteSnapshot(sink); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	return sink.Close()
}

func (snapshot) Release() {}
