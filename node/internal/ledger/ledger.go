// Package ledger keeps each consumer's usage by day, for billing.
//
// A process counts on sheets of its own, and saves each as a file. Nodes copy the latest revision of
// every sheet from each other, so a count is never added twice, needs no quorum, and outlives the node
// that made it. A report adds the sheets up.
package ledger

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	// KeptMonths is how many whole months are kept beside the present one.
	KeptMonths = 13

	// MaxAccounts bounds what one process keeps apart in a day. The rest count under no consumer.
	MaxAccounts = 2_000_000

	// lateness is how long a day stays open for requests that began in it.
	lateness = time.Hour
)

// A Ledger is safe for concurrent use.
type Ledger struct {
	meter  meter
	region string
	shelf  shelf
	saving sync.Mutex

	mu          sync.Mutex // never held during I/O
	books       map[bookKey]*book
	maxAccounts int
}

type bookKey struct {
	day      Day
	regional bool
}

// A book is the sheets that this process still writes on.
type book struct {
	places     map[Account]int32 // counted through all the drafts
	drafts     []*draft
	overflowed bool
}

type draft struct {
	label
	rows  []row
	saved uint64 // the revision on the shelf
}

// Open reads which sheets dir holds; with "" it keeps them in memory.
func Open(dir, region string) (*Ledger, error) {
	l := &Ledger{region: region, shelf: shelf{dir: dir}, books: map[bookKey]*book{}, maxAccounts: MaxAccounts}
	l.meter.init()
	if err := l.shelf.load(); err != nil {
		return nil, fmt.Errorf("cannot read the saved usage: %w", err)
	}
	return l, nil
}

// Collect moves what was added onto the sheets, which keeps the meter small. It does no I/O. It reports
// whether an open day has more accounts than are kept apart.
func (l *Ledger) Collect() (overflowed bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.meter.drain(l.post)
	for _, b := range l.books {
		overflowed = overflowed || b.overflowed
	}
	return overflowed
}

func (l *Ledger) post(p posting) {
	key := bookKey{p.Day, p.Regional}
	b := l.books[key]
	if b == nil {
		b = &book{places: map[Account]int32{}}
		l.books[key] = b
	}
	account := Account{clip(p.Consumer), clip(p.Plan), p.Rule}
	place, known := b.places[account]
	if !known && len(b.places) >= l.maxAccounts {
		account, b.overflowed = Account{Rule: p.Rule}, true
		place, known = b.places[account]
	}
	if !known {
		place = b.open(account, label{Day: p.Day, Region: l.region, Regional: p.Regional})
	}
	d := b.drafts[place/sheetRows]
	d.rows[place%sheetRows].add(p.Counts)
	d.Revision++
}

func clip(name string) string { return name[:min(len(name), maxName)] }

func (b *book) open(account Account, kind label) (place int32) {
	if place = int32(len(b.places)); place%sheetRows == 0 {
		kind.ID = rand.Uint64()
		b.drafts = append(b.drafts, &draft{label: kind})
	}
	// The names may be parts of something large.
	account.Consumer, account.Plan = strings.Clone(account.Consumer), strings.Clone(account.Plan)
	last := b.drafts[len(b.drafts)-1]
	last.rows = append(last.rows, row{Account: account})
	b.places[account] = place
	return place
}

// Save makes all that was added durable. What it fails to save, the next call tries again.
func (l *Ledger) Save(now time.Time) error {
	l.saving.Lock()
	defer l.saving.Unlock()
	l.Collect()
	var failure error
	for _, d := range l.drafts() {
		failure = cmp.Or(failure, l.save(d))
	}
	l.closeBooks(dayAt(now.Add(-lateness)))
	if failure != nil {
		return fmt.Errorf("cannot save the usage: %w", failure)
	}
	return nil
}

func (l *Ledger) drafts() (all []*draft) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, b := range l.books {
		all = append(all, b.drafts...)
	}
	return all
}

func (l *Ledger) save(d *draft) error {
	if !l.unsaved(d) {
		return nil
	}
	sh := l.seal(d)
	err := l.shelf.put(sh)
	if err == nil {
		d.saved = sh.Revision
	}
	return err
}

func (l *Ledger) unsaved(d *draft) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return d.saved != d.Revision
}

func (l *Ledger) seal(d *draft) sheet {
	l.mu.Lock()
	label, rows := d.label, slices.Clone(d.rows)
	l.mu.Unlock()
	return sheet{label, encode(rows)}
}

// closeBooks frees the saved books of days before today.
func (l *Ledger) closeBooks(today Day) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for key, b := range l.books {
		if key.day < today && !slices.ContainsFunc(b.drafts, func(d *draft) bool { return d.saved != d.Revision }) {
			delete(l.books, key)
		}
	}
}

// Expire removes the oldest day that is no longer kept. One at a time leaves room to notice a clock
// that is years ahead.
func (l *Ledger) Expire(now time.Time) error { return l.shelf.dropOldest(Kept(now).From) }

// A Span is the days from one to another, both included.
type Span struct {
	From Day `json:"from"`
	To   Day `json:"to"`
}

func (s Span) holds(day Day) bool { return s.From <= day && day <= s.To }

// Kept is the days that a node keeps. A peer's clock may be in the next.
func Kept(now time.Time) Span {
	year, month, _ := now.UTC().Date()
	return Span{dayAt(time.Date(year, month-KeptMonths, 1, 0, 0, 0, 0, time.UTC)), dayAt(now) + 1}
}

// Recent is the days whose sheets may still change.
func Recent(now time.Time) Span { return Span{dayAt(now) - 1, dayAt(now) + 1} }
