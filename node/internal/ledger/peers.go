package ledger

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/tidegate/tidegate/region"
)

// batchSize is the most bytes of sheets in a message, unless one sheet alone is larger.
const batchSize = 1 << 20

// A Peer is another node, and the way to its [Ledger.Answer].
type Peer struct {
	Region string
	Ask    func(ctx context.Context, question []byte) ([]byte, error)
}

// A Want says what a pull is for.
type Want struct {
	Span
	Report bool   `json:"report,omitempty"` // the peer saves first, and says whether it withholds usage
	Rule   string `json:"rule,omitempty"`   // of the report; "" for all
}

// A question has one of Survey, Fetch and Keep.
type question struct {
	Region string `json:"region"` // of the node that asks

	Survey *Want `json:"survey,omitempty"` // which days do you have?

	Fetch *Day              `json:"fetch,omitempty"` // send what I lack of this day
	Have  map[uint64]uint64 `json:"have,omitempty"`  // revisions by ID

	Keep []sheet `json:"keep,omitempty"` // I am stopping
}

type answer struct {
	Digests  map[Day]uint64 `json:"digests,omitempty"`
	Withheld bool           `json:"withheld,omitempty"` // there are sheets that stay in the region

	Sheets []sheet `json:"sheets,omitempty"`
	More   bool    `json:"more,omitempty"`
}

// shares reports whether a sheet may pass between this node and one in that region.
func (l *Ledger) shares(sh label, region string) bool {
	return !sh.Regional || sh.Region == region && region == l.region
}

// Answer answers a peer's question.
func (l *Ledger) Answer(now time.Time, message []byte) ([]byte, error) {
	var q question
	body, err := cutHeader(message)
	if err == nil {
		err = json.Unmarshal(body, &q)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read a question about usage: %w", err)
	}
	var a answer
	switch {
	case q.Survey != nil:
		if q.Survey.Report {
			err = l.Save(now)
			a.Withheld = l.withholds(*q.Survey, q.Region)
		}
		a.Digests = l.digests(q.Survey.Span, q.Region)
	case q.Fetch != nil:
		a = l.fetch(q)
	default:
		err = l.keep(q.Keep)
	}
	if err != nil {
		return nil, err
	}
	return json.Marshal(a)
}

// digests sums up, for each day, the sheets that may pass to and from a region.
func (l *Ledger) digests(span Span, region string) map[Day]uint64 {
	digests := map[Day]uint64{}
	for _, held := range l.shelf.list(span) {
		if l.shares(held.label, region) && !held.damaged {
			digests[held.Day] += (held.ID | 1) * (2*held.Revision + 1) // IDs are random
		}
	}
	return digests
}

// withholds reports whether a report made in that region would lack usage that stays in this one.
func (l *Ledger) withholds(want Want, region string) bool {
	return slices.ContainsFunc(l.shelf.list(want.Span), func(held slot) bool {
		if l.shares(held.label, region) {
			return false
		}
		_, rows, err := l.shelf.get(held.label)
		return err != nil || slices.ContainsFunc(rows, func(r row) bool { return r.Rule == cmp.Or(want.Rule, r.Rule) })
	})
}

func (l *Ledger) fetch(q question) (a answer) {
	size := 0
	for _, held := range l.shelf.list(Span{*q.Fetch, *q.Fetch}) {
		if held.Revision <= q.Have[held.ID] || !l.shares(held.label, q.Region) {
			continue
		}
		sh, _, _ := l.shelf.get(held.label) // a damaged one is this node's to replace or report
		if sh.Data == nil {
			continue
		}
		if size += len(sh.Data); size > batchSize && len(a.Sheets) > 0 {
			a.More = true
			break
		}
		a.Sheets = append(a.Sheets, sh)
	}
	return a
}

func (l *Ledger) keep(sheets []sheet) error {
	for _, sh := range sheets {
		_, err := decode(sh.Data)
		if err = cmp.Or(err, region.Check(sh.Region)); err != nil {
			return fmt.Errorf("cannot read a peer's usage of %s: %w", sh.Day, err)
		}
		if err := l.shelf.put(sh); err != nil {
			return err
		}
	}
	return nil
}

func (l *Ledger) ask(ctx context.Context, peer Peer, q question) (a answer, err error) {
	q.Region = l.region
	body, _ := json.Marshal(q) // numbers, strings and bytes
	reply, err := peer.Ask(ctx, append([]byte(header), body...))
	if err == nil {
		err = json.Unmarshal(reply, &a)
	}
	return a, err
}

// Pulled says what came of a pull.
type Pulled struct {
	Bytes    int
	Withheld bool // the peer has usage that stays in its region
}

// Pull copies what a peer has of some days and this ledger lacks, the latest first.
func (l *Ledger) Pull(ctx context.Context, peer Peer, want Want) (Pulled, error) {
	theirs, err := l.ask(ctx, peer, question{Survey: &want})
	if err != nil {
		return Pulled{}, err
	}
	pulled, ours := Pulled{Withheld: theirs.Withheld}, l.digests(want.Span, peer.Region)
	for _, day := range slices.Backward(slices.Sorted(maps.Keys(theirs.Digests))) {
		if theirs.Digests[day] != ours[day] {
			bytes, err := l.pullDay(ctx, peer, day)
			if pulled.Bytes += bytes; err != nil {
				return pulled, err
			}
		}
	}
	return pulled, nil
}

func (l *Ledger) pullDay(ctx context.Context, peer Peer, day Day) (bytes int, err error) {
	have := l.revisions(day)
	for {
		a, err := l.ask(ctx, peer, question{Fetch: &day, Have: have})
		if err = errors.Join(err, l.keep(a.Sheets)); err != nil {
			return bytes, err
		}
		for _, sh := range a.Sheets {
			bytes += len(sh.Data)
			have[sh.ID] = math.MaxUint64 // or sheets that keep changing would keep this going
		}
		if !a.More {
			return bytes, nil
		}
	}
}

func (l *Ledger) revisions(day Day) map[uint64]uint64 {
	have := map[uint64]uint64{}
	for _, held := range l.shelf.list(Span{day, day}) {
		if !held.damaged {
			have[held.ID] = held.Revision
		}
	}
	return have
}

// Bequest returns a function that gives a peer the sheets that this process still writes on, as they
// are now, whether or not they could be saved.
func (l *Ledger) Bequest() func(context.Context, Peer) error {
	l.Collect()
	var sheets []sheet
	for _, d := range l.drafts() {
		sheets = append(sheets, l.seal(d))
	}
	return func(ctx context.Context, peer Peer) error {
		rest := slices.DeleteFunc(slices.Clone(sheets), func(sh sheet) bool { return !l.shares(sh.label, peer.Region) })
		for len(rest) > 0 {
			count := 1
			for size := len(rest[0].Data); count < len(rest) && size+len(rest[count].Data) <= batchSize; count++ {
				size += len(rest[count].Data)
			}
			if _, err := l.ask(ctx, peer, question{Keep: rest[:count]}); err != nil {
				return err
			}
			rest = rest[count:]
		}
		return nil
	}
}
