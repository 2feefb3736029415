package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"
)

// BenchmarkRuleChange times a change from its submission, through each node in turn, until the
// proxies of all three nodes, 75 ms apart, enforce it.
func BenchmarkRuleChange(b *testing.B) {
	f := StartFleet(b, FleetConfig{Delay: benchDelay, Rules: tenAYear})
	var slowest time.Duration
	for limit := 100; b.Loop(); limit++ {
		began := time.Now()
		if err := putLimit(f.Nodes[limit%3], limit); err != nil {
			b.Fatal(err)
		}
		for _, n := range f.Nodes {
			Eventually(b, func() error { return enforces(n, limit) })
		}
		slowest = max(slowest, time.Since(began))
	}
	reportSlowest(b, slowest, time.Second)
}

// BenchmarkLeaderDeath times kill -9 of the leader until the rules have been changed again.
func BenchmarkLeaderDeath(b *testing.B) {
	f := StartFleet(b, FleetConfig{Delay: benchDelay, Rules: tenAYear})
	var slowest time.Duration
	for limit := 100; b.Loop(); limit++ {
		leader := f.AwaitSettled()
		survivor := f.Nodes[(slices.Index(f.Nodes, leader)+1)%len(f.Nodes)]
		leader.Kill()
		began := time.Now()
		Eventually(b, func() error { return putLimit(survivor, limit) })
		slowest = max(slowest, time.Since(began))
		leader.Start()
	}
	reportSlowest(b, slowest, 10*time.Second)
}

// BenchmarkHeal times the end of a partition, in which both sides gave each other up, until all
// nodes see each other and agree on a leader.
func BenchmarkHeal(b *testing.B) {
	f := StartFleet(b, FleetConfig{Delay: benchDelay, Rules: tenAYear})
	var slowest time.Duration
	for b.Loop() {
		f.Cut(f.Nodes[2])
		awaitAlive(b, f.Nodes[0], 2)
		awaitAlive(b, f.Nodes[2], 1)
		f.Heal()
		began := time.Now()
		f.AwaitSettled()
		slowest = max(slowest, time.Since(began))
	}
	reportSlowest(b, slowest, 10*time.Second)
}

func putLimit(n *Node, limit int) error {
	answer, err := n.Admin(http.MethodPut, "/v1/rules", byClient(fmt.Sprintf("limit: %d/s", limit)))
	return answer.want(http.StatusOK, err)
}

func reportSlowest(b *testing.B, slowest, allowed time.Duration) {
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(slowest.Seconds()*1000, "slowest-ms")
	if slowest > allowed {
		b.Errorf("the slowest took %v, want at most %v", slowest, allowed)
	}
}
