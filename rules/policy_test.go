package rules

import (
	"testing"
	"time"
)

func TestParseLimit(t *testing.T) {
	for text, want := range map[string]string{
		"100/minute": "100/minute", "10/s": "10/second", "100r/m": "100/minute", "5/15m": "5/15m",
		"100 per hour": "100/hour", " 1,000 Requests / Day ": "1000/day", "1_000/weeks": "1000/week",
		"7/month": "7/month", "7/1 year": "7/year", "0/s": "0/second", "Unlimited": "unlimited",
		"5 per 10 seconds": "5/10s", "1/24h": "1/1d", "1/1d": "1/1d", "1/1h30m": "1/90m", "1/250ms": "1/250ms",
		"1/60s": "1/minute", "1/2 weeks": "1/14d", "3/min": "3/minute", "1/1.5ms": "1/1.5ms",

		"": "", "100": "", "/s": "", "-1/s": "", "1.5/s": "", "1,5/s": "", "1/": "", "1/0s": "", "1/-1s": "", "1/1ns": "",
		"1/fortnight": "", "1/3 months": "", "1/99999d": "", "1000000000000001/s": "", "1/99999999999999999999s": "",
	} {
		l, err := ParseLimit(text)
		if (err != nil) != (want == "") || err == nil && l.String() != want {
			t.Errorf("ParseLimit(%q) = %v, %v; want %q", text, l, err, want)
		}
	}
}

func FuzzLimit(f *testing.F) {
	for _, seed := range []string{"100/minute", "5 per 15m", "1/1h30m", "1r/week", "unlimited"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		l, err := ParseLimit(text)
		if err != nil {
			return
		}
		src, err := SourceForLimit(text)
		expect(t, "error", err, nil)
		expect(t, text, mustParse(t, string(src)).Rules[0].Policy("", "").Limit, l)
	})
}

const tiers = `
rules:
  - name: api
    limit: 100/minute
    burst: 20
    plans:
      pro: {limit: 1000/minute}
      team: {limit: 500/minute, burst: 7, action: delay}
      tiny: {limit: 1/minute}
      daily: {limit: 50/day}
      open: {limit: unlimited}
      closed: {limit: 0/minute}
      wide: {scope: global}
    regions:
      ap:
        limit: 50/minute
        ban_for: 1m
        plans:
          pro: {limit: 300/minute}
      ap-east: {burst: 5}
      eu: {scope: region, limit: 10/s, algorithm: leaky-bucket}
`

func TestOverrides(t *testing.T) {
	r := mustParse(t, tiers).Rules[0]
	world := r.Policy("", "").Counter
	for _, c := range []struct {
		region, plan, want string
		shared             bool
	}{
		{"us", "unknown", "100/minute, burst 20, token-bucket", true},
		{"us", "pro", "1000/minute, burst 200, token-bucket", true},
		{"us", "tiny", "1/minute, token-bucket", true},
		{"us", "closed", "0/minute, token-bucket", true},
		{"us", "open", "unlimited", true},
		{"us", "daily", "50/day, fixed-window", false},
		{"ap-south-1", "", "50/minute, burst 10, token-bucket, ban for 1m", true},
		{"ap", "pro", "300/minute, burst 60, token-bucket, ban for 1m", true},
		{"ap", "team", "500/minute, burst 7, token-bucket, delay up to 10s, ban for 1m", true},
		{"ap-east-1", "", "100/minute, burst 5, token-bucket", true},
		{"ap-east-1", "pro", "1000/minute, burst 50, token-bucket", true},
		{"eu-west-1", "", "10/second, burst 2, leaky-bucket, delay up to 10s, scope region", false},
		{"eu", "wide", "10/second, burst 2, leaky-bucket, delay up to 10s, scope region", false},
	} {
		p := r.Policy(c.region, c.plan)
		expect(t, c.region+" "+c.plan, p.String(), c.want)
		expect(t, c.region+" "+c.plan+" shares the allowance", p.Counter == world, c.shared)
	}
	expect(t, "home", r.Policy("eu-west-1", "pro").Home, "eu")
	expect(t, "counter within eu", r.Policy("eu-west-1", "").Counter, r.Policy("eu-north-1", "").Counter)
}

func TestWithLimit(t *testing.T) {
	p := mustParse(t, tiers).Rules[0].Policy("", "tiny")
	own := p.WithLimit(Limit{Count: 5000, Period: time.Minute})
	expect(t, "scaled from the stated burst", own.String(), "5000/minute, burst 1000, token-bucket")
	expect(t, "counter", own.Counter, p.Counter)
	expect(t, "counter of another period", p.WithLimit(Limit{Count: 1, Period: time.Hour}).Counter == p.Counter, false)

	slots := mustParse(t, file("name: r, concurrency: 2")).Rules[0].Policy("", "")
	expect(t, "concurrency", slots.WithLimit(Limit{Count: 9, Period: time.Second}).String(), "9 at once, concurrency")
}

func TestEditsThatKeepOrResetCounts(t *testing.T) {
	counter := func(rules ...string) string {
		return mustParse(t, file(rules...)).Rules[len(rules)-1].Policy("", "").Counter
	}
	const rule = "name: r, limit: 10/hour"
	expect(t, "after another rule is added", counter("name: x, limit: 1/s", rule), counter(rule))
	for edited, keeps := range map[string]bool{
		"name: r, limit: 15/60m, burst: 3":                    true,
		rule + ", match: {path: /a}, action: shadow, cost: 2": true,
		rule + ", key: IP, consistency: strict":               true,
		"name: other, counter: r, limit: 10/hour":             true,
		"name: twin, limit: 10/hour":                          false,
		"name: r, limit: 10/minute":                           false,
		rule + ", key: consumer":                              false,
		rule + ", ipv6_prefix: 56":                            false,
		rule + ", algorithm: sliding-log":                     false,
		rule + ", scope: region":                              false,
	} {
		expect(t, edited, counter(edited) == counter(rule), keeps)
	}
}
