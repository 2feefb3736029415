package store

import (
	"cmp"
	"iter"
	"slices"
	"time"
)

const (
	// chunkSize is the bytes of records in one command. It is small so that other commands, which
	// wait their turn in the log, never wait long.
	chunkSize = 256 << 10

	// stagePatience is how long a stage may go without a chunk before it counts as abandoned.
	stagePatience = 10 * time.Minute
)

// A stage is the set of consumers as it will be once an import or a restore is complete. Chunks go
// into it one at a time and unseen, and the commit swaps one pointer.
type stage struct {
	ID        string    `json:"id"`
	Touched   time.Time `json:"touched"`
	Chunks    int       `json:"chunks"`
	consumers *Consumers
}

// BeginStage starts a stage, from the live consumers or from none. It displaces any other stage.
type BeginStage struct {
	Stage   string `json:"stage"`
	Replace bool   `json:"replace,omitempty"`
}

func (op BeginStage) apply(s *State, c Command) *Error {
	s.stage = &stage{ID: op.Stage, Touched: c.At, consumers: s.Consumers}
	if op.Replace {
		s.stage.consumers = new(Consumers)
	}
	return nil
}

// StageConsumers adds or replaces consumers in a stage. One that is revoked in the live set stays
// revoked, so that a stale file cannot bring back a leaked key.
type StageConsumers struct {
	Stage     string     `json:"stage"`
	Consumers []Consumer `json:"consumers"`
	Fill      bool       `json:"fill,omitempty"` // what a consumer leaves empty stays as it is in the live set
}

func (op StageConsumers) apply(s *State, cmd Command) *Error {
	if err := s.checkStage(op.Stage); err != nil {
		return err
	}
	err := s.changeStage(func(d *draft) *Error {
		for _, c := range op.Consumers {
			live, _ := s.Consumers.ByName(c.Name)
			if c.Revoked = c.Revoked || live.Revoked; op.Fill {
				c = c.filledFrom(live)
			}
			if err := d.putChecked(c); err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil {
		s.stage.Touched = cmd.At
		s.stage.Chunks++
	}
	return err
}

func (c Consumer) filledFrom(old Consumer) Consumer {
	c.Plan, c.Anchor = cmp.Or(c.Plan, old.Plan), cmp.Or(c.Anchor, old.Anchor)
	c.keys, c.limits = cmp.Or(c.keys, old.keys), cmp.Or(c.limits, old.limits)
	return c
}

// CommitStage switches a stage on, if it holds all of its chunks.
type CommitStage struct {
	Stage  string `json:"stage"`
	Chunks int    `json:"chunks"`

	// A restore brings the rest of the backup, to take effect in the same instant.
	Rules  *SetRules `json:"rules,omitempty"`
	Blocks *[]Block  `json:"blocks,omitempty"`
}

func (op CommitStage) apply(s *State, c Command) *Error {
	if err := s.checkStage(op.Stage); err != nil {
		return err
	}
	if s.stage.Chunks != op.Chunks {
		return refuse(Conflict, "only %d of %d chunks of consumers arrived", s.stage.Chunks, op.Chunks)
	}
	s.Consumers, s.stage = s.stage.consumers, nil
	if op.Blocks != nil {
		if err := s.setBlocks(*op.Blocks, c.At); err != nil {
			return err
		}
	}
	if op.Rules != nil {
		return op.Rules.apply(s, c)
	}
	return nil
}

// AbortStage frees a stage, if it is still there.
type AbortStage struct {
	Stage string `json:"stage"`
}

func (op AbortStage) apply(s *State, _ Command) *Error {
	if s.checkStage(op.Stage) == nil {
		s.stage = nil
	}
	return nil
}

// Import gives the Ops that add or update these consumers all at once; what one leaves empty stays
// as it is. With replace, all others are removed. Propose the Ops in order, and [AbortStage] if one fails.
func Import(stage string, consumers iter.Seq[Consumer], replace bool) iter.Seq[Op] {
	return staged(BeginStage{stage, replace}, consumers, true, CommitStage{Stage: stage})
}

// Restore is like [Import] for the rules, consumers and blocks of a backup. The rules become the
// next version; the history, the hash key and the roster stay the fleet's own.
func Restore(stage string, backup *State) iter.Seq[Op] {
	blocks := append([]Block{}, backup.Blocks.list...)
	commit := CommitStage{Stage: stage, Blocks: &blocks}
	if backup.Rules.Version > 0 {
		commit.Rules = &SetRules{Source: backup.Rules.Source, Note: "restored from a backup"}
	}
	return staged(BeginStage{stage, true}, backup.Consumers.All(), false, commit)
}

func staged(begin BeginStage, consumers iter.Seq[Consumer], fill bool, commit CommitStage) iter.Seq[Op] {
	return func(yield func(Op) bool) {
		if !yield(begin) {
			return
		}
		commit := commit
		for chunk := range chunks(consumers) {
			if commit.Chunks++; !yield(StageConsumers{begin.Stage, chunk, fill}) {
				return
			}
		}
		yield(commit)
	}
}

func chunks(consumers iter.Seq[Consumer]) iter.Seq[[]Consumer] {
	return func(yield func([]Consumer) bool) {
		var chunk []Consumer
		var records []byte
		for c := range consumers {
			chunk, records = append(chunk, c), c.appendRecord(records)
			if len(records) >= chunkSize {
				if !yield(slices.Clone(chunk)) {
					return
				}
				chunk, records = chunk[:0], records[:0]
			}
		}
		if len(chunk) > 0 {
			yield(chunk)
		}
	}
}

func (s *State) checkStage(id string) *Error {
	if s.stage == nil || s.stage.ID != id {
		return refuse(Conflict, "another import or a change to the same consumers came between; nothing was changed, so try again")
	}
	return nil
}

// changeStage replaces s.stage with a changed copy.
func (s *State) changeStage(change func(*draft) *Error) *Error {
	d := s.stage.consumers.edit()
	if err := change(d); err != nil {
		return err
	}
	next := *s.stage
	next.consumers = d.done()
	s.stage = &next
	return nil
}

func (s *State) dropAbandonedStage(now time.Time) {
	if s.stage != nil && now.Sub(s.stage.Touched) > stagePatience {
		s.stage = nil
	}
}
