// Package draft collects the rules that an importer finds, with what it could not carry over, and
// writes them as a rules file.
package draft

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/tidegate/tidegate/rules"
	"github.com/tidegate/tidegate/rules/convert/internal/source"
	"github.com/tidegate/tidegate/rules/convert/internal/traffic"
)

// A Rule is a limit of the original in tidegate's terms. Zero values are tidegate's defaults.
type Rule struct {
	At    source.Pos
	About string // the original, in a few words
	Name  string // a wish: it is made valid and unique

	// Rules with the same Counter share their counts. It is only compared, never written.
	Counter string

	Key       []string
	OnMissing rules.OnMissing

	Limit     rules.Limit // without a period, a concurrency
	Algorithm rules.Algorithm
	Burst     int64
	Anchor    time.Time // where fixed windows start
	MaxDelay  time.Duration
	Shadow    bool

	Cost       int64
	CostHeader string
	Statuses   []string // the answers that are counted

	Status int
	Body   string

	scope traffic.Scope
}

// A Finding is something to know about a line of the original.
type Finding struct {
	source.Pos
	Message string
	Gap     bool
}

// A Draft is a rules file in the making.
type Draft struct {
	// KeyHeader and KeyQuery are where clients put their API key, if not in X-API-Key.
	KeyHeader, KeyQuery string

	rules    []Rule
	findings []Finding
	known    map[Finding]bool
	added    int
}

// Gap records something that the rules do not do as the original did.
func (d *Draft) Gap(at source.Pos, format string, args ...any) {
	d.record(Finding{at, printable(fmt.Sprintf(format, args...)), true})
}

// Note records an assumption, or a difference that is of no consequence on one node.
func (d *Draft) Note(at source.Pos, format string, args ...any) {
	d.record(Finding{at, printable(fmt.Sprintf(format, args...)), false})
}

func (d *Draft) record(f Finding) {
	if d.known == nil {
		d.known = map[Finding]bool{}
	}
	if !d.known[f] {
		d.known[f], d.findings = true, append(d.findings, f)
	}
}

// Templated records the lines of a template that were left out.
func (d *Draft) Templated(lines []source.Pos) {
	for _, at := range lines {
		d.Gap(at, "this statement of a template is ignored; render the template and import the result")
	}
}

// Whole reads a whole number that is at least least. If text is none, that is a gap.
func (d *Draft) Whole(at source.Pos, what, text string, least int64) (int64, bool) {
	n, err := strconv.ParseInt(strings.TrimSuffix(strings.TrimSpace(text), ".0"), 10, 64)
	if err != nil || n < least || n > rules.MaxCount {
		d.Gap(at, "%s is %.60q, not a whole number from %d up, so this limit is left out", what, text, least)
		return 0, false
	}
	return n, true
}

// Seconds reads a period in seconds. If text is none, that is a gap.
func (d *Draft) Seconds(at source.Pos, what, text string) (time.Duration, bool) {
	n, ok := d.Whole(at, what, text, 1)
	return Times(n, time.Second), ok
}

// Times multiplies a unit of time without overflowing. A result past rules.MaxPeriod stays past it.
func Times(n int64, unit time.Duration) time.Duration {
	return time.Duration(min(n, int64(rules.MaxPeriod/unit)+1)) * unit
}

// Add applies a rule to a set of requests. That may take several rules, which then share their counts.
func (d *Draft) Add(r Rule, requests traffic.Set) {
	d.added++
	r.Counter = cmp.Or(r.Counter, fmt.Sprint("\x00", d.added))
	if len(requests) == 0 {
		d.Note(r.At, "no request reaches this limit, so it needs no rule")
	}
	for _, scope := range requests {
		part := r
		part.scope = scope
		if scope.Inexact() {
			d.Gap(r.At, "the requests under this limit cannot be selected exactly; its rule is in shadow mode until you have checked its match")
			part.Shadow, part.Counter = true, fmt.Sprint("\x00doubtful", d.added) // it must not spend what others enforce
		}
		d.rules = append(d.rules, part)
	}
}

// AddPooled is Add for a gateway that counts all requests that lack the key together.
func (d *Draft) AddPooled(r Rule, requests traffic.Set) {
	var field traffic.Field
	if len(r.Key) == 1 && (strings.HasPrefix(r.Key[0], "header:") || strings.HasPrefix(r.Key[0], "query:")) {
		field, _ = traffic.FieldOf(r.Key[0])
	}
	if field == "" {
		d.Add(r, requests)
		return
	}
	r.OnMissing = rules.MissingSkip
	d.Add(r, requests)
	if keyless := requests.And(traffic.Of(traffic.Has(field)).Not()); len(keyless) > 0 {
		r.About = "requests without " + r.Key[0] + " share one count"
		r.Name, r.Key, r.OnMissing = r.Name+"-keyless", []string{"none"}, rules.MissingByIP
		d.Add(r, keyless)
	}
}

// Per is a limit of count in a period of fixed length.
func Per(count int64, period time.Duration) rules.Limit {
	return rules.Limit{Count: count, Period: period}
}

// Sliding is the algorithm for a window that looks back from each request: the exact one, unless
// its log would be long.
func Sliding(count int64) rules.Algorithm {
	if count > 1000 {
		return rules.SlidingWindow
	}
	return rules.SlidingLog
}

// StartingAt returns the Anchor for windows of a length that are counted from start. It is zero
// where they fall on the epoch, as they do by default.
func StartingAt(start time.Time, length time.Duration) time.Time {
	seconds := max(int64(length/time.Second), 1)
	phase := (start.Unix()%seconds + seconds) % seconds
	switch {
	case phase == 0:
		return time.Time{}
	case start.Unix() < 0:
		return time.Unix(phase, 0)
	}
	return start
}

var notInName = regexp.MustCompile(`[^A-Za-z0-9_.]+`)

// Slug makes text fit to be the name of a rule or a plan.
func Slug(text string) string {
	const longest = 60
	slug := notInName.ReplaceAllString(text, "-")
	slug = cmp.Or(strings.Trim(slug[:min(len(slug), longest)], "-."), "limit")
	if strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII }) {
		// Names in other scripts would otherwise all come to the same.
		slug += fmt.Sprintf("-%08x", crc32.ChecksumIEEE([]byte(text)))
	}
	return slug
}

// A namer hands out unique names.
type namer map[string]int

func (n namer) name(wish string) string {
	wish = Slug(wish)
	name := wish
	for n[name] > 0 {
		n[wish]++
		name = fmt.Sprintf("%s-%d", wish, n[wish])
	}
	n[name] = 1
	return name
}
