// Package replica is one node's copy of the store: the applied state with its file, and the Raft
// server that feeds it.
package replica

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidegate/tidegate/cluster/internal/datadir"
	"github.com/tidegate/tidegate/cluster/internal/health"
	"github.com/tidegate/tidegate/cluster/internal/pause"
	"github.com/tidegate/tidegate/cluster/store"
)

const (
	stateFile = "state"

	// A state file up to this size is rewritten for every change.
	smallState = 1 << 20

	maxRecent      = 1024
	maxRecentBytes = 2 * store.MaxCommandSize
)

// An Entry is a committed command.
type Entry struct {
	After uint64 `json:"after"` // the index of the state that it applies to
	Index uint64 `json:"index"`
	Data  []byte `json:"data"`
}

// A Replica is the applied state. Raft alone cannot give it back after a restart until there is a
// leader, so it has a file of its own.
type Replica struct {
	Machine *store.Machine

	dir    *datadir.Dir
	log    *slog.Logger
	health *health.Board

	mu          sync.Mutex // held to change Machine
	recent      []Entry
	recentBytes int
	halted      error

	saving sync.Mutex
	saved  uint64
	large  atomic.Bool
}

// Open loads the saved state. A damaged file is set aside; one from a newer release is an error.
func Open(dir *datadir.Dir, log *slog.Logger, board *health.Board) (*Replica, error) {
	r := &Replica{Machine: store.NewMachine(), dir: dir, log: log, health: board}
	if err := dir.Read(stateFile, r.Machine.Restore); errors.Is(err, store.ErrNewer) {
		return nil, err
	} else if err != nil {
		r.setAside(stateFile, err)
	}
	r.saved = r.Index()
	return r, nil
}

func (r *Replica) setAside(name string, cause error) {
	r.log.Error("a damaged file is set aside and will be rebuilt", "kept_as", r.dir.Path(name+".old"),
		"error", errors.Join(cause, r.dir.SetAside(name)))
}

// Index is that of the last command applied.
func (r *Replica) Index() uint64 { return r.Machine.State().Index }

// Apply executes a committed command, unless the state already shows it.
func (r *Replica) Apply(index uint64, data []byte) (store.Result, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	before := r.Index()
	result, err := r.Machine.Apply(index, data)
	if err != nil {
		r.halted = r.health.Report("the store", err)
	} else if index > before {
		r.remember(Entry{After: before, Index: index, Data: data})
	}
	return result, err
}

func (r *Replica) remember(e Entry) {
	r.recent = append(r.recent, e)
	r.recentBytes += len(e.Data)
	for len(r.recent) > maxRecent || r.recentBytes > maxRecentBytes {
		r.recentBytes -= len(r.recent[0].Data)
		r.recent[0] = Entry{}
		r.recent = r.recent[1:]
	}
}

// Restore installs a snapshot, unless the state is later than it.
func (r *Replica) Restore(from io.Reader) error {
	s, err := store.ReadSnapshot(from)
	if errors.Is(err, store.ErrNewer) {
		return r.health.Report("the store", err)
	} else if err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if s.Index > r.Index() {
		r.Machine.Install(s)
		r.recent, r.recentBytes = nil, 0
	}
	return nil
}

// Since returns the commands that follow index. If they are no longer all at hand, ok is false.
func (r *Replica) Since(index uint64) (entries []Entry, ok bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if i := slices.IndexFunc(r.recent, func(e Entry) bool { return e.After == index }); i >= 0 {
		return slices.Clone(r.recent[i:]), true
	}
	return nil, index >= r.Index()
}

// Await waits until the state shows the command at index and, unless that is slow, is on disk.
func (r *Replica) Await(ctx context.Context, index uint64) {
	for s, changed := r.Machine.Watch(); s.Index < index; s, changed = r.Machine.Watch() {
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
	if !r.large.Load() {
		_ = r.Save() // Raft holds the command already
	}
}

// Save writes the state to its file if it has changed.
func (r *Replica) Save() error {
	r.saving.Lock()
	defer r.saving.Unlock()
	s := r.Machine.State()
	if s.Index == r.saved {
		return nil
	}
	size, err := r.dir.Write(stateFile, s.WriteSnapshot)
	if err != nil {
		err = fmt.Errorf("a restart would begin with older rules: %w", err)
	} else {
		r.saved = s.Index
		r.large.Store(size > smallState)
	}
	return r.health.Report("saving the store", err)
}

// KeepSaved saves each new state until ctx ends. A large state takes at most a fifth of the time.
func (r *Replica) KeepSaved(ctx context.Context) {
	for ctx.Err() == nil {
		_, changed := r.Machine.Watch()
		start := time.Now()
		if err := r.Save(); err != nil {
			pause.For(ctx, retryInterval)
			continue
		}
		if r.large.Load() {
			pause.For(ctx, 4*time.Since(start))
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}
