package e2e

import (
	"encoding/json"
	"math"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"golang.org/x/time/rate"
)

const (
	benchDelay   = 75 * time.Millisecond
	benchOffered = 300 // a second, to each node
	benchLength  = 15 * time.Second
)

func hundredPerSecond(terms string) string { return byClient("limit: 100/s" + terms) }

// An attempt is one request, as its client saw it.
type attempt struct {
	node     *Node
	sent     time.Time
	took     time.Duration
	admitted bool
}

// attempts are in order of sending.
type attempts []attempt

// overload offers each node so many requests a second, all on one key.
func overload(t testing.TB, f *Fleet, perNode int, length time.Duration) (run attempts) {
	var mu sync.Mutex
	Pace(perNode*len(f.Nodes), length, func(i int) {
		n, sent := f.Nodes[i%len(f.Nodes)], time.Now()
		answer, err := Send(http.MethodGet, n.ProxyURL(), "", as("ann")...)
		if err != nil || answer.Status != http.StatusOK && answer.Status != http.StatusTooManyRequests {
			t.Errorf("%s: status %d, %v", n.Name, answer.Status, err)
		}
		took := time.Since(sent)
		mu.Lock()
		defer mu.Unlock()
		run = append(run, attempt{n, sent, took, answer.Status == http.StatusOK})
	})
	slices.SortFunc(run, func(a, b attempt) int { return a.sent.Compare(b.sent) })
	return run
}

func (run attempts) admitted(counts func(attempt) bool) (total float64) {
	for _, a := range run {
		if a.admitted && counts(a) {
			total++
		}
	}
	return total
}

// ratio compares the fleet with one token bucket, not ours, that sees the same requests at no distance.
func (run attempts) ratio() float64 {
	central, ideal := rate.NewLimiter(100, 100), 0.0
	for _, a := range run {
		if central.AllowN(a.sent, 1) {
			ideal++
		}
	}
	return run.admitted(func(attempt) bool { return true }) / ideal
}

// perSecond is the rate at which nodes admitted requests between two times after the start.
func (run attempts) perSecond(from, to time.Duration, nodes ...*Node) float64 {
	return run.admitted(func(a attempt) bool {
		at := a.sent.Sub(run[0].sent)
		return at >= from && at < to && slices.Contains(nodes, a.node)
	}) / (to - from).Seconds()
}

func (run attempts) latencyMS(percentile int) float64 {
	var took []time.Duration
	for _, a := range run {
		took = append(took, a.took)
	}
	slices.Sort(took)
	return took[len(took)*percentile/100].Seconds() * 1000
}

// BenchmarkOneLimit overloads three nodes, 75 ms apart, on one key that may have 100 a second.
// A decision that waited for a peer would take 150 ms.
func BenchmarkOneLimit(b *testing.B) {
	f := StartFleet(b, FleetConfig{Delay: benchDelay, Rules: hundredPerSecond("")})
	run := overload(b, f, benchOffered, benchLength)
	least := 100.0
	for _, n := range f.Nodes {
		least = min(least, run.perSecond(0, benchLength, n))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(run.ratio(), "admitted/central")
	b.ReportMetric(least, "least-region/s")
	b.ReportMetric(run.latencyMS(50), "p50-ms")
	b.ReportMetric(run.latencyMS(99), "p99-ms")
	wantWithin(b, 0.03, run.ratio(), "one central limiter")
}

func wantWithin(b *testing.B, tolerance, ratio float64, of string) {
	b.Helper()
	if math.Abs(ratio-1) > tolerance {
		b.Errorf("the fleet admitted %.3f times as much as %s", ratio, of)
	}
}

// partitionScenario is BenchmarkSimulatorAgrees as the simulator takes it, with the rules to follow.
const partitionScenario = `
regions: {us: 1, eu: 1, ap: 1}
latency: {other: 75ms}
duration: 60s
traffic: [{rate: 900/s}]
events: [{partition: ap, from: 20s, until: 40s}]
measure:
  - {figure: admitted, name: before, until: 20s}
  - {figure: admitted, name: during, from: 20s, until: 40s}
  - {figure: admitted, name: after, from: 40s}
`

// BenchmarkSimulatorAgrees is BenchmarkOneLimit for a minute, with one node cut off for the middle
// third. In each third the real fleet must admit what the simulated one does.
func BenchmarkSimulatorAgrees(b *testing.B) {
	const phase = 20 * time.Second
	for _, mode := range []string{"available", "split"} {
		b.Run(mode, func(b *testing.B) {
			rules := hundredPerSecond(", partition: " + mode)
			simulated := simulate(b, partitionScenario+rules)
			f := StartFleet(b, FleetConfig{Delay: benchDelay, Rules: rules})
			f.Cut() // skips where there are no partitions, which a timer could not
			time.AfterFunc(phase, func() { f.Cut(f.Nodes[2]) })
			time.AfterFunc(2*phase, f.Heal)
			run := overload(b, f, benchOffered, 3*phase)

			b.ReportMetric(0, "ns/op")
			for i, want := range simulated {
				from := time.Duration(i) * phase
				got := run.perSecond(from, from+phase, f.Nodes...) * phase.Seconds()
				b.Logf("%s the partition: %.0f admitted, %.0f simulated", want.Name, got, want.High)
				b.ReportMetric(got/want.High, want.Name+"/simulated")
				wantWithin(b, 0.02, got/want.High, "the simulator "+want.Name+" the partition")
			}
		})
	}
}

type figure struct {
	Name string
	High float64
}

// simulate returns the figures of a scenario that has one case.
func simulate(b *testing.B, scenario string) []figure {
	var report struct {
		Scenarios [1]struct {
			Cases [1]struct{ Limiters [1]struct{ Figures []figure } }
		}
	}
	result := Run(b, nil, "sim", WriteFile(b, b.TempDir(), "scenario.yaml", scenario), "--json")
	err := json.Unmarshal([]byte(result.Stdout), &report)
	figures := report.Scenarios[0].Cases[0].Limiters[0].Figures
	if len(figures) == 0 {
		b.Fatalf("the simulator gave no figures (%v): %s", err, result.Stderr)
	}
	return figures
}
