package rules

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/tidegate/tidegate/rules/yamlfile"
)

// Bounds on a limit.
const (
	MaxCount  = 1_000_000_000_000_000
	MinPeriod = time.Millisecond
	MaxPeriod = 10 * 366 * day
)

const day = 24 * time.Hour

// A Limit is a number of requests, or of units of cost, per period.
type Limit struct {
	Count     int64
	Period    time.Duration // nominal when Calendar is set
	Calendar  Calendar
	Unlimited bool
}

// A unit of time is written as its symbol, its word or an alias. Only the word stands for the calendar.
type unit struct {
	symbol, word, alias string
	length              time.Duration
	calendar            Calendar
}

var units = []unit{
	{"", "year", "yr", 365 * day, Year},
	{"", "month", "mo", 30 * day, Month},
	{"w", "week", "", 7 * day, Week},
	{"d", "day", "", day, Day},
	{"h", "hour", "hr", time.Hour, NoCalendar},
	{"m", "minute", "min", time.Minute, NoCalendar},
	{"s", "second", "sec", time.Second, NoCalendar},
	{"ms", "millisecond", "", time.Millisecond, NoCalendar},
}

var (
	limitSyntax  = regexp.MustCompile(`^(\d+|\d{1,3}(?:[,_]\d{3})+)\s*(?:r|reqs?|requests?)?\s*(?:/|\sper\s)\s*(\S.*)$`)
	periodSyntax = regexp.MustCompile(`^(\d*)\s*([a-z]+)$`)
)

// ParseLimit reads a limit such as 100/minute, 10/s, 100r/m, 5/15m, "100 per hour" or unlimited.
func ParseLimit(text string) (Limit, error) {
	plain := strings.ToLower(strings.TrimSpace(text))
	if plain == "unlimited" {
		return Limit{Unlimited: true}, nil
	}
	parts := limitSyntax.FindStringSubmatch(plain)
	if parts == nil {
		return Limit{}, fmt.Errorf("%s is not a limit: write a whole number and a period, like 100/minute or 5/15m, or unlimited", yamlfile.Quote(text))
	}
	count, err := strconv.ParseInt(strings.NewReplacer(",", "", "_", "").Replace(parts[1]), 10, 64)
	if err != nil || count > MaxCount {
		return Limit{}, fmt.Errorf("%s is too high: a limit counts up to %d", yamlfile.Quote(text), int64(MaxCount))
	}
	period, calendar, err := parsePeriod(parts[2])
	if err != nil {
		return Limit{}, fmt.Errorf("%s is not a limit: %w", yamlfile.Quote(text), err)
	}
	return Limit{Count: count, Period: period, Calendar: calendar}, nil
}

// parsePeriod reads a unit with an optional multiplier, or a Go duration such as 1h30m.
func parsePeriod(text string) (time.Duration, Calendar, error) {
	outOfRange := func() (time.Duration, Calendar, error) {
		return 0, NoCalendar, fmt.Errorf("%s is not a time from 1ms to 10 years, like 30s, 15m, 1h30m or 7d", yamlfile.Quote(text))
	}
	parts := periodSyntax.FindStringSubmatch(text)
	if parts == nil {
		if d, err := time.ParseDuration(text); err == nil && MinPeriod <= d && d <= MaxPeriod {
			return d, NoCalendar, nil
		}
		return outOfRange()
	}
	u, err := findUnit(parts[2])
	if err != nil {
		return 0, NoCalendar, err
	}
	if parts[1] == "" || parts[1] == "1" && parts[2] != u.symbol {
		return u.length, u.calendar, nil
	}
	if u.symbol == "" {
		return 0, NoCalendar, fmt.Errorf("%ss differ in length: write one %[1]s, or a number of days like 90d", u.word)
	}
	n, err := strconv.ParseInt(parts[1], 10, 64)
	if err != nil || n < 1 || n > int64(MaxPeriod/u.length) {
		return outOfRange()
	}
	return time.Duration(n) * u.length, NoCalendar, nil
}

func findUnit(name string) (unit, error) {
	var words []string
	for _, u := range units {
		if singular := strings.TrimSuffix(name, "s"); name == u.symbol || singular == u.word || singular == u.alias && u.alias != "" {
			return u, nil
		}
		words = append(words, u.word)
	}
	return unit{}, yamlfile.Unknown("unit", name, words)
}

// String returns the limit in a form that ParseLimit reads back. A concurrency has no period and is only a number.
func (l Limit) String() string {
	switch {
	case l.Unlimited:
		return "unlimited"
	case l.Period == 0:
		return strconv.FormatInt(l.Count, 10)
	}
	return fmt.Sprintf("%d/%s", l.Count, l.per())
}

// per names the period.
func (l Limit) per() string {
	for _, u := range units {
		if l.Period == u.length && l.Calendar == u.calendar {
			return u.word
		}
	}
	return formatDuration(l.Period)
}

func formatDuration(d time.Duration) string {
	if d == 0 {
		return "0s"
	}
	for _, u := range units {
		if u.symbol != "" && u.length <= day && d%u.length == 0 {
			return fmt.Sprintf("%d%s", d/u.length, u.symbol)
		}
	}
	return d.String()
}

// MarshalText implements encoding.TextMarshaler.
func (l Limit) MarshalText() ([]byte, error) { return []byte(l.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (l *Limit) UnmarshalText(text []byte) (err error) {
	*l, err = ParseLimit(string(text))
	return err
}

// SourceForLimit returns a rules file whose one rule, "default", gives each address the limit.
func SourceForLimit(limit string) ([]byte, error) {
	l, err := ParseLimit(limit)
	if err != nil {
		return nil, err
	}
	return fmt.Appendf(nil, "rules:\n  - name: default\n    key: ip\n    limit: %s\n", l), nil
}
