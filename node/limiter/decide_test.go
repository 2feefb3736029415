package limiter_test

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidegate/tidegate/node/limiter"
	"github.com/tidegate/tidegate/rules"
)

func TestParallelRequestsGetExactlyTheBurst(t *testing.T) {
	n := alone(t)
	own, shared := parseRule(t, "limit: 50/hour"), parseRule(t, "limit: 1000/hour, key: none")
	var passed atomic.Int64
	var wg sync.WaitGroup
	for i := range 200 {
		charges := []limiter.Charge{*n.charge(own, 1, 1), *n.charge(shared, limiter.Key(i), 1)}
		wg.Go(func() {
			if outcome, _ := n.Decide(epoch, charges[:1+i%2]); outcome.Passes() {
				passed.Add(1)
			}
		})
	}
	wg.Wait()
	if passed.Load() != 50 {
		t.Errorf("%d passed, want 50", passed.Load())
	}
}

func TestARefusalSpendsOnNoRule(t *testing.T) {
	n := alone(t)
	user, site := parseRule(t, "limit: 2/hour"), parseRule(t, "limit: 10/hour, key: none")
	for range 20 {
		n.Decide(epoch, []limiter.Charge{*n.charge(site, 1, 1), *n.charge(user, 1, 1)})
	}
	n.expect(site, 20, 8)
}

func TestOneKeyTwiceInARequestPaysTwice(t *testing.T) {
	n, rule := alone(t), parseRule(t, "limit: 3/hour")
	for _, want := range []limiter.Outcome{limiter.Admitted, limiter.Refused} {
		if got, _ := n.Decide(epoch, []limiter.Charge{*n.charge(rule, 1, 1), *n.charge(rule, 1, 1)}); got != want {
			t.Fatalf("got %v, want %v", got, want)
		}
	}
	n.expect(rule, 5, 1)
}

func TestAShadowRuleCountsAndRefusesNothing(t *testing.T) {
	n, rule := alone(t), parseRule(t, "limit: 5/hour, action: shadow")
	wouldRefuse := 0
	for range 50 {
		charges := []limiter.Charge{*n.charge(rule, 1, 1)}
		if outcome, _ := n.Decide(epoch, charges); outcome != limiter.Admitted {
			t.Fatalf("the request was %v", outcome)
		}
		if charges[0].Outcome == limiter.Refused {
			wouldRefuse++
		}
	}
	if wouldRefuse != 45 {
		t.Errorf("%d would have been refused, want 45", wouldRefuse)
	}
}

func TestALimitOfZeroRefusesAll(t *testing.T) {
	eachAlgorithm(t, "limit: 0/s", func(t *testing.T, rule *rules.Rule) { alone(t).expect(rule, 1, 0) })
}

func TestALookSpendsNothingAndKeepsNoKey(t *testing.T) {
	n, rule := alone(t), parseRule(t, "limit: 4/hour")
	if got := n.ask(rule, 0); got.Remaining != 4 || n.Stats().Keys != 0 {
		t.Errorf("%d remain and %d keys are held, want 4 and 0", got.Remaining, n.Stats().Keys)
	}
}

func TestARefundIsNeverMoreThanWasSpent(t *testing.T) {
	eachAlgorithm(t, "limit: 4/hour", func(t *testing.T, rule *rules.Rule) {
		n := alone(t)
		n.expect(rule, 1, 1)
		n.Refund(epoch, epoch, n.charge(rule, 1, 3))
		n.expect(rule, 5, 4)
	})
}

func TestARefundForAnEndedWindowGivesNothingToTheNext(t *testing.T) {
	n, rule := alone(t), parseRule(t, "limit: 4/s, algorithm: fixed-window")
	n.expect(rule, 4, 4)
	n.net.pass(time.Second)
	n.expect(rule, 4, 4)
	n.Refund(n.now(), epoch, n.charge(rule, 1, 2))
	n.expect(rule, 1, 0)
}

func TestEditingALimitKeepsWhatWasSpent(t *testing.T) {
	for _, algorithm := range []string{"token-bucket", "fixed-window", "sliding-window", "sliding-log"} {
		n := alone(t)
		n.expect(parseRule(t, "limit: 10/hour, algorithm: "+algorithm), 12, 10)
		n.expect(parseRule(t, "limit: 15/hour, algorithm: "+algorithm), 6, 5)
		lowered := parseRule(t, "limit: 1/hour, algorithm: "+algorithm)
		n.expect(lowered, 1, 0)
		n.net.pass(2 * time.Hour)
		n.expect(lowered, 2, 1)
	}
}

func TestForcedSpendIsRepaidByABucketAndEndsWithAWindow(t *testing.T) {
	for algorithm, want := range map[string]int{"token-bucket": 0, "fixed-window": 10} {
		net, rule := newNetwork(t, "us", "eu"), parseRule(t, "limit: 10/minute, algorithm: "+algorithm)
		net.nodes[0].Force(epoch, net.nodes[0].charge(rule, 1, 25))
		net.pass(time.Minute)
		net.nodes[1].expect(rule, 20, want)
	}
}

func TestDelaysPaceRequestsOutInOrder(t *testing.T) {
	for fields, want := range map[string][]int{
		"limit: 10/s, burst: 2, algorithm: leaky-bucket":                    {0, 100, 200},
		"limit: 10/s, burst: 2, action: delay, max_delay: 200ms":            {0, 0, 100, 200},
		"limit: 2/s, algorithm: fixed-window, action: delay, max_delay: 2s": {0, 0, 1000, 1000, 2000, 2000},
		"limit: 2/s, algorithm: sliding-log, action: delay, max_delay: 2s":  {0, 0, 1000, 1000, 2000, 2000},
	} {
		n, rule := alone(t), parseRule(t, fields)
		for i, ms := range want {
			if got := n.ask(rule, 1); !got.Outcome.Passes() || got.Wait != time.Duration(ms)*time.Millisecond {
				t.Errorf("%s: request %d was %v with %v, want a wait of %d ms", fields, i, got.Outcome, got.Wait, ms)
			}
		}
		n.expect(rule, 1, 0)
	}
}

func TestAQuotaRenewsOnItsCalendar(t *testing.T) {
	net, rule := newNetwork(t, "us", "eu"), parseRule(t, "limit: 3/month, timezone: Europe/Paris")
	a, b := net.nodes[0], net.nodes[1]
	for _, month := range []time.Duration{(31*24 - 1) * time.Hour, 28 * 24 * time.Hour, (31*24 - 1) * time.Hour} {
		a.expect(rule, 2, 2)
		net.pass(time.Second)
		b.expect(rule, 2, 1)
		if got, want := b.ask(rule, 1).Wait, month-time.Second; got != want {
			t.Fatalf("told to wait %v, want %v", got, want)
		}
		net.now += int64(month - 5*time.Second)
		net.pass(3 * time.Second)
		a.expect(rule, 1, 0)
		net.pass(time.Second)
	}
}

func TestADecisionAllocatesNothing(t *testing.T) {
	eachAlgorithm(t, "limit: 1000/s", func(t *testing.T, rule *rules.Rule) {
		n := newNetwork(t, "us", "eu").nodes[0]
		charges := []limiter.Charge{*n.charge(rule, 1, 1), *n.charge(rule, 2, 1)}
		now := epoch
		decide := func() {
			now += int64(time.Millisecond / 2)
			n.Decide(now, charges[:1])
			n.Decide(now, charges)
		}
		for range 10000 {
			decide()
		}
		if allocs := testing.AllocsPerRun(1000, decide); allocs != 0 {
			t.Errorf("%v allocations", allocs)
		}
	})
}
