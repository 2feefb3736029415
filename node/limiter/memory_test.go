package limiter_test

import (
	"slices"
	"testing"
	"time"

	"github.com/tidegate/tidegate/node/limiter"
	"github.com/tidegate/tidegate/rules"
)

// flood spends once on each of many new keys.
func (n *node) flood(rule *rules.Rule, keys int) {
	charges := []limiter.Charge{*n.charge(rule, 0, 1)}
	for i := range keys {
		charges[0].Key = limiter.Key(1000 + i)
		n.Decide(n.now(), charges)
	}
}

func TestIdleKeysExpire(t *testing.T) {
	eachAlgorithm(t, "limit: 5/2s", func(t *testing.T, rule *rules.Rule) {
		net := newNetwork(t, "us", "eu")
		net.nodes[0].flood(rule, 20000)
		net.pass(time.Second)
		if keys := net.nodes[1].Stats().Keys; keys != 20000 {
			t.Fatalf("the peer holds %d keys, want 20000", keys)
		}
		net.pass(12 * time.Second)
		for _, n := range net.nodes {
			if keys := n.Stats().Keys; keys != 0 {
				t.Errorf("node %s still holds %d keys", n.Name, keys)
			}
		}
	})
}

func TestAFloodFreesNobody(t *testing.T) {
	n, rule := alone(t), parseRule(t, "limit: 10/hour")
	n.boot(2048)
	consumer := &limiter.Charge{Allowance: n.Allowance(rule, limiter.Holder{Consumer: true}), Key: 2, Cost: 1}
	n.decide(consumer)
	n.expect(rule, 10, 10)
	n.flood(rule, 100000)
	n.expect(rule, 1, 0)
	if got := n.decide(consumer).Remaining; got != 8 {
		t.Errorf("the consumer has %d left, want 8", got)
	}
	if stats := n.Stats(); stats.Keys > 2048 || stats.Evictions == 0 || stats.Overflows != 0 {
		t.Errorf("%+v", stats)
	}
}

func TestKeysShareBucketsWhenNoneCanGo(t *testing.T) {
	n, rule := alone(t), parseRule(t, "limit: 1/hour")
	n.boot(2048)
	n.flood(rule, 100000)
	n.expect(rule, 1, 0)
	if stats := n.Stats(); stats.Keys > 2048+1024 || stats.Evictions != 0 || stats.Overflows == 0 {
		t.Errorf("%+v", stats)
	}
}

func (n *node) export(onlyChanged bool) (pages [][]byte) {
	_ = n.Export(n.now(), onlyChanged, func(page []byte) error {
		pages = append(pages, slices.Clone(page))
		return nil
	})
	return pages
}

func TestExportedCountsSurviveARestart(t *testing.T) {
	eachAlgorithm(t, "limit: 10/100h", func(t *testing.T, rule *rules.Rule) {
		n := alone(t)
		n.flood(rule, 20000)
		n.flood(parseRule(t, "limit: 1/s, key: path"), 100)
		n.expect(rule, 3, 3)
		pages := slices.Concat(n.export(false), n.export(true))
		if idle := n.export(true); len(idle) != 0 {
			t.Fatalf("%d pages though nothing changed", len(idle))
		}
		n.net.pass(time.Second)
		n.expect(rule, 4, 4)
		n.Refund(n.now(), n.now(), n.charge(rule, 1, 1))
		pages = slices.Concat(pages, n.export(true), pages)

		n.net.pass(time.Minute)
		n.boot(0)
		for _, page := range pages {
			if err := n.Import(n.now(), page); err != nil {
				t.Fatal(err)
			}
		}
		if keys := n.Stats().Keys; keys != 20001 {
			t.Errorf("%d keys came back, want 20001", keys)
		}
		n.expect(rule, 10, 4)
	})
}

func TestEveryChangeIsExportedThoughCountersMove(t *testing.T) {
	const keys = 30000
	n, rule := alone(t), parseRule(t, "limit: 10/100h")
	n.flood(parseRule(t, "limit: 5/2s, key: path"), keys)
	n.flood(rule, keys)
	n.net.pass(12 * time.Second) // the later counters take the places of those that expire
	for round := range 2 {
		restarted := alone(t)
		for _, page := range n.export(true) {
			if err := restarted.Import(n.now(), page); err != nil {
				t.Fatal(err)
			}
		}
		if got := restarted.Stats().Keys; got != keys {
			t.Errorf("export %d holds %d keys, want %d", round, got, keys)
		}
		n.flood(rule, keys)
	}
}

func TestANewNodePullsEveryPage(t *testing.T) {
	net, rule := newNetwork(t, "us", "eu"), parseRule(t, "limit: 10/hour")
	net.nodes[0].flood(rule, 50000)
	net.pass(time.Second)
	for net.nodes[1].boot(0); !net.nodes[1].Synced(); {
		net.pass(10 * time.Millisecond)
	}
	if keys := net.nodes[1].Stats().Keys; keys != 50000 {
		t.Errorf("it is ready with %d keys, want 50000", keys)
	}
}
