//go:build linux

package main

import (
	"fmt"
	"time"
)

// latency is in milliseconds.
type latency struct{ median, p99, worst float64 }

func latencyOf(did tally) latency {
	if len(did.took) == 0 {
		return latency{}
	}
	return latency{did.latencyMS(0.5), did.latencyMS(0.99), did.latencyMS(1)}
}

// tail paces requests at half of what the first contender can take. Every request has a new key, and
// two limits: the counts of one expire within seconds, and those of the other are saved to disk.
func tail(l *lab) table {
	var rate int
	all := interleave(l, l.runs, []contender[door]{{"nginx", nginx}, {"tidegate", tidegate{}.alone}}, []quota{{10, "second"}, roomy},
		func(t *trial, d door) latency {
			const warmUp = 50_000
			ask, began := t.connect(d), time.Now()
			if t.send(inFlight, atOnce(warmUp), ask); rate == 0 {
				rate = int(warmUp / time.Since(began).Seconds() / 2)
			}
			did := t.send(inFlight, paced(rate, 3*t.length), func(i int) (bool, error) { return ask(warmUp + i) })
			t.expect(true, did)
			return latencyOf(did)
		})

	t := table{title: "Latency at half load", head: []string{fmt.Sprintf("at %d requests/s", rate), "median ms", "p99 ms", "slowest ms, median run", "slowest ms, worst run"}}
	for _, s := range all {
		_, usual, worst := s.spread(func(l latency) float64 { return l.worst })
		t.add(s.name, len(s.runs), fmt.Sprintf("%.2f", s.median(func(l latency) float64 { return l.median })),
			fmt.Sprintf("**%.2f**", s.median(func(l latency) float64 { return l.p99 })), fmt.Sprintf("%.1f", usual), fmt.Sprintf("%.1f", worst))
	}
	return t
}
