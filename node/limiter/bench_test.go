package limiter_test

import (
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

func BenchmarkBytesPerKey(b *testing.B) {
	const keys = 1_000_000
	allocated := func() uint64 {
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return stats.TotalAlloc
	}
	rule := parseRule(b, "limit: 100/hour")
	for b.Loop() {
		n, before := alone(b), allocated()
		n.flood(rule, keys)
		b.ReportMetric(float64(allocated()-before)/keys, "B/key")
	}
}
