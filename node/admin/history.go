package admin

import (
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/tidegate/tidegate/cluster/store"
	"github.com/tidegate/tidegate/rules"
)

// A History is the versions of the rules that the fleet keeps, newest first.
type History struct {
	Revisions []Revision `json:"revisions"`
}

// A Revision is who changed the rules, when, and how.
type Revision struct {
	Version uint64    `json:"version"`
	By      string    `json:"by"`
	At      time.Time `json:"at"`
	Note    string    `json:"note,omitempty"`

	// How it differs from the version before, if that is kept and the caller may see both.
	Changes []rules.Change `json:"changes,omitempty"`
	Diff    string         `json:"diff,omitempty"`
}

func (s *Server) history(r *http.Request) (History, error) {
	h := History{Revisions: []Revision{}}
	writer := s.tokens.access(r) == Write
	for i, step := range s.steps.through(s.node.State().History) {
		if i == 0 && step.Version > 1 || step.secret && !writer {
			step.Changes, step.Diff = nil, ""
		}
		h.Revisions = append(h.Revisions, step.Revision)
	}
	slices.Reverse(h.Revisions)
	return h, nil
}

// A step is a revision, compared with the one before.
type step struct {
	Revision
	secret bool // either of the two holds one
}

// steps remembers the comparisons, since a full history is many seconds of parsing.
type steps struct {
	mu    sync.Mutex
	known []step
}

func (s *steps) through(history []store.Revision) []step {
	s.mu.Lock()
	defer s.mu.Unlock()
	all := make([]step, len(history))
	var before store.Revision
	var beforeSet *rules.Set // if it was parsed just now
	for i, rev := range history {
		if at := slices.IndexFunc(s.known, func(k step) bool { return k.Version == rev.Version && k.At.Equal(rev.At) }); at >= 0 {
			all[i], before, beforeSet = s.known[at], rev, nil
			continue
		}
		if beforeSet == nil && i > 0 {
			beforeSet = parseRevision(before)
		}
		set := parseRevision(rev)
		all[i].Revision = Revision{Version: rev.Version, By: rev.By, At: rev.At, Note: rev.Note}
		if set != nil && (beforeSet != nil || rev.Version == 1) {
			all[i].Changes, all[i].Diff = rules.Diff(beforeSet, set), diffFrom(before, versionName(rev.Version), rev.Source)
			all[i].secret = holdsSecret(set) || beforeSet != nil && holdsSecret(beforeSet)
		}
		before, beforeSet = rev, set
	}
	s.known = all
	return all
}

// parseRevision returns nil for a file that this release cannot read.
func parseRevision(rev store.Revision) *rules.Set {
	set, err := rules.Parse("", rev.Source)
	if err != nil {
		return nil
	}
	return set
}
