// Package consumerfile reads lists of consumers as people export them: CSV from a spreadsheet or a
// database, a JSON array, or JSON Lines.
package consumerfile

import (
	"bytes"
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tidegate/tidegate/cluster/store"
	"github.com/tidegate/tidegate/rules"
)

// Bounds on a file, and on what is said about it.
const (
	maxErrors     = 1000
	maxColumns    = 1000
	maxRowSize    = 1 << 20
	maxIgnoredSay = 20
)

// A File is a list of consumers that the store will take.
type File struct {
	Added, Updated int // consumers that the store lacks, and has
	Keys           int
	Warnings       []string

	entries []entry
}

type entry struct {
	store.Consumer
	line int
}

// Consumers visits the consumers in the order of the file.
func (f *File) Consumers() iter.Seq[store.Consumer] {
	return func(yield func(store.Consumer) bool) {
		for i := 0; i < len(f.entries) && yield(f.entries[i].Consumer); i++ {
		}
	}
}

// A reader gathers a file's rows and faults.
type reader struct {
	File
	name     string
	errors   rules.Errors
	byName   map[string]int32        // into entries
	byKey    map[store.KeyHash]int32 // likewise
	ignored  map[string]bool         // columns
	repeated tally
}

// Read reads a file that is to be added to the live consumers, or to replace them. The error is a
// [rules.Errors] with every fault, and quotes no key.
func Read(name string, source []byte, live *store.Consumers, replace bool) (*File, error) {
	r := &reader{name: name, byName: map[string]int32{}, byKey: map[store.KeyHash]int32{}, ignored: map[string]bool{}}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), source)
	switch start := bytes.TrimSpace(text); {
	case err != nil:
		r.fail(1, err)
	case bytes.HasPrefix(start, []byte("[")), bytes.HasPrefix(start, []byte("{")):
		r.readJSON(text)
	case len(start) > 0:
		r.readCSV(text)
	}
	if len(r.entries) == 0 && len(r.errors) == 0 {
		r.failf(1, "there are no consumers in the file")
	}
	r.checkAgainst(live, replace)
	if len(r.errors) > 0 {
		slices.SortStableFunc(r.errors, func(a, b rules.Problem) int { return cmp.Compare(a.Line, b.Line) })
		return nil, r.errors
	}
	r.warnOf(r.repeated, "rows that repeat a name, and add their keys to that consumer")
	if names := slices.Sorted(maps.Keys(r.ignored)); len(names) > 0 {
		r.Warnings = append(r.Warnings, "columns that were ignored: "+strings.Join(names, ", "))
	}
	return new(r.File), nil
}

func (r *reader) fail(line int, err error) { r.failf(line, "%v", err) }

func (r *reader) failf(line int, format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	if len(r.errors) == maxErrors {
		message = fmt.Sprintf("there are more errors than these %d", maxErrors)
	}
	if !r.givenUp() {
		r.errors = append(r.errors, rules.Problem{File: r.name, Line: line, Message: message})
	}
}

func (r *reader) givenUp() bool { return len(r.errors) > maxErrors }

// add takes a consumer, or one more row of it: a join of consumers and keys has a row for each key.
func (r *reader) add(line int, c store.Consumer) {
	at, repeated := r.byName[c.Name]
	if !repeated {
		at = int32(len(r.entries))
		r.byName[c.Name], r.entries = at, append(r.entries, entry{c, line})
	}
	if len(r.entries) > store.MaxConsumers {
		r.failf(line, "the store holds at most %d consumers", store.MaxConsumers)
	}
	for k := range c.Keys() {
		if other, taken := r.byKey[k.Hash]; taken && other != at {
			r.failf(line, "%q has the same key as %q on line %d", c.Name, r.entries[other].Name, r.entries[other].line)
		}
		r.byKey[k.Hash] = at
	}
	if repeated {
		r.repeated.count(line)
		if err := r.entries[at].merge(c); err != nil {
			r.fail(line, err)
		}
	}
}

func (e *entry) merge(c store.Consumer) error {
	limits := maps.Collect(e.Limits())
	agree := cmp.Or(e.Plan, c.Plan) == cmp.Or(c.Plan, e.Plan) && cmp.Or(e.Anchor, c.Anchor).Equal(cmp.Or(c.Anchor, e.Anchor))
	for rule, limit := range c.Limits() {
		earlier, given := limits[rule]
		agree, limits[rule] = agree && (!given || earlier == limit), limit
	}
	if !agree {
		return fmt.Errorf("%q is on line %d too, with another plan, anchor or limit", c.Name, e.line)
	}
	keys := slices.Collect(e.Keys())
	for k := range c.Keys() {
		if !slices.Contains(keys, k) {
			keys = append(keys, k)
		}
	}
	e.Plan, e.Anchor, e.Revoked = cmp.Or(e.Plan, c.Plan), cmp.Or(e.Anchor, c.Anchor), e.Revoked && c.Revoked
	e.Consumer = e.WithKeys(keys...).WithLimits(limits)
	return e.Check()
}

func (r *reader) checkAgainst(live *store.Consumers, replace bool) {
	var keyless, revoked, rekeyed tally
	plans := map[string]bool{}
	for _, e := range r.entries {
		if !plans[e.Plan] && len(plans) == store.MaxPlans {
			r.failf(e.line, "there can be at most %d plans; give a consumer limits of its own instead", store.MaxPlans)
		}
		plans[e.Plan] = true

		keys, kept := 0, 0
		for k := range e.Keys() {
			keys++
			owner, taken := live.Owner(k.Hash)
			if owner == e.Name {
				kept++
			} else if _, listed := r.byName[owner]; taken && (listed || !replace) {
				r.failf(e.line, "a key of %q already belongs to %q", e.Name, owner)
			}
		}
		r.Keys += keys

		old, exists := live.ByName(e.Name)
		switch {
		case !exists && keys == 0 && !e.Revoked:
			keyless.count(e.line)
		case old.Revoked && !e.Revoked:
			revoked.count(e.line)
		case exists && keys > 0 && kept < len(slices.Collect(old.Keys())):
			rekeyed.count(e.line)
		}
		if exists {
			r.Updated++
		}
	}
	r.Added = len(r.entries) - r.Updated
	r.warnOf(keyless, "new consumers that have no key until it is rotated")
	r.warnOf(revoked, "revoked consumers that stay so until their key is rotated")
	r.warnOf(rekeyed, "consumers that lose a key which the file lacks")
}

// A tally counts the rows that one warning is about.
type tally struct{ rows, firstLine int }

func (t *tally) count(line int) { t.rows, t.firstLine = t.rows+1, cmp.Or(t.firstLine, line) }

func (r *reader) warnOf(t tally, what string) {
	if t.rows > 0 {
		r.Warnings = append(r.Warnings, fmt.Sprintf("%s: %d, the first on line %d", what, t.rows, t.firstLine))
	}
}
