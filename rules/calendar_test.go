package rules

import (
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestWindows(t *testing.T) {
	at := func(text string) int64 { n, _ := instant(text); return n }
	for _, c := range []struct{ fields, now, anchor, start, end string }{
		{"1/15m", "2027-01-03T10:20:00Z", "", "2027-01-03T10:15:00Z", "2027-01-03T10:30:00Z"},
		{"1/5h, anchor: 2030-01-01T00:10:00Z", "2029-12-31T18:00:00Z", "", "2029-12-31T14:10:00Z", "2029-12-31T19:10:00Z"},
		{"1/month", "2027-02-28T23:59:59Z", "", "2027-02-01", "2027-03-01"},
		{"1/month", "2028-02-29T12:00:00Z", "", "2028-02-01", "2028-03-01"},
		{"1/month", "2027-12-01", "", "2027-12-01", "2028-01-01"},
		{"1/week", "2027-01-03T12:00:00Z", "", "2026-12-28", "2027-01-04"},
		{"1/year, timezone: Asia/Tokyo", "2026-12-31T16:00:00Z", "", "2027-01-01T00:00:00+09:00", "2028-01-01T00:00:00+09:00"},
		{"1/day, timezone: Europe/Paris", "2027-03-28T12:00:00Z", "", "2027-03-28T00:00:00+01:00", "2027-03-29T00:00:00+02:00"},
		{"1/day, timezone: Europe/Paris", "2027-10-31T12:00:00Z", "", "2027-10-31T00:00:00+02:00", "2027-11-01T00:00:00+01:00"},
		// Midnight is skipped, midnight comes twice, and a whole day is skipped.
		{"1/day, timezone: America/Sao_Paulo", "2018-11-04T12:00:00Z", "", "2018-11-04T01:00:00-02:00", "2018-11-05T00:00:00-02:00"},
		{"1/day, timezone: America/Havana", "2023-11-05T12:00:00Z", "", "2023-11-05T00:00:00-04:00", "2023-11-06T00:00:00-05:00"},
		{"1/day, timezone: Pacific/Apia", "2011-12-29T12:00:00-10:00", "", "2011-12-29T00:00:00-10:00", "2011-12-31T00:00:00+14:00"},
		{"1/month", "2027-02-27", "2026-01-31", "2027-01-31", "2027-02-28"},
		{"1/month", "2027-03-30", "2026-01-31", "2027-02-28", "2027-03-31"},
		{"1/month, timezone: America/New_York", "2027-01-15T04:00:00Z", "2026-06-15", "2026-12-15T00:00:00-05:00", "2027-01-15T00:00:00-05:00"},
		{"1/month, anchor: 2026-01-10", "2027-03-30", "", "2027-03-10", "2027-04-10"},
		{"1/month, anchor: 2026-01-10", "2027-03-30", "2026-01-20", "2027-03-20", "2027-04-20"},
		{"1/year", "2027-06-01", "2024-02-29", "2027-02-28", "2028-02-29"},
	} {
		start, end := mustParse(t, file("name: r, limit: "+c.fields)).Rules[0].Policy("", "").Window(at(c.now), at(c.anchor))
		if start != at(c.start) || end != at(c.end) {
			t.Errorf("%s at %s: got %v to %v, want %s to %s", c.fields, c.now, time.Unix(0, start).UTC(), time.Unix(0, end).UTC(), c.start, c.end)
		}
	}
}

func TestWindowsTileTime(t *testing.T) {
	const zones = "UTC Europe/Paris America/Sao_Paulo America/Havana America/St_Johns Pacific/Apia Australia/Lord_Howe Africa/Cairo"
	rapid.Check(t, func(t *rapid.T) {
		p := mustParse(t, file("name: r, limit: 1/"+pick(t, "day week month year 7h")+", timezone: "+pick(t, zones))).Rules[0].Policy("", "")
		now := date(rapid.IntRange(2005, 2060).Draw(t, "year"), 1, 1).UnixNano()
		anchor := int64(rapid.IntRange(0, 1500).Draw(t, "anchor")) * int64(day)
		now, _ = p.Window(now, anchor)
		for i := 0; i < 400 && now < date(2100, 1, 1).UnixNano(); i++ {
			start, end := p.Window(now, anchor)
			for _, inside := range []int64{start + int64(30*time.Minute), end - 1} {
				if s, e := p.Window(inside, anchor); start != now || s != start || e != end {
					t.Fatalf("the window after %v is %v to %v", time.Unix(0, now), time.Unix(0, s), time.Unix(0, e))
				}
			}
			now = end
		}
	})
}
