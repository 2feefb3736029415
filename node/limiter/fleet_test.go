package limiter_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/tidegate/tidegate/crdt"
	"github.com/tidegate/tidegate/node/limiter"
	"github.com/tidegate/tidegate/rules"
)

func TestSpendIsCountedOnceEverywhere(t *testing.T) {
	eachAlgorithm(t, "limit: 30/100h", func(t *testing.T, rule *rules.Rule) {
		net := newNetwork(t, "us", "eu", "eu")
		for i := range 30 {
			if got := net.nodes[i%3].ask(rule, 1); got.Outcome != limiter.Admitted || got.Remaining != int64(29-i) {
				t.Fatalf("request %d: %v with %d remaining", i, got.Outcome, got.Remaining)
			}
			net.pass(time.Second)
		}
		net.nodes[0].expect(rule, 1, 0)
	})
}

func TestARegionalOverrideIsAPriceOnOneAllowance(t *testing.T) {
	eachAlgorithm(t, "limit: 100/100h, regions: {eu: {limit: 50/100h}}", func(t *testing.T, rule *rules.Rule) {
		net := newNetwork(t, "us", "eu-west-1")
		net.nodes[1].expect(rule, 25, 25)
		net.pass(time.Second)
		net.nodes[0].expect(rule, 100, 50)
		net.pass(time.Second)
		net.nodes[1].expect(rule, 1, 0)
	})
}

func TestRegionalCountsStayInTheirRegions(t *testing.T) {
	for fields, sharers := range map[string]int{
		"scope: node":                    1,
		"scope: region":                  2,
		"regions: {eu: {scope: region}}": 3,
	} {
		net, rule := newNetwork(t, "eu-west", "eu-west", "eu-north", "us"), parseRule(t, "limit: 5/hour, "+fields)
		net.lose = func(_, to *node, msg []byte) bool {
			if m, _ := new(crdt.Decoder).Decode(msg); len(m.Records) > 0 && slices.Index(net.nodes, to) >= sharers {
				t.Errorf("%s: a count was sent to %s", fields, to.Region)
			}
			return false
		}
		net.nodes[0].expect(rule, 5, 5)
		net.pass(time.Second)
		for _, n := range net.nodes[1:] {
			n.boot(0)
			net.pass(3 * time.Second)
		}
		for _, n := range net.nodes[:sharers] {
			n.expect(rule, 1, 0)
		}
	}
}

func TestLossIsRepaired(t *testing.T) {
	eachAlgorithm(t, "limit: 100/100h", func(t *testing.T, rule *rules.Rule) {
		net, luck := newNetwork(t, "us", "us", "eu", "eu"), rand.New(rand.NewPCG(1, 2))
		net.lose = func(*node, *node, []byte) bool { return luck.Float64() < 0.4 }
		spent := make([]int64, 500)
		for range 5000 {
			n, key := net.nodes[luck.IntN(4)], luck.IntN(len(spent))
			n.decide(n.charge(rule, limiter.Key(key), 1))
			spent[key]++
			net.pass(time.Millisecond)
		}
		net.pass(30 * time.Second)
		for _, n := range net.nodes {
			for key, want := range spent {
				if got := n.Used(n.now(), n.charge(rule, limiter.Key(key), 0)); got != want {
					t.Fatalf("node %s has %d for key %d, want %d", n.Name, got, key, want)
				}
			}
		}
	})
}

func TestAReplayedPacketChangesNothing(t *testing.T) {
	eachAlgorithm(t, "limit: 5/10s", func(t *testing.T, rule *rules.Rule) {
		net := newNetwork(t, "us", "eu")
		a, b := net.nodes[0], net.nodes[1]
		var heard []packet
		net.lose = func(_, to *node, msg []byte) bool {
			heard = append(heard, packet{0, to.Name, slices.Clone(msg)})
			return false
		}
		a.expect(rule, 3, 3)
		net.pass(time.Second)
		net.lose = nil
		for _, disturb := range []func(){func() {}, func() { net.pass(time.Minute) }, func() { a.boot(0) }, func() { b.boot(0) }} {
			disturb()
			net.pass(3 * time.Second)
			before := b.Used(b.now(), b.charge(rule, 1, 0))
			net.inFlight = slices.Concat(heard, net.inFlight)
			net.pass(0)
			if after := b.Used(b.now(), b.charge(rule, 1, 0)); after != before {
				t.Fatalf("a replay moved the count from %d to %d", before, after)
			}
		}
	})
}

func TestARaceIsRepaid(t *testing.T) {
	eachAlgorithm(t, "limit: 10/minute", func(t *testing.T, rule *rules.Rule) {
		net := newNetwork(t, "us", "eu", "ap")
		for _, n := range net.nodes {
			n.expect(rule, 10, 10)
		}
		net.pass(2 * time.Minute)
		net.nodes[0].expect(rule, 1, 0)
		net.pass(2 * time.Minute)
		net.nodes[0].expect(rule, 20, 10)
	})
}

