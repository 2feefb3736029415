package ledger

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"
)

// A shelf keeps the latest revision of every sheet, in a folder for each day.
type shelf struct {
	dir string // "" keeps the sheets in memory

	mu   sync.Mutex
	days map[Day]map[uint64]*slot
}

type slot struct {
	sheet        // with Data only if there is no dir
	damaged bool // any peer's copy is better
}

func (s *shelf) load() error {
	s.days = map[Day]map[uint64]*slot{}
	if s.dir == "" {
		return nil
	}
	folders, err := os.ReadDir(s.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, folder := range folders {
		if date, notDate := time.Parse(time.DateOnly, folder.Name()); notDate == nil {
			err = errors.Join(err, s.loadDay(dayAt(date)))
		}
	}
	return err
}

func (s *shelf) loadDay(day Day) error {
	files, err := os.ReadDir(s.folder(day))
	for _, file := range files {
		// A crash, or a folder copied from another node, can leave two revisions.
		if l, ok := parseLabel(day, file.Name()); ok && s.wants(l) {
			s.place(sheet{label: l})
		}
	}
	return err
}

func (s *shelf) folder(day Day) string { return filepath.Join(s.dir, day.String()) }
func (s *shelf) path(l label) string   { return filepath.Join(s.folder(l.Day), l.fileName()) }

func (s *shelf) wants(l label) bool {
	held := s.days[l.Day][l.ID]
	return held == nil || held.damaged || held.Revision < l.Revision
}

func (s *shelf) place(sh sheet) {
	if s.days[sh.Day] == nil {
		s.days[sh.Day] = map[uint64]*slot{}
	}
	s.days[sh.Day][sh.ID] = &slot{sheet: sh}
}

// put keeps a sheet durably, unless it holds as late a revision.
func (s *shelf) put(sh sheet) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.wants(sh.label) {
		return nil
	}
	if s.dir != "" {
		if err := s.write(sh); err != nil {
			return err
		}
		if old := s.days[sh.Day][sh.ID]; old != nil && old.label != sh.label {
			_ = os.Remove(s.path(old.label)) // if it stays, load passes it over
		}
		sh.Data = nil
	}
	s.place(sh)
	return nil
}

func (s *shelf) write(sh sheet) error {
	folder := s.folder(sh.Day)
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	unfinished := filepath.Join(s.dir, "unfinished")
	if err := errors.Join(os.WriteFile(unfinished, sh.Data, 0o600), flush(unfinished)); err != nil {
		return err
	}
	if err := os.Rename(unfinished, s.path(sh.label)); err != nil {
		return err
	}
	return errors.Join(flush(folder), flush(s.dir))
}

func flush(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

// get returns the latest revision of a sheet, checked. One whose file has been deleted has no rows.
func (s *shelf) get(l label) (sh sheet, rows []row, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	held := s.days[l.Day][l.ID]
	if held == nil {
		return sh, nil, nil
	}
	if sh = held.sheet; s.dir != "" {
		sh.Data, err = os.ReadFile(s.path(sh.label))
	}
	if errors.Is(err, fs.ErrNotExist) {
		delete(s.days[l.Day], l.ID)
		return sheet{}, nil, nil
	}
	if err == nil {
		rows, err = decode(sh.Data)
	}
	if held.damaged = err != nil; held.damaged {
		return sheet{}, nil, fmt.Errorf("cannot read %s: %w", s.path(sh.label), err)
	}
	return sh, rows, nil
}

// list returns the slots of a span of days.
func (s *shelf) list(span Span) []slot {
	s.mu.Lock()
	defer s.mu.Unlock()
	var slots []slot
	for day, sheets := range s.days {
		if span.holds(day) {
			for _, held := range sheets {
				slots = append(slots, *held)
			}
		}
	}
	return slots
}

// dropOldest removes one day, if there is one before keep.
func (s *shelf) dropOldest(keep Day) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	oldest := slices.Min(append(slices.Collect(maps.Keys(s.days)), keep))
	if oldest == keep {
		return nil
	}
	delete(s.days, oldest)
	if s.dir == "" {
		return nil
	}
	return os.RemoveAll(s.folder(oldest))
}
