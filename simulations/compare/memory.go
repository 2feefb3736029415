//go:build linux

package main

import (
	"fmt"
	"time"
)

// memory is how much a server grows by when a million keys come.
func memory(l *lab) table {
	const keys, warmUp = 1_000_000, 50_000
	// Each key spends all that it has, so none can be forgotten, and a second request shows that.
	all := interleave(l, 1, []contender[door]{
		{"tidegate, token bucket", tidegate{}.alone},
		{"tidegate, fixed window", tidegate{terms: "algorithm: fixed-window"}.alone},
		{"nginx", nginx},
		{"HAProxy", haproxy},
		{"Gubernator", gubernatorGRPC},
		{"Redis under envoyproxy/ratelimit", ratelimit},
	}, []quota{{1, "day"}}, func(t *trial, d door) float64 {
		ask := t.connect(d)
		t.send(inFlight, atOnce(warmUp), func(i int) (bool, error) { return ask(keys + i%inFlight) })
		before := t.resident()
		t.expect(true, t.send(inFlight, atOnce(keys), ask))
		time.Sleep(2 * time.Second) // for the counts to be saved
		grown := t.resident() - before
		t.expect(false, t.send(1, atOnce(100), func(i int) (bool, error) { return ask(keys - 1 - 1000*i) }))
		return float64(grown) / keys
	})

	t := table{title: "Memory at a million keys", head: []string{"", "resident bytes per key", "times tidegate's"}}
	itself := func(bytes float64) float64 { return bytes }
	for _, s := range all {
		bytes := s.median(itself)
		t.add(s.name, len(s.runs), fmt.Sprintf("**%.0f**", bytes), fmt.Sprintf("%.2f", bytes/all[0].median(itself)))
	}
	return t
}