func TestALogDatesAPeersSpendWhenItFitted(t *testing.T) {
	net, rule := newNetwork(t, "us", "eu"), parseRule(t, "limit: 1/s, algorithm: sliding-log")
	a, b := net.nodes[0], net.nodes[1]
	wantRoomIn := func(want time.Duration) {
		t.Helper()
		if got := b.ask(rule, 0).Wait; got != want {
			t.Fatalf("there is room in %v, want %v", got, want)
		}
	}
	a.expect(rule, 1, 1)
	net.pass(100 * time.Millisecond)
	wantRoomIn(900 * time.Millisecond)

	// a misses b's spend, and makes one 10 ms before there is room. b hears of it when there is.
	net.pass(2 * time.Second)
	net.lose = func(from, _ *node, _ []byte) bool { return from == b }
	b.expect(rule, 1, 1)
	net.pass(990 * time.Millisecond)
	a.expect(rule, 1, 1)
	net.pass(110 * time.Millisecond)
	wantRoomIn(900 * time.Millisecond)
}

func TestAPartitionIsNotChargedToLaterTime(t *testing.T) {
	eachAlgorithm(t, "limit: 10/minute", func(t *testing.T, rule *rules.Rule) {
		net := newNetwork(t, "us", "eu", "ap")
		net.lose = func(*node, *node, []byte) bool { return true }
		for _, n := range net.nodes {
			n.expect(rule, 10, 10)
		}
		net.pass(5 * time.Second)
		net.lose = nil
		net.pass(2 * time.Minute)
		net.nodes[0].expect(rule, 20, 10)
	})
}

func TestAPartitionIsChargedToAnOpenQuota(t *testing.T) {
	for fields, want := range map[string]int{"partition: available": 60, "partition: split": 20} {
		net, rule := newNetwork(t, "us", "eu", "ap"), parseRule(t, "limit: 90/month, "+fields)
		a, b := net.nodes[0], net.nodes[1]
		b.expect(rule, 30, 30)
		net.pass(time.Second)
		net.isolate(a)
		net.pass(2 * time.Second)
		a.expect(rule, 100, want)
		net.pass(time.Minute)
		net.isolate(nil)
		net.pass(2 * time.Second)
		b.expect(rule, 100, 60-want)
	}
}

// What TCP held back arrives first when a link returns, and says nothing of the packets lost since.
func TestAnOldMessageDoesNotHideAPartitionsSpend(t *testing.T) {
	net, rule := newNetwork(t, "us", "eu"), parseRule(t, "limit: 10/month")
	a, b := net.nodes[0], net.nodes[1]
	var held []byte
	net.lose = func(from, _ *node, msg []byte) bool {
		if from == a && held == nil {
			held = slices.Clone(msg)
		}
		return true
	}
	net.pass(time.Second)
	a.expect(rule, 4, 4)
	for range 20 {
		net.pass(time.Second)
		a.decide(a.charge(rule, 2, 1))
	}
	net.lose = nil
	a.Send(b.Name, held)
	net.pass(2 * time.Second)
	b.expect(rule, 10, 6)
}

func TestARollingRestartWithEmptyNodesKeepsTheCounts(t *testing.T) {
	eachAlgorithm(t, "limit: 10/100h", func(t *testing.T, rule *rules.Rule) {
		net := newNetwork(t, "us", "eu", "ap")
		for _, n := range net.nodes {
			n.expect(rule, 2, 2)
			for n.Drain(n.now()); !n.Drained(); {
				net.pass(10 * time.Millisecond)
			}
			for n.boot(0); !n.Synced(); {
				net.pass(10 * time.Millisecond)
			}
		}
		net.nodes[2].expect(rule, 10, 4)
	})
}

func TestAResetAndABanHoldWorldwide(t *testing.T) {
	eachAlgorithm(t, "limit: 2/10s, ban_for: 1m", func(t *testing.T, rule *rules.Rule) {
		net := newNetwork(t, "us", "eu")
		a, b := net.nodes[0], net.nodes[1]
		a.expect(rule, 3, 2)
		net.pass(59 * time.Second)
		if got := b.ask(rule, 1); got.Outcome != limiter.Banned || got.Wait.Round(time.Millisecond) != time.Second {
			t.Fatalf("%v for %v, want banned for 1s", got.Outcome, got.Wait)
		}
		net.pass(time.Second)
		b.expect(rule, 3, 2)
		net.pass(time.Second)
		a.SetUsed(a.now(), a.charge(rule, 1, 0), 1)
		net.pass(100 * time.Millisecond)
		b.expect(rule, 2, 1)
	})
}

func TestConcurrencySlotsComeBack(t *testing.T) {
	net, rule := newNetwork(t, "us", "eu"), parseRule(t, "concurrency: 3")
	a, b := net.nodes[0], net.nodes[1]
	a.expect(rule, 4, 3)
	net.pass(time.Minute)
	b.expect(rule, 1, 0)
	a.Refund(a.now(), epoch, a.charge(rule, 1, 1))
	net.pass(flight + 10*time.Millisecond)
	b.expect(rule, 2, 1)
	net.isolate(a)
	net.pass(4 * time.Second)
	b.expect(rule, 3, 2)
}

func TestSkewIsMeasuredAndMintsNothing(t *testing.T) {
	net, rule := newNetwork(t, "us", "eu"), parseRule(t, "limit: 10/10s")
	a, b := net.nodes[0], net.nodes[1]
	b.skew = int64(7 * time.Second)
	b.boot(0)
	net.pass(5 * time.Second)
	if got := a.Peers(a.now())[0]; got.Skew != 7*time.Second || got.RoundTrip != 2*flight {
		t.Errorf("skew %v and round trip %v, want 7s and %v", got.Skew, got.RoundTrip, 2*flight)
	}
	a.expect(rule, 10, 10)
	net.pass(100 * time.Millisecond)
	b.expect(rule, 10, 0)
}
