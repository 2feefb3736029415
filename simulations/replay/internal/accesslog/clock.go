package accesslog

import (
	"bytes"
	"time"
)

// Times outside these years are slips, and beyond what counters hold.
const (
	firstYear = 1990
	lastYear  = 2100
)

// layouts are tried in order. Each also takes a fraction of a second, and a time without a zone is in UTC.
var layouts = []string{
	"02/Jan/2006:15:04:05 -0700",
	time.RFC3339,
	"2006-01-02T15:04:05Z0700",
	"2006-01-02 15:04:05Z07:00",
	"2006-01-02 15:04:05 -0700",
	"2006-01-02T15:04:05",
	time.DateTime,
	"02/Jan/2006:15:04:05",
}

// A clock reads timestamps. It remembers the latest, and its layout, since the next is mostly alike.
type clock struct {
	text   []byte
	at     int64
	layout int
}

func (c *clock) parse(text []byte) (at int64, ok bool) {
	if len(text) > 0 && bytes.Equal(text, c.text) {
		return c.at, true
	}
	t, ok := parseUnix(text)
	for i := 0; i < len(layouts) && !ok; i++ {
		var err error
		if t, err = time.ParseInLocation(layouts[c.layout], view(text), time.UTC); err != nil {
			c.layout = (c.layout + 1) % len(layouts)
		}
		ok = err == nil
	}
	if !ok || t.UTC().Year() < firstYear || t.UTC().Year() > lastYear {
		return 0, false
	}
	c.text, c.at = append(c.text[:0], text...), t.UnixNano()
	return c.at, true
}

// parseUnix reads seconds, with or without a fraction, or whole milli-, micro- or nanoseconds.
func parseUnix(text []byte) (time.Time, bool) {
	const secondDigits, nanoDigits = 10, 9
	seconds, fraction, dotted := bytes.Cut(text, []byte("."))
	if !dotted && len(text) > secondDigits && (len(text)-secondDigits)%3 == 0 {
		seconds, fraction = text[:secondDigits], text[secondDigits:]
	}
	if len(seconds) > secondDigits {
		return time.Time{}, false
	}
	fraction = fraction[:min(len(fraction), nanoDigits)]
	sec, secOK := whole(seconds)
	nsec, nsecOK := whole(fraction)
	for range nanoDigits - len(fraction) {
		nsec *= 10
	}
	return time.Unix(sec, nsec), secOK && nsecOK
}

func whole(digits []byte) (n int64, ok bool) {
	for _, digit := range digits {
		if digit < '0' || digit > '9' {
			return 0, false
		}
		n = n*10 + int64(digit-'0')
	}
	return n, true
}
