//go:build linux

package main

import (
	"fmt"
	"time"
)

const usualKeys = 10_000

// Quotas by whether they refuse the load.
var (
	never  = quota{1_000_000, "second"}
	always = quota{1, "hour"}
	roomy  = quota{1000, "hour"} // it refuses nothing over a million keys, and its counts are saved
)

func proxies() []contender[door] {
	return []contender[door]{{"tidegate", tidegate{}.alone}, {"nginx", nginx}, {"HAProxy", haproxy}, {"Traefik", traefik}}
}

func forwarders() []contender[door] {
	return append(proxies(), contender[door]{"bare fasthttp", floor("forward")})
}

func refusers() []contender[door] {
	return append(proxies(), contender[door]{"bare fasthttp", floor("refuse")})
}

func reconnecting(contenders []contender[door]) []contender[door] {
	for i, c := range contenders {
		contenders[i].start = func(t *trial) door {
			d := c.start(t)
			d.reconnects = true
			return d
		}
	}
	return contenders
}

func grpcDeciders() []contender[door] {
	return []contender[door]{
		{"tidegate", tidegate{flag: "--grpc"}.alone},
		{"Gubernator", gubernatorGRPC},
		{"envoyproxy/ratelimit with Redis", ratelimit},
		{"bare grpc-go", floor("grpc")},
	}
}

func httpDeciders() []contender[door] {
	return []contender[door]{{"tidegate", tidegate{flag: "--check"}.alone}, {"Gubernator", gubernatorHTTP}, {"bare fasthttp", floor("app")}}
}

// A cost is what a saturating load took.
type cost struct{ micros, perSecond float64 }

func (t *trial) cost(doors []door, keys int) cost {
	admits := t.quotas[0] != always
	ask := t.connect(doors[0])
	t.send(inFlight, atOnce(min(keys, usualKeys)), ask) // spends the one request of a quota that always refuses
	t.saturate(doors, keys, time.Second)

	before, began := t.cpu(), time.Now()
	did := t.saturate(doors, keys, t.length)
	used, took := t.cpu()-before, time.Since(began)
	t.expect(admits, did)
	t.expect(admits, t.send(1, atOnce(1), ask)) // wrk cannot tell a refusal from an error
	return cost{used.Seconds() * 1e6 / float64(did.sent), float64(did.sent) / took.Seconds()}
}

func costOf(title string, q quota, contenders []contender[door]) func(*lab) table {
	return func(l *lab) table {
		return costTable(title, interleave(l, l.runs, contenders, []quota{q}, func(t *trial, d door) cost {
			return t.cost([]door{d}, usualKeys)
		}))
	}
}

func costTable(title string, all []series[cost]) table {
	micros := func(c cost) float64 { return c.micros }
	t := table{title: title, head: []string{"", "CPU µs per request", "range", "times tidegate's", "requests/s"}}
	for _, s := range all {
		least, median, most := s.spread(micros)
		t.add(s.name, len(s.runs), fmt.Sprintf("**%.1f**", median), fmt.Sprintf("%.1f–%.1f", least, most),
			fmt.Sprintf("%.2f", median/all[0].median(micros)), fmt.Sprintf("%.0f", s.median(func(c cost) float64 { return c.perSecond })))
	}
	return t
}

// costOfAFleet loads three nodes at once, so each pays for hearing as well as for telling.
func costOfAFleet(l *lab) table {
	micros := func(c cost) float64 { return c.micros }
	t := table{title: "Being in a fleet of three", head: []string{"", "alone, CPU µs per request", "in a fleet", "more"}}
	for _, load := range []struct {
		name  string
		keys  int
		quota quota
	}{{"one hot key", 1, never}, {"a million keys", 1_000_000, roomy}} {
		all := interleave(l, l.runs, []contender[[]door]{{load.name + ", alone", apart(tidegate{}.alone)}, {load.name + ", in a fleet", tidegate{}.fleet}},
			[]quota{load.quota}, func(t *trial, doors []door) cost { return t.cost(doors, load.keys) })
		if len(all) == 2 {
			alone, joined := all[0].median(micros), all[1].median(micros)
			t.add(load.name, len(all[0].runs), fmt.Sprintf("%.1f", alone), fmt.Sprintf("%.1f", joined), fmt.Sprintf("**%+.0f%%**", 100*(joined/alone-1)))
		}
	}
	return t
}
