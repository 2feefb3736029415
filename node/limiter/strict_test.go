package limiter_test

import (
	"slices"
	"testing"
	"time"

	"github.com/tidegate/tidegate/node/limiter"
	"github.com/tidegate/tidegate/rules"
)

const (
	nineADay = "limit: 9/24h, consistency: strict"

	// newRound is long enough for a fleet to notice a change, wait out the absent and divide again.
	newRound = 7 * time.Second
)

func threeNodes(t *testing.T) (net *network, a, b, c *node) {
	net = newNetwork(t, "us", "eu", "ap")
	return net, net.nodes[0], net.nodes[1], net.nodes[2]
}

// await decides a request as a door does, and returns the final outcome and how long it took.
func (n *node) await(rule *rules.Rule, key limiter.Key) (limiter.Outcome, time.Duration) {
	for began := n.now(); ; {
		ch := n.decide(n.charge(rule, key, 1))
		if ch.Outcome != limiter.Pending {
			return ch.Outcome, time.Duration(n.now() - began)
		}
		woken := false
		for n.OnRights(&ch, func() { woken = true }); !woken; n.net.pass(time.Millisecond) {
			if n.now()-began > int64(2*time.Second) {
				n.net.t.Fatalf("node %s kept a request waiting", n.Name)
			}
		}
	}
}

// exhaust checks how many requests in a row pass, and what becomes of the next.
func (n *node) exhaust(rule *rules.Rule, key limiter.Key, want int, wantEnd limiter.Outcome) {
	n.net.t.Helper()
	for passed := 0; ; passed++ {
		if outcome, _ := n.await(rule, key); !outcome.Passes() || passed > want {
			if passed != want || outcome != wantEnd {
				n.net.t.Fatalf("node %s passed %d and then said %v, want %d and %v", n.Name, passed, outcome, want, wantEnd)
			}
			return
		}
	}
}

// A disk is a node's exports, in order.
type disk [][]byte

func (d *disk) save(n *node) {
	err := n.Export(n.now(), len(*d) > 0, func(page []byte) error {
		*d = append(*d, slices.Clone(page))
		return nil
	})
	if err != nil {
		n.net.t.Fatal(err)
	}
}

func (d *disk) boot(n *node) {
	n.boot(0)
	for _, page := range *d {
		if err := n.Import(n.now(), page); err != nil {
			n.net.t.Fatal(err)
		}
	}
}

func (net *network) drain(nodes ...*node) {
	for _, n := range nodes {
		n.Drain(n.now())
	}
	for began := net.now; slices.ContainsFunc(nodes, func(n *node) bool { return !n.Drained() }); net.pass(time.Millisecond) {
		if net.now-began > int64(3*time.Second) {
			net.t.Fatal("the nodes did not drain")
		}
	}
}

func TestStrictBurstEverywhereIsExactAndWaitsForNobody(t *testing.T) {
	eachAlgorithm(t, nineADay, func(t *testing.T, rule *rules.Rule) {
		net, _, _, _ := threeNodes(t)
		for _, n := range net.nodes {
			n.expect(rule, 20, 3)
		}
		net.pass(time.Second)
		for _, n := range net.nodes {
			n.exhaust(rule, 1, 0, limiter.Refused)
		}
	})
}

func TestStrictKeyAtOneNodeGetsAllAndWaitsOneRoundTripAtMost(t *testing.T) {
	eachAlgorithm(t, nineADay, func(t *testing.T, rule *rules.Rule) {
		_, a, b, _ := threeNodes(t)
		for i := range 9 {
			outcome, waited := a.await(rule, 1)
			if outcome != limiter.Admitted || waited > 2*flight+2*time.Millisecond || i < 3 && waited > 0 {
				t.Fatalf("request %d: %v after %v", i, outcome, waited)
			}
		}
		b.exhaust(rule, 1, 0, limiter.Refused)
	})
}

func TestStrictLimitBelowTheFleetsSizeIsUsableInAnyOrder(t *testing.T) {
	net := newNetwork(t, "us", "us", "us", "eu", "eu", "eu", "ap", "ap", "ap")
	rule := parseRule(t, "limit: 5/15m, algorithm: sliding-log, consistency: strict")
	for key := range limiter.Key(20) {
		for i := range 7 {
			outcome, _ := net.nodes[int(key)*i%9].await(rule, key)
			if outcome.Passes() != (i < 5) {
				t.Fatalf("attempt %d of key %d: %v", i, key, outcome)
			}
			net.pass(100 * time.Millisecond)
		}
	}
}

