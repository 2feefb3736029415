package limiter_test

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"testing"
	"time"

	"github.com/tidegate/tidegate/node/limiter"
)

var algorithms = []string{"token-bucket", "leaky-bucket", "fixed-window", "sliding-window", "sliding-log"}

func BenchmarkDecide(b *testing.B) {
	for _, algorithm := range algorithms {
		b.Run(algorithm+"/hot", func(b *testing.B) { benchmarkDecide(b, algorithm, 1) })
		b.Run(algorithm+"/million", func(b *testing.B) { benchmarkDecide(b, algorithm, 1_000_000) })
	}
}

func benchmarkDecide(b *testing.B, algorithm string, keys uint64) {
	n, rule := alone(b), parseRule(b, "limit: 1000000000/hour, algorithm: "+algorithm)
	n.flood(rule, int(keys))
	b.ReportAllocs()
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		charges := []limiter.Charge{*n.charge(rule, 0, 1)}
		for now := n.now(); pb.Next(); now += int64(time.Microsecond) {
			charges[0].Key = limiter.Key(1000 + rand.Uint64N(keys))
			n.Decide(now, charges)
		}
	})
}

// BenchmarkRefuseLargeCost has to find when half of a full log will have come free.
func BenchmarkRefuseLargeCost(b *testing.B) {
	for _, limit := range []int64{1000, 1_000_000} {
		b.Run(fmt.Sprint("limit=", limit), func(b *testing.B) {
			n, rule := alone(b), parseRule(b, fmt.Sprintf("limit: %d/hour, algorithm: sliding-log", limit))
			charges := []limiter.Charge{*n.charge(rule, 1, 1)}
			for i := range limit {
				n.Decide(n.now()+i, charges)
			}
			for charges[0].Cost = limit / 2; b.Loop(); {
				if outcome, _ := n.Decide(n.now()+limit, charges); outcome != limiter.Refused {
					b.Fatal(outcome)
				}
			}
		})
	}
}

// heap returns the bytes that have ever been allocated, and those that are still in use.
func heap() (allocated, live float64) {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.TotalAlloc), float64(stats.HeapAlloc)
}

func BenchmarkBytesPerKey(b *testing.B) {
	const keys = 1_000_000
	for _, algorithm := range algorithms {
		b.Run(algorithm, func(b *testing.B) {
			rule := parseRule(b, "limit: 100/hour, algorithm: "+algorithm)
			for b.Loop() {
				allocatedBefore, liveBefore := heap()
				n := alone(b)
				n.flood(rule, keys)
				allocated, live := heap()
				b.ReportMetric((allocated-allocatedBefore)/keys, "allocated-B/key")
				b.ReportMetric((live-liveBefore)/float64(n.Stats().Keys), "live-B/key")
			}
		})
	}
}

func BenchmarkTenMillionAddresses(b *testing.B) {
	rule := parseRule(b, "limit: 10/hour")
	for b.Loop() {
		before, _ := heap()
		n := alone(b)
		n.expect(rule, 10, 10)
		n.flood(rule, 10_000_000)
		n.expect(rule, 1, 0)
		allocated, _ := heap()
		stats := n.Stats()
		if stats.Keys > limiter.DefaultMaxKeys || stats.Overflows > 0 {
			b.Fatalf("%+v", stats)
		}
		b.ReportMetric(float64(stats.Keys), "keys")
		b.ReportMetric((allocated-before)/1e6, "allocated-MB")
	}
}
