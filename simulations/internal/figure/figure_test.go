package figure

import (
	"math"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/tidegate/tidegate/crdt"
	"github.com/tidegate/tidegate/node/limiter"
	"github.com/tidegate/tidegate/rules"
	"github.com/tidegate/tidegate/simulations/internal/fleet"
)

const ms = time.Millisecond

func tenASecond(algorithm rules.Algorithm) Terms {
	return Terms{
		Policy: rules.Policy{Limit: rules.Limit{Count: 10, Period: time.Second}, Burst: 10, Algorithm: algorithm},
		Nodes:  3, Regions: 2, Span: 4 * time.Second, Flight: 100 * ms, RoundTrip: 200 * ms,
	}
}

// some returns count decisions like d at one instant.
func some(count int, at time.Duration, d Decision) []Decision {
	d.At, d.Cost = fleet.Epoch+int64(at), 1
	return slices.Repeat([]Decision{d}, count)
}

func valueOf(name string, terms Terms, decisions []Decision) float64 {
	tally := Named(name).NewTally(terms)
	for i := range decisions {
		tally.AddDecision(&decisions[i])
	}
	return tally.Value()
}

func TestFigures(t *testing.T) {
	both, raced, refused := Decision{Admitted: true, Ideal: true}, Decision{Admitted: true}, Decision{Region: 1}
	race := slices.Concat(some(10, 0, both), some(5, 0, raced), some(4, 50*ms, refused), some(1, 2000*ms, Decision{Region: 1, Admitted: true, Waited: 300 * ms}))
	acrossAnEdge := slices.Concat(some(10, 900*ms, both), some(10, 1100*ms, both))
	paced := slices.Concat(some(10, 0, both), some(10, 0, Decision{Admitted: true, Delay: time.Second}))

	for _, tc := range []struct {
		figure    string
		algorithm rules.Algorithm
		decisions []Decision
		want      float64
	}{
		{"accuracy", rules.TokenBucket, race, 1.6},
		{"admitted", rules.TokenBucket, race, 16},
		{"refused", rules.TokenBucket, race, 4},
		{"differing", rules.TokenBucket, race, 6},
		{"fairness", rules.TokenBucket, race, 0.2 / 0.8},
		{"local", rules.TokenBucket, race, 0.95},
		{"waited", rules.TokenBucket, race, 1},
		{"wait_ms", rules.TokenBucket, race, 300},
		{"round_trips", rules.TokenBucket, race, 1.5},
		{"use", rules.TokenBucket, race, 0.4},
		{"over", rules.TokenBucket, race, 5},
		{"bursts", rules.TokenBucket, race, 1.5},
		{"races", rules.TokenBucket, race, 5.0 / 19},
		{"races", rules.TokenBucket, slices.Concat(some(21, 0, both), some(500, 0, refused)), 11.0 / 22},
		{"extra_flights", rules.TokenBucket, race, 0.6},
		{"over", rules.TokenBucket, paced, 0},
		{"over", rules.TokenBucket, acrossAnEdge, 8},
		{"over", rules.SlidingLog, acrossAnEdge, 10},
		{"over", rules.FixedWindow, acrossAnEdge, 0},
		{"over", rules.FixedWindow, slices.Concat(some(13, 0, both), some(12, 1000*ms, both), some(14, 3000*ms, both)), 5},
		{"worst_second", rules.TokenBucket, acrossAnEdge, 2},
		{"worst_second", rules.FixedWindow, acrossAnEdge, 1},
	} {
		if got := valueOf(tc.figure, tenASecond(tc.algorithm), tc.decisions); !(math.Abs(got-tc.want) < 1e-9) {
			t.Errorf("%s under %v = %v, want %v", tc.figure, tc.algorithm, got, tc.want)
		}
	}
}

func TestNoTrafficGivesNoFigure(t *testing.T) {
	for _, f := range all {
		if got := f.NewTally(tenASecond(rules.TokenBucket)).Value(); f.OfDecisions() && !math.IsNaN(got) {
			t.Errorf("%s = %v", f.Name, got)
		}
	}
}

func TestOverIsTheWorstOfAllStretches(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		times := rapid.SliceOfN(rapid.IntRange(0, 3000), 1, 80).Draw(t, "ms")
		var decisions []Decision
		for _, at := range times {
			decisions = append(decisions, some(1, time.Duration(at)*ms, Decision{Admitted: true})...)
		}
		slices.Sort(times)
		var want float64
		for last := range times {
			for first := range last + 1 {
				want = max(want, float64(last-first+1)-10-float64(times[last]-times[first])/100)
			}
		}
		if got := valueOf("over", tenASecond(rules.TokenBucket), decisions); math.Abs(got-want) > 1e-6 {
			t.Fatalf("over = %v, want %v", got, want)
		}
	})
}

func TestPacketsAreOpened(t *testing.T) {
	var encoder crdt.Encoder
	encoder.Begin(crdt.Header{From: "us-1"})
	encoder.Add(crdt.Record{ID: 7, Cells: crdt.Cells{{Spent: 1}}})
	payload := encoder.Bytes()
	in := func(region string) *fleet.Node { return &fleet.Node{Peer: limiter.Peer{Region: region}} }

	for _, tc := range []struct {
		figure string
		scope  rules.Scope
		want   float64
	}{
		{"crossings", rules.ScopeGlobal, 1.5},
		{"leaks", rules.ScopeGlobal, 0},
		{"leaks", rules.ScopeRegion, 3},
		{"leaks", rules.ScopeNode, 4},
		{"ocean_bytes", rules.ScopeGlobal, 3 * float64(len(payload)) / 3 / 4},
	} {
		terms := tenASecond(rules.TokenBucket)
		terms.Policy.Scope = tc.scope
		tally := Named(tc.figure).NewTally(terms)
		for _, to := range []string{"us", "eu", "eu", "ap"} {
			tally.AddPacket(&fleet.Packet{From: in("us"), To: in(to), Payload: payload})
		}
		if got := tally.Value(); got != tc.want {
			t.Errorf("%s with scope %v = %v, want %v", tc.figure, tc.scope, got, tc.want)
		}
	}
}
