//go:build linux

package main

import (
	"fmt"
	"time"
)

const (
	offered      = 300 // to each node: a second in overload, and at once in a burst
	limit        = 100
	overloadTime = 10 * time.Second
)

// A verdict is how a fleet held a limit.
type verdict struct {
	ratio float64 // of what was admitted to what the limit allows
	latency
}

// accuracy asks three nodes, an ocean apart, about one key.
func accuracy(l *lab) table {
	fleets := []contender[[]door]{
		{"tidegate", tidegate{}.fleet},
		{"tidegate, strict", tidegate{terms: "consistency: strict"}.fleet},
		{"nginx, each for itself", apart(nginx)},
		{"HAProxy, tables summed", haproxyFleet},
		{"Gubernator", gubernatorFleet(false)},
		{"Gubernator, GLOBAL", gubernatorFleet(true)},
		{"envoyproxy/ratelimit with one Redis", ratelimitFleet},
	}
	runs := min(l.runs, 3)
	// The first two seconds are left out, since a bucket starts full and a window need not.
	overloads := interleave(l, runs, fleets, []quota{{limit, "second"}}, func(t *trial, doors []door) verdict {
		const perSecond, settling = offered * fleetSize, 2 * time.Second
		ask, settled := t.connectAll(doors), int(settling.Seconds())*perSecond
		did := t.send(perSecond/2, paced(perSecond, settling+overloadTime), func(i int) (bool, error) {
			admitted, err := ask(i)
			return admitted && i >= settled, err
		})
		return verdict{float64(did.admitted) / (limit * overloadTime.Seconds()), latencyOf(did)}
	})
	bursts := interleave(l, runs, fleets, []quota{{limit, "hour"}}, func(t *trial, doors []door) verdict {
		did := t.send(offered*fleetSize, atOnce(offered*fleetSize), t.connectAll(doors))
		return verdict{float64(did.admitted) / limit, latencyOf(did)}
	})

	t := table{title: "One limit across oceans", head: []string{"", "overload: admitted / limit", "median ms", "p99 ms", "cold burst: admitted / limit"}}
	ratio := func(s series[verdict]) string {
		least, median, most := s.spread(func(v verdict) float64 { return v.ratio })
		return fmt.Sprintf("**%.2f** (%.2f–%.2f)", median, least, most)
	}
	for i := range min(len(overloads), len(bursts)) {
		s := overloads[i]
		t.add(s.name, len(s.runs), ratio(s), fmt.Sprintf("%.2f", s.median(func(v verdict) float64 { return v.median })),
			fmt.Sprintf("%.2f", s.median(func(v verdict) float64 { return v.p99 })), ratio(bursts[i]))
	}
	return t
}

// connectAll returns an asker that takes the doors in turn, always for one key that is still cold.
// Other keys open the connections first, and give the nodes time to find each other.
func (t *trial) connectAll(doors []door) asker {
	askers := make([]asker, len(doors))
	for i, d := range doors {
		askers[i] = t.connect(d)
	}
	warm := func(i int) (bool, error) { return askers[i%len(askers)](1 + i) }
	t.send(inFlight, paced(30, 2*time.Second), warm)
	t.send(offered*fleetSize, atOnce(offered*fleetSize), warm)
	return func(i int) (bool, error) { return askers[i%len(askers)](0) }
}
