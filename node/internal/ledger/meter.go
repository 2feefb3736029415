package ledger

import (
	"sync"
	"time"
)

// A Day is a UTC date, counted from 1970.
type Day int32

const dayLength = 24 * time.Hour

// DayOf returns the day of an instant in Unix nanoseconds.
func DayOf(now int64) Day { return Day(now / int64(dayLength)) }

func dayAt(t time.Time) Day { return Day(t.Unix() / int64(dayLength.Seconds())) }

func (d Day) time() time.Time { return time.Unix(int64(d)*int64(dayLength.Seconds()), 0).UTC() }

func (d Day) String() string { return d.time().Format(time.DateOnly) }

// An Account is what usage is counted under.
type Account struct {
	Consumer string `json:"consumer"`
	Plan     string `json:"plan"`
	Rule     string `json:"rule"`
}

// Counts are an account's usage, or a change to it.
type Counts struct {
	Requests int64 `json:"requests"` // that were let through
	Refused  int64 `json:"refused"`  // by this rule
	Cost     int64 `json:"cost"`     // in the rule's units
}

func (c *Counts) add(more Counts) {
	c.Requests += more.Requests
	c.Refused += more.Refused
	c.Cost += more.Cost
}

// An Entry says where counts belong.
type Entry struct {
	Account
	Day      Day
	Regional bool // the counts must not leave this region
}

type posting struct {
	Entry
	Counts
}

// A meter gathers counts between two collections. Callers spread over its shards, so that a busy
// consumer is no point of contention.
type meter [32]struct {
	mu       sync.Mutex
	index    map[Entry]int
	postings []posting
	_        [24]byte // fills the cache line
}

// Add counts usage. A goroutine keeps to one stripe, which may be any number. Add waits for no I/O.
func (l *Ledger) Add(stripe uint32, e Entry, c Counts) {
	s := &l.meter[stripe%uint32(len(l.meter))]
	s.mu.Lock()
	if i, ok := s.index[e]; ok {
		s.postings[i].add(c)
	} else {
		s.index[e] = len(s.postings)
		s.postings = append(s.postings, posting{e, c})
	}
	s.mu.Unlock()
}

func (m *meter) init() {
	for i := range m {
		m[i].index = map[Entry]int{}
	}
}

// drain empties the meter, and calls post with no lock held.
func (m *meter) drain(post func(posting)) {
	var taken []posting
	for i := range m {
		s := &m[i]
		s.mu.Lock()
		taken = append(taken[:0], s.postings...)
		clear(s.index)
		clear(s.postings)
		s.postings = s.postings[:0]
		s.mu.Unlock()
		for _, p := range taken {
			post(p)
		}
	}
}
