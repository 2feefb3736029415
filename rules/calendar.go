package rules

import (
	"cmp"
	"time"
	_ "time/tzdata" // quotas must renew on time on a machine with no zone files
)

// Calendar is the unit of a limit that renews on a calendar.
type Calendar uint8

// The calendar units. A limit without one has a period of fixed length.
const (
	NoCalendar Calendar = iota
	Day
	Week
	Month
	Year
)

// Window returns the window that holds now, as start <= now < end in Unix nanoseconds.
//
// A period of fixed length is aligned to the policy's Anchor. Calendar windows begin at midnight in the
// policy's zone, and weeks on Monday. Months and years begin on the date, read in UTC, of anchor or else
// of the policy's Anchor, or on the last day of a month that is too short for it.
// A policy without a period has an empty window.
func (p Policy) Window(now, anchor int64) (start, end int64) {
	if p.Limit.Calendar != NoCalendar {
		return p.calendarWindow(now, cmp.Or(anchor, p.Anchor))
	}
	period := int64(p.Limit.Period)
	if period == 0 {
		return now, now
	}
	start = now - ((now-p.Anchor)%period+period)%period
	return start, start + period
}

func (p Policy) calendarWindow(now, anchor int64) (start, end int64) {
	zone := cmp.Or(p.Zone, time.UTC)
	today, billing := time.Unix(0, now).In(zone), time.Unix(0, anchor).UTC()
	boundary := func(n int) int64 { return dayStart(p.Limit.Calendar.firstDay(today, billing, n), zone) }
	start = boundary(0)
	if start > now {
		return boundary(-1), start
	}
	// Clocks that go back across midnight repeat the end of a day that is already over.
	if end = boundary(1); end <= now {
		return end, boundary(2)
	}
	return start, end
}

// firstDay returns, as a date in UTC, the first day of the window n units on from today's.
func (c Calendar) firstDay(today, billing time.Time, n int) time.Time {
	year, month, d := today.Date()
	switch c {
	case Week:
		return date(year, month, d-(int(today.Weekday())+6)%7+7*n)
	case Month:
		return dayOrLast(year, month+time.Month(n), billing.Day())
	case Year:
		return dayOrLast(year+n, billing.Month(), billing.Day())
	default:
		return date(year, month, d+n)
	}
}

func date(year int, month time.Month, d int) time.Time {
	return time.Date(year, month, d, 0, 0, 0, 0, time.UTC)
}

func dayOrLast(year int, month time.Month, d int) time.Time {
	return date(year, month, min(d, date(year, month+1, 0).Day()))
}

// dayStart returns the first instant at which the clocks of zone show the date or a later one.
// time.Date promises no such thing where midnight is skipped or comes twice.
func dayStart(date time.Time, zone *time.Location) int64 {
	for t := date.Add(-day).In(zone); ; {
		_, offset := t.Zone()
		midnight := date.Add(-time.Duration(offset) * time.Second)
		_, change := t.ZoneBounds()
		if !change.After(t) || midnight.Before(change) {
			return max(midnight.UnixNano(), t.UnixNano())
		}
		t = change
	}
}
