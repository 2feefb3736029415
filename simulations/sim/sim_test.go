package sim

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/tidegate/tidegate/simulations/scenario"
)

func builtin(tb testing.TB, name string, settings ...string) []*scenario.Scenario {
	tb.Helper()
	s, err := scenario.Builtin(name)
	if err != nil {
		tb.Fatal(err)
	}
	narrowed, err := scenario.Narrow([]*scenario.Scenario{s}, settings)
	if err != nil {
		tb.Fatal(err)
	}
	return narrowed
}

func parse(t *testing.T, file string) []*scenario.Scenario {
	t.Helper()
	s, err := scenario.Parse("test.yaml", []byte(file))
	if err != nil {
		t.Fatal(err)
	}
	return []*scenario.Scenario{s}
}

func run(t *testing.T, scenarios []*scenario.Scenario, options Options) *Report {
	t.Helper()
	report, err := Run(t.Context(), scenarios, options)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func wantBoundsHeld(t *testing.T, scenarios []*scenario.Scenario, options Options) {
	t.Helper()
	report := run(t, scenarios, options)
	if report.Bounds == 0 {
		t.Error("there are no bounds")
	}
	for _, c := range report.Scenarios[0].Cases {
		for _, reading := range c.Limiters[0].Readings {
			if reading.Broken {
				text, _ := json.Marshal(reading)
				t.Errorf("%s: %s", c.Label, text)
			}
		}
	}
}

// TestBuiltins runs one seed of a few cases of each scenario. "tidegate sim all" runs the rest.
func TestBuiltins(t *testing.T) {
	if testing.Short() {
		t.Skip("a fleet runs on one goroutine, so there is no race to find")
	}
	for _, line := range []string{
		"tour-overload",
		"tour-shift",
		"tour-burst",
		"tour-partition",
		"overload limit=100/s arrivals=poisson loss=5%",
		"overload limit=10/s load=3x loss=0% arrivals=steady",
		"overload limit=10/s load=3x loss=0% arrivals=poisson algorithm=token-bucket algorithm=sliding-window",
		"overload limit=10/s load=3x algorithm=sliding-log",
		"overload limit=10/s load=27x algorithm=sliding-log algorithm=fixed-window",
		"bursts limit=10/s every=0.37_windows",
		"worst-second limit=100/s load=3x arrivals=poisson",
		"under-steady limit=100/s load=0.9x algorithm=token-bucket algorithm=sliding-log",
		"under-poisson limit=100/s load=0.9x algorithm=token-bucket algorithm=sliding-window",
		"fairness limit=100/s load=3x arrivals=poisson spread=skewed algorithm=token-bucket",
		"fairness limit=100/minute load=3x arrivals=steady spread=even algorithm=token-bucket",
		"one-node limit=10/s",
		"move limit=100/s arrivals=poisson",
		"cold-burst algorithm=token-bucket algorithm=sliding-window arrivals=poisson",
		"strict limit=100/s load=0.9x algorithm=sliding-log",
		"strict limit=10/s load=3x algorithm=token-bucket algorithm=leaky-bucket",
		"strict limit=10/s load=3x algorithm=sliding-window from=one",
		"strict-cold algorithm=token-bucket",
		"spread limit=100/minute algorithm=token-bucket",
		"partition-available limit=100/s algorithm=token-bucket",
		"partition-split limit=100/s algorithm=token-bucket algorithm=fixed-window algorithm=sliding-window",
		"scope algorithm=token-bucket scope=region",
		"latency latency=300ms jitter=100ms load=3x",
		"network algorithm=token-bucket network=all",
		"links algorithm=token-bucket fault=one-way fault=flapping",
		"crash algorithm=token-bucket fault=from-disk fault=region-back",
		"quota",
		"clock-skew algorithm=fixed-window clocks=scattered",
		"clock-steps algorithm=token-bucket fault=steps-back",
	} {
		t.Run(line, func(t *testing.T) {
			t.Parallel()
			words := strings.Fields(line)
			for i := range words {
				words[i] = strings.ReplaceAll(words[i], "_", " ")
			}
			wantBoundsHeld(t, builtin(t, words[0], words[1:]...), Options{Seed: 1, Seeds: 1})
		})
	}
}

// Between the built-in limits and loads, a central log's places are empty for up to a tenth of the time.
func TestALogInMildOverloadAdmitsWhatACentralOneDoes(t *testing.T) {
	wantBoundsHeld(t, parse(t, `
sweep: {limit: [50/s, 100/s], load: [1.5x, 2x]}
rules: [{name: api, limit: $limit, algorithm: sliding-log}]
duration: 70s
warm_up: 10s
traffic: [{rate: $load, arrivals: poisson}]
measure: [{figure: accuracy, min: 0.99, max: 1.01}]
`), Options{Seed: 1, Seeds: 1})
}

func TestNothingIsRepeatedOnANetworkThatLosesNothing(t *testing.T) {
	wantBoundsHeld(t, parse(t, `
rules: [{name: api, limit: 10/s}]
duration: 5s
traffic: [{rate: 600/s, arrivals: poisson, keys: 20, sticky: true}]
measure: [{figure: crossings, max: 1}]
`), Options{Seed: 1, Seeds: 5})
}

// Each node spends so seldom here that the others drop its cells in between.
func TestABucketThatIsOftenEmptyDoesNotDrift(t *testing.T) {
	wantBoundsHeld(t, parse(t, `
rules: [{name: api, limit: 100/minute}]
duration: 15 windows
traffic: [{rate: 0.9x}]
measure: [{figure: disagreement, max: 1}]
`), Options{Seed: 1, Seeds: 2})
}

const stormy = `
seeds: 3
compare: true
network: {jitter: 20ms, loss: 5%, duplicate: 5%, reorder: 5%}
rules: [{name: api, limit: 20/s}]
duration: 6s
traffic: [{rate: 3x, arrivals: poisson, keys: 5}]
events: [{partition: ap, from: 1s, for: 2s}, {restart: eu-1, from: 2s, for: 1s}]
measure: [{figure: accuracy}, {figure: fairness}, {figure: gossip_bytes}, {figure: spread_ms}]
`

func TestOneSeedGivesOneResult(t *testing.T) {
	result := func(seed uint64, processors int) string {
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(processors))
		text, err := json.Marshal(run(t, parse(t, stormy), Options{Seed: seed}).Scenarios)
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	first := result(7, 1)
	if again := result(7, 3); again != first {
		t.Errorf("one seed gave\n%s\nand\n%s", first, again)
	}
	if result(70, 1) == first {
		t.Error("another seed gave the same")
	}
}

func TestModelsShowTheirWeakness(t *testing.T) {
	c := run(t, parse(t, `
compare: true
rules: [{name: api, limit: 90/s}]
duration: 20s
warm_up: 5s
traffic: [{rate: 9x, at: ap}]
measure: [{figure: accuracy}, {figure: wait_ms}]
`), Options{}).Scenarios[0].Cases[0]
	want := map[string]struct{ least, most, wait Number }{
		"tidegate":             {0.99, 1.01, 0},
		"ideal":                {1, 1, 0},
		"model: per node":      {2.99, 3.01, 0},
		"model: limit / N":     {0.33, 0.34, 0},
		"model: central store": {1, 1, 150},
		"model: periodic sync": {1.1, 2.9, 0},
	}
	if len(c.Limiters) != len(want) {
		t.Fatalf("there are %d limiters", len(c.Limiters))
	}
	for _, limiter := range c.Limiters {
		accuracy, wait := limiter.Readings[0].Low, limiter.Readings[1].Low
		if w := want[limiter.Name]; accuracy < w.least || accuracy > w.most || wait != w.wait {
			t.Errorf("%s: accuracy %v and a wait of %v ms, want %+v", limiter.Name, accuracy, wait, w)
		}
	}
}

func TestTrafficIsAsDescribed(t *testing.T) {
	wantBoundsHeld(t, parse(t, `
seeds: 3
rules: [{name: api, limit: 100000/s}]
duration: 20s
traffic:
  - {name: skewed, rate: 100/s, at: {us: 80, eu: 15, ap-1: 5}}
  - {name: pulses, rate: 1000/s, from: 2s, for: 100ms, every: 3s, until: 12s}
  - {name: random, rate: 0.001x, keys: 10, cost: 2, arrivals: poisson}
  - {name: rerouted, rate: 10/s, at: eu-3}
events: [{crash: eu-3, from: 15s}]
measure:
  - {name: us, figure: admitted, traffic: skewed, at: us, min: 1595, max: 1605}
  - {name: one of us, figure: admitted, traffic: skewed, at: us-2, per: us, min: 0.33, max: 0.34}
  - {name: idle, figure: admitted, traffic: skewed, at: ap, until: 10s, min: 47, max: 53}
  - {name: pulses, figure: admitted, traffic: pulses, min: 400, max: 400}
  - {name: random, figure: admitted, traffic: random, min: 9600, max: 10400}
  - {name: rerouted, figure: admitted, traffic: rerouted, at: ap-1, min: 50, max: 50}
`), Options{})
}

func TestABrokenBoundNamesItsSeed(t *testing.T) {
	scenarios := parse(t, `
rules: [{name: api, limit: 1000/s}]
duration: 2s
traffic: [{rate: 100/s, arrivals: poisson, until: 1s}]
measure: [{figure: admitted, max: 1}, {figure: refused, from: 1500ms, max: 0}, {figure: accuracy, min: 1}]
`)
	report := run(t, scenarios, Options{Seed: 10, Seeds: 5})
	readings := report.Scenarios[0].Cases[0].Limiters[0].Readings
	if report.Bounds != 3 || report.Broken != 2 || !math.IsNaN(float64(readings[1].Low)) {
		t.Fatalf("want the first bound broken, and the second for want of traffic: %+v", readings)
	}
	alone := run(t, scenarios, Options{Seed: *readings[0].WorstSeed}).Scenarios[0].Cases[0].Limiters[0].Readings[0]
	if alone.High != readings[0].High || readings[0].Low == readings[0].High {
		t.Errorf("the worst seed alone gave %v, and all gave %v to %v", alone.High, readings[0].Low, readings[0].High)
	}
}

func TestProgressAddsUpAndARunCanBeStopped(t *testing.T) {
	var mu sync.Mutex
	var done float64
	run(t, parse(t, stormy), Options{Progress: func(fraction float64) {
		mu.Lock()
		defer mu.Unlock()
		done += fraction
	}})
	if math.Abs(done-1) > 1e-9 {
		t.Errorf("progress came to %v", done)
	}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	if _, err := Run(ctx, builtin(t, "overload"), Options{Progress: func(float64) { stop() }}); !errors.Is(err, context.Canceled) {
		t.Errorf("a stopped run returned %v", err)
	}
}

func BenchmarkOverload(b *testing.B) {
	for _, limit := range []string{"1000/s", "100/minute"} {
		b.Run(limit, func(b *testing.B) {
			scenarios := builtin(b, "overload", "limit="+limit, "algorithm=token-bucket", "load=27x", "arrivals=poisson", "loss=0%")
			requests := 0
			for b.Loop() {
				report, err := Run(b.Context(), scenarios, Options{Seeds: 1})
				if err != nil {
					b.Fatal(err)
				}
				requests += report.Scenarios[0].Cases[0].Requests
			}
			b.ReportMetric(float64(requests)/b.Elapsed().Seconds(), "requests/s")
		})
	}
}