func TestStrictGrantsArriveOnceThroughLossAndRepeats(t *testing.T) {
	net, a, b, _ := threeNodes(t)
	rule, sent, passed := parseRule(t, "limit: 90/24h, consistency: strict"), 0, 0
	net.lose = func(_, to *node, msg []byte) bool {
		if sent++; sent%2 == 0 {
			net.inFlight = append(net.inFlight, packet{net.now + int64(flight), to.Name, slices.Clone(msg)})
		}
		return sent%5 < 2
	}
	for i := range 400 {
		if outcome, _ := []*node{a, b}[i/20%2].await(rule, 1); outcome.Passes() {
			passed++
		}
		net.pass(time.Second / 2)
	}
	if passed != 90 {
		t.Fatalf("%d passed, want 90", passed)
	}
}

func TestStrictPartition(t *testing.T) {
	net, a, b, c := threeNodes(t)
	rule := parseRule(t, nineADay)
	net.isolate(c)
	net.pass(newRound)
	c.exhaust(rule, 1, 0, limiter.Unreachable)
	a.exhaust(rule, 1, 6, limiter.Unreachable)
	net.isolate(nil)
	net.pass(newRound)
	b.exhaust(rule, 1, 3, limiter.Refused)
}

func TestStrictCrashCountsWhatTheNodeHeldAsSpent(t *testing.T) {
	eachAlgorithm(t, nineADay, func(t *testing.T, rule *rules.Rule) {
		net, a, _, c := threeNodes(t)
		for range 3 {
			c.await(rule, 1)
		}
		c.await(rule, 1) // it has borrowed, and nobody has heard of this spend
		net.inFlight = nil
		net.isolate(c)
		unheard := 0
		for c.ask(rule, 1).Outcome.Passes() {
			unheard++
		}
		c.boot(0)
		net.isolate(nil)
		net.pass(newRound)
		passed := 0
		for range 9 {
			if outcome, _ := a.await(rule, 1); outcome.Passes() {
				passed++
			}
		}
		if 4+unheard+passed > 9 {
			t.Errorf("%d passed before the crash and %d after", 4+unheard, passed)
		}
		c.exhaust(rule, 2, 6, limiter.Refused)
	})
}

func TestStrictRollingRestartLosesNothing(t *testing.T) {
	eachAlgorithm(t, nineADay, func(t *testing.T, rule *rules.Rule) {
		net, a, _, _ := threeNodes(t)
		for _, n := range net.nodes {
			n.expect(rule, 2, 2)
			net.drain(n)
			n.exhaust(rule, 2, 0, limiter.Unreachable)
			n.boot(0)
			net.pass(newRound)
		}
		a.exhaust(rule, 1, 3, limiter.Refused)
		a.exhaust(rule, 2, 9, limiter.Refused)
	})
}

func TestStrictRestartOfEveryNode(t *testing.T) {
	for name, tc := range map[string]struct {
		regions        []string
		clean          bool
		left, leftCold int
	}{
		"a lone node stops":   {[]string{"us"}, true, 7, 9},
		"a lone node crashes": {[]string{"us"}, false, 0, 0},
		"a fleet stops":       {[]string{"us", "eu", "ap"}, true, 7, 9},
		"a fleet crashes":     {[]string{"us", "eu", "ap"}, false, 0, 0},
	} {
		t.Run(name, func(t *testing.T) {
			eachAlgorithm(t, nineADay, func(t *testing.T, rule *rules.Rule) {
				net := newNetwork(t, tc.regions...)
				a, disks := net.nodes[0], make([]disk, len(net.nodes))
				saveAll := func() {
					for i, n := range net.nodes {
						disks[i].save(n)
					}
				}
				saveAll()
				a.expect(rule, 2, 2)
				// A clean restart comes second, and must not forgive a crash.
				for _, clean := range []bool{tc.clean, true} {
					if clean {
						net.drain(net.nodes...)
						saveAll()
					}
					net.inFlight = nil
					for i, n := range net.nodes {
						disks[i].boot(n)
					}
					saveAll()
					net.pass(newRound)
				}
				a.exhaust(rule, 1, tc.left, limiter.Refused)
				a.exhaust(rule, 2, tc.leftCold, limiter.Refused)
			})
		})
	}
}

