package ledger

import (
	"cmp"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
)

// MaxLines bounds a report, which is put together in memory.
const MaxLines = 1_000_000

// What may keep a report from being made.
var (
	ErrBadQuery = errors.New("bad query")
	ErrDamaged  = errors.New("no peer that answered has a copy; delete the file to report without it")
)

// A Query chooses usage and how to add it up. An empty field has its default.
type Query struct {
	From, To string // each a day or a month, both included; the present month, and until today
	By       string // day, month or total; month

	Consumer, Region, Rule string // only these
}

// Span returns the days that the query asks for, of those that are kept.
func (q Query) Span(now time.Time) (Span, error) {
	if !slices.Contains([]string{"", "day", "month", "total"}, q.By) {
		return Span{}, fmt.Errorf("%w: by is day, month or total, not %.40q", ErrBadQuery, q.By)
	}
	today := dayAt(now)
	to, err := parsePeriod("to", cmp.Or(q.To, today.String()))
	if err != nil {
		return Span{}, err
	}
	from, err := parsePeriod("from", cmp.Or(q.From, to.From.time().Format(monthLayout)))
	switch kept := Kept(now); {
	case err != nil:
		return Span{}, err
	case from.From > to.To:
		return Span{}, fmt.Errorf("%w: from is %s, which is after %s", ErrBadQuery, from.From, to.To)
	case from.From < kept.From:
		return Span{}, fmt.Errorf("%w: from is %s, and usage is kept from %s", ErrBadQuery, from.From, kept.From)
	}
	return Span{from.From, to.To}, nil
}

const monthLayout = "2006-01"

func parsePeriod(name, text string) (Span, error) {
	if day, err := time.Parse(time.DateOnly, text); err == nil {
		return Span{dayAt(day), dayAt(day)}, nil
	}
	month, err := time.Parse(monthLayout, text)
	if err != nil {
		return Span{}, fmt.Errorf("%w: %s is a day such as 2027-01-31 or a month such as 2027-01, not %.40q", ErrBadQuery, name, text)
	}
	return monthOf(dayAt(month)), nil
}

func monthOf(day Day) Span {
	first := day.time().AddDate(0, 0, 1-day.time().Day())
	return Span{dayAt(first), dayAt(first.AddDate(0, 1, -1))}
}

// period is the part of span whose line holds a day.
func (q Query) period(span Span, day Day) Span {
	switch q.By {
	case "day":
		return Span{day, day}
	case "total":
		return span
	}
	month := monthOf(day)
	return Span{max(month.From, span.From), min(month.To, span.To)}
}

// A Line is one account's usage in one region and period.
type Line struct {
	From string `json:"from"` // the period's first day
	To   string `json:"to"`   // and its last
	Account
	Region string `json:"region"`
	Counts
}

// Report adds up the saved sheets of a span of days, sorted by period, consumer, region, rule and plan.
func (l *Ledger) Report(ctx context.Context, span Span, q Query) ([]Line, error) {
	lines, places := []Line{}, map[Line]int{}
	for _, held := range l.shelf.list(span) {
		if held.Region != cmp.Or(q.Region, held.Region) {
			continue
		}
		_, rows, err := l.shelf.get(held.label)
		if err != nil {
			return nil, fmt.Errorf("%w: %w", err, ErrDamaged)
		}
		period := q.period(span, held.Day)
		key := Line{From: period.From.String(), To: period.To.String(), Region: held.Region}
		for _, r := range rows {
			if r.Consumer != cmp.Or(q.Consumer, r.Consumer) || r.Rule != cmp.Or(q.Rule, r.Rule) {
				continue
			}
			key.Account = r.Account
			place, known := places[key]
			if !known {
				place, places[key] = len(lines), len(lines)
				lines = append(lines, key)
			}
			lines[place].add(r.Counts)
		}
		if len(lines) > MaxLines {
			return nil, fmt.Errorf("%w: the report has over %d lines; ask for fewer days, one region or one rule", ErrBadQuery, MaxLines)
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
	}
	slices.SortFunc(lines, func(a, b Line) int {
		return cmp.Or(strings.Compare(a.From, b.From), strings.Compare(a.Consumer, b.Consumer),
			strings.Compare(a.Region, b.Region), strings.Compare(a.Rule, b.Rule), strings.Compare(a.Plan, b.Plan))
	})
	return lines, nil
}

// WriteCSV writes lines under a header.
func WriteCSV(to io.Writer, lines []Line) error {
	w := csv.NewWriter(to)
	_ = w.Write([]string{"from", "to", "consumer", "plan", "rule", "region", "requests", "refused", "cost"}) // w keeps its error
	for _, l := range lines {
		_ = w.Write(l.appendCells([]string{l.From, l.To, asText(l.Consumer), asText(l.Plan), asText(l.Rule), l.Region}))
	}
	w.Flush()
	return w.Error()
}

// asText keeps a spreadsheet from taking a name for a formula. A name that begins with the mark gets
// one too, so that removing one always gives the name back.
func asText(name string) string {
	if start := strings.TrimLeft(name, " "); start != "" && strings.ContainsAny(start[:1], "=+-@'\t\r\n") {
		return "'" + name
	}
	return name
}
