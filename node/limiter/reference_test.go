package limiter_test

import (
	"fmt"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/tidegate/tidegate/node/limiter"
)

// A reference decides from the list of all that it has admitted, in whole milliseconds.
type reference struct {
	limit, period, burst int64
	admitted             []request
}

type request struct{ at, cost int64 }

func (r *reference) sum(from, to int64) (total int64) {
	for _, a := range r.admitted {
		if from <= a.at && a.at < to {
			total += a.cost
		}
	}
	return total
}

// backlog is the bucket's level, times the period: the most by which any stretch up to now outran the rate.
func (r *reference) backlog(now int64) (most int64) {
	for _, a := range r.admitted {
		most = max(most, r.sum(a.at, now+1)*r.period-(now-a.at)*r.limit)
	}
	return most
}

var references = map[string]func(r *reference, now, cost int64) bool{
	"token-bucket": func(r *reference, now, cost int64) bool {
		return r.backlog(now)+cost*r.period <= r.burst*r.period
	},
	"leaky-bucket": func(r *reference, now, cost int64) bool {
		return r.backlog(now)+cost*r.period <= (r.burst+1)*r.period
	},
	"fixed-window": func(r *reference, now, cost int64) bool {
		return r.sum(now-now%r.period, now+1)+cost <= r.limit
	},
	"sliding-window": func(r *reference, now, cost int64) bool {
		start := now - now%r.period
		return r.sum(start-r.period, start)*(start+r.period-now)/r.period+r.sum(start, now+1)+cost <= r.limit
	},
	"sliding-log": func(r *reference, now, cost int64) bool {
		return r.sum(now-r.period+1, now+1)+cost <= r.limit
	},
}

func TestEachAlgorithmAgreesWithItsReference(t *testing.T) {
	for algorithm, fits := range references {
		t.Run(algorithm, func(t *testing.T) {
			rapid.Check(t, func(rt *rapid.T) { compareWithReference(t, rt, algorithm, fits) })
		})
	}
}

func compareWithReference(t *testing.T, rt *rapid.T, algorithm string, fits func(*reference, int64, int64) bool) {
	ref := &reference{
		limit:  rapid.Int64Range(1, 12).Draw(rt, "limit"),
		period: rapid.SampledFrom([]int64{1000, 2000, 10000}).Draw(rt, "period"),
		burst:  rapid.Int64Range(1, 12).Draw(rt, "burst"),
	}
	fields := fmt.Sprintf("limit: %d/%ds, algorithm: %s", ref.limit, ref.period/1000, algorithm)
	switch algorithm {
	case "token-bucket":
		fields += fmt.Sprintf(", burst: %d", ref.burst)
	case "leaky-bucket":
		fields += fmt.Sprintf(", burst: %d, max_delay: 5m", ref.burst)
	}
	rule, n := parseRule(rt, fields), alone(t)

	var now int64
	for range 60 {
		gap := rapid.OneOf(rapid.Just[int64](0), rapid.Int64Range(0, ref.period/3), rapid.Int64Range(0, 3*ref.period)).Draw(rt, "gap")
		cost := rapid.Int64Range(1, 3).Draw(rt, "cost")
		now += gap
		n.net.pass(time.Duration(gap) * time.Millisecond)

		got := n.ask(rule, cost)
		if want := fits(ref, now, cost); got.Outcome.Passes() != want {
			rt.Fatalf("at %d ms, cost %d: %v, but the reference says %v", now, cost, got.Outcome, want)
		}
		waitMs := int64((got.Wait + time.Millisecond - 1) / time.Millisecond)
		switch got.Outcome {
		case limiter.Refused:
			if !fits(ref, now+waitMs, cost) || fits(ref, now+waitMs-1, cost) {
				rt.Fatalf("at %d ms, cost %d: told to wait %v, which is not when it first fits", now, cost, got.Wait)
			}
		case limiter.TooLarge:
			if fits(ref, now+100*ref.period, cost) {
				rt.Fatalf("cost %d was called too large, but fits in the end", cost)
			}
		default:
			if want := (ref.backlog(now) + ref.limit - 1) / ref.limit; algorithm == "leaky-bucket" && waitMs != want {
				rt.Fatalf("at %d ms: delayed by %v, want %d ms", now, got.Wait, want)
			}
			ref.admitted = append(ref.admitted, request{now, cost})
		}
		if got.Outcome.Passes() && (fits(ref, now, got.Remaining+1) || got.Remaining > 0 && !fits(ref, now, got.Remaining)) {
			rt.Fatalf("at %d ms: %d is not what remains", now, got.Remaining)
		}
	}
}
