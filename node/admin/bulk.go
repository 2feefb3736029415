package admin

import (
	"context"
	"crypto/rand"
	"iter"
	"net/http"

	"github.com/tidegate/tidegate/cluster/store"
	"github.com/tidegate/tidegate/node/admin/internal/consumerfile"
	"github.com/tidegate/tidegate/rules"
)

// Imported is what an import did, or would do.
type Imported struct {
	Added    int      `json:"added"`
	Updated  int      `json:"updated"` // in the file and in the store already
	Removed  int      `json:"removed"`
	Keys     int      `json:"keys"` // in the file
	DryRun   bool     `json:"dry_run,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}

// Contents is what a backup holds, or the store after a restore.
type Contents struct {
	RulesVersion uint64 `json:"rules_version"`
	Consumers    int    `json:"consumers"`
	Blocks       int    `json:"blocks"`
}

// ContentsOf sums up a state.
func ContentsOf(s *store.State) Contents {
	return Contents{s.Rules.Version, s.Consumers.Len(), s.Blocks.Len()}
}

// inBulk runs one h at a time, and gives its body longer to arrive.
func (s *Server) inBulk(h handler) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		if !s.bulk.TryLock() {
			return problemf(http.StatusConflict, "another import or restore is under way on this node")
		}
		defer s.bulk.Unlock()
		awaitBody(w, r, bulkBodyPatience)
		return h(w, r)
	}
}

func (s *Server) importConsumers(r *http.Request) (done Imported, err error) {
	replace, err := option(r, "replace")
	if err != nil {
		return done, err
	}
	if done.DryRun, err = option(r, "dry_run"); err != nil {
		return done, err
	}
	source, err := readBody(r, maxImportSize)
	if err != nil {
		return done, err
	}
	live := s.node.State().Consumers
	file, err := consumerfile.Read(fileName(r, "consumers"), source, live, replace)
	if err != nil {
		return done, err
	}
	done.Added, done.Updated, done.Keys = file.Added, file.Updated, file.Keys
	done.Warnings = append(file.Warnings, s.idleTerms(file.Consumers())...)
	if replace {
		done.Removed = live.Len() - file.Updated
	}
	if done.DryRun {
		return done, nil
	}
	stage := rand.Text()
	if err = s.commitStage(r, stage, store.Import(stage, file.Consumers(), replace)); err == nil {
		s.record(r, "consumers imported", "added", done.Added, "updated", done.Updated, "removed", done.Removed)
	}
	return done, err
}

func (s *Server) backup(w http.ResponseWriter, r *http.Request) error {
	state := s.node.State()
	if state.Index == 0 {
		return problemf(http.StatusServiceUnavailable, "this node has yet to get the fleet's store")
	}
	s.record(r, "backup taken")
	w.Header().Set("Content-Type", "application/octet-stream")
	if err := state.Backup().WriteSnapshot(w); err != nil {
		panic(http.ErrAbortHandler) // breaks the connection, so that a part does not pass for the whole
	}
	return nil
}

func (s *Server) restore(r *http.Request) (Contents, error) {
	backup, err := withBody(r, maxBackupSize, store.ReadSnapshot)
	if err != nil {
		return Contents{}, err
	}
	if backup.Rules.Version > 0 {
		if _, err := rules.Parse("the backup's rules", backup.Rules.Source); err != nil {
			return Contents{}, err
		}
	}
	stage := rand.Text()
	if err := s.commitStage(r, stage, store.Restore(stage, backup)); err != nil {
		return Contents{}, err
	}
	s.record(r, "backup restored")
	return ContentsOf(s.node.State()), nil
}

func (s *Server) commitStage(r *http.Request, stage string, ops iter.Seq[store.Op]) error {
	for op := range ops {
		err := r.Context().Err()
		if err == nil {
			_, err = s.node.Propose(r.Context(), caller(r), op)
		}
		if err != nil {
			// If this fails too, the store drops the stage by itself in a while.
			_, _ = s.node.Propose(context.WithoutCancel(r.Context()), caller(r), store.AbortStage{Stage: stage})
			return err
		}
	}
	return nil
}