func TestStrictCountsOfShortPeriodsOutliveACleanStop(t *testing.T) {
	a, rule := alone(t), parseRule(t, "limit: 5/10s, consistency: strict")
	a.expect(rule, 3, 3)
	a.net.drain(a)
	var d disk
	d.save(a)
	d.boot(a)
	a.expect(rule, 5, 2)
}

func TestStrictLossEndsWithThePeriod(t *testing.T) {
	eachAlgorithm(t, "limit: 5/10s, consistency: strict", func(t *testing.T, rule *rules.Rule) {
		a := alone(t)
		a.CountsLost(a.now())
		refusal := a.ask(rule, 5)
		if refusal.Outcome != limiter.Refused || refusal.Wait > 20*time.Second {
			t.Fatalf("%v for %v", refusal.Outcome, refusal.Wait)
		}
		a.net.pass(refusal.Wait)
		a.expect(rule, 6, 5)
	})
}

func TestStrictLimitRaisedOnOneNodeFirst(t *testing.T) {
	net, a, b, c := threeNodes(t)
	before, after := parseRule(t, "limit: 2/24h, consistency: strict"), parseRule(t, "limit: 30/24h, consistency: strict")
	b.ask(before, 0)
	c.ask(before, 0)
	for _, n := range []*node{a, b, c} {
		n.expect(after, 40, 10)
	}
	net.pass(time.Second)
	a.exhaust(after, 1, 0, limiter.Refused)
}

func TestStrictResetFreesEveryShare(t *testing.T) {
	eachAlgorithm(t, nineADay, func(t *testing.T, rule *rules.Rule) {
		net, a, b, _ := threeNodes(t)
		a.exhaust(rule, 1, 9, limiter.Refused)
		net.pass(time.Second)
		b.SetUsed(b.now(), b.charge(rule, 1, 0), 0)
		net.pass(time.Second)
		b.exhaust(rule, 1, 9, limiter.Refused)
	})
}

func TestStrictConcurrency(t *testing.T) {
	net, a, b, _ := threeNodes(t)
	rule := parseRule(t, "concurrency: 4, consistency: strict")
	a.exhaust(rule, 1, 4, limiter.Refused)
	b.exhaust(rule, 1, 0, limiter.Refused)
	a.Refund(a.now(), a.now(), a.charge(rule, 1, 1))
	net.pass(time.Second)
	b.exhaust(rule, 1, 1, limiter.Refused)
}

func TestStrictKeysReturnTheirRightsAndExpire(t *testing.T) {
	eachAlgorithm(t, "limit: 9/10s, consistency: strict", func(t *testing.T, rule *rules.Rule) {
		net, a, _, _ := threeNodes(t)
		a.exhaust(rule, 1, 9, limiter.Refused)
		net.pass(time.Minute)
		for _, n := range net.nodes {
			if keys := n.Stats().Keys; keys != 0 {
				t.Errorf("node %s still holds %d keys", n.Name, keys)
			}
			n.expect(rule, 9, 3)
		}
	})
}

func TestFloodOfStrictKeysIsBoundedAndFreesNobody(t *testing.T) {
	const maxKeys, flood = 4096, 5000
	net, a, b, c := threeNodes(t)
	for _, n := range net.nodes {
		n.boot(maxKeys)
	}
	net.pass(newRound)
	rule, passed := parseRule(t, "limit: 3/24h, consistency: strict"), make([]int, flood)
	offer := func(n *node, stride int) {
		for i := range flood {
			if key := i * stride % flood; n.decide(n.charge(rule, limiter.Key(key), 1)).Outcome.Passes() {
				passed[key]++
			}
		}
	}
	// Each node fills up with other keys, and so misses spend that it would need in the next round.
	for range 3 {
		offer(a, 1)
		offer(b, 1237)
		offer(c, 4999)
		net.pass(time.Second)
		net.drain(c)
		c.boot(maxKeys)
		net.pass(newRound)
	}
	if most := slices.Max(passed); most == 0 || most > 3 {
		t.Errorf("a key passed %d times", most)
	}
	if keys := a.Stats().Keys; keys > maxKeys/8 {
		t.Errorf("%d strict keys are held", keys)
	}
	if outcome, _ := a.await(rule, flood); outcome != limiter.Unreachable {
		t.Errorf("a key with no room: %v", outcome)
	}
	a.expect(parseRule(t, "limit: 5/minute, algorithm: fixed-window"), 6, 5)
}
