package store

import (
	"bytes"
	"slices"
	"time"
)

// Bounds on the rules and their history. The oldest revisions go first.
const (
	MaxRulesSize   = 4 << 20
	MaxHistory     = 50
	maxHistorySize = 16 << 20
)

// A Revision is one version of the rules file.
type Revision struct {
	Version uint64    `json:"version"`
	Source  []byte    `json:"source"`
	By      string    `json:"by,omitempty"`
	At      time.Time `json:"at,omitzero"`
	Note    string    `json:"note,omitempty"`
}

// Revision finds a version in the history.
func (s *State) Revision(version uint64) (Revision, bool) {
	for _, r := range s.History {
		if r.Version == version {
			return r, true
		}
	}
	return Revision{}, false
}

// SetRules replaces the rules file. The source in force makes no new version.
//
// The proposer parses the source first. The machine does not, so that nodes of different releases
// never disagree on what the log means.
type SetRules struct {
	Source    []byte  `json:"source"`
	Note      string  `json:"note,omitempty"`
	IfVersion *uint64 `json:"if_version,omitempty"` // a Conflict unless this version is in force
	IfEmpty   bool    `json:"if_empty,omitempty"`   // change nothing, with no error, if there are rules
}

func (op SetRules) apply(s *State, c Command) *Error {
	current := s.Rules
	switch {
	case len(op.Source) > MaxRulesSize:
		return refuse(Invalid, "the rules are %d bytes, and the most is %d", len(op.Source), MaxRulesSize)
	case op.IfVersion != nil && *op.IfVersion != current.Version:
		return refuse(Conflict, "the rules are at version %d, not %d", current.Version, *op.IfVersion)
	case current.Version > 0 && (op.IfEmpty || bytes.Equal(op.Source, current.Source)):
		return nil
	}
	s.Rules = Revision{Version: current.Version + 1, Source: op.Source, By: c.By, At: c.At, Note: clip(op.Note, MaxRemarkSize)}
	s.History = slices.Concat(worthKeeping(s.History, len(op.Source)), []Revision{s.Rules})
	return nil
}

// worthKeeping is the latest part of the history that leaves room for one more revision of this size.
func worthKeeping(history []Revision, size int) []Revision {
	for i, r := range slices.Backward(history) {
		if size += len(r.Source); size > maxHistorySize || len(history)-i == MaxHistory {
			return history[i+1:]
		}
	}
	return history
}
