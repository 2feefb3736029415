package sim

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/simulations/scenario"
)

// TestChaosStrict puts a strict rule through the fleets and faults of [TestChaos].
func TestChaosStrict(t *testing.T) {
	seeds := *chaosSeeds / 4
	if testing.Short() {
		seeds = 5
	}
	for seed := range uint64(seeds) {
		t.Run(fmt.Sprintf("seed=%d", seed), func(t *testing.T) {
			t.Parallel()
			d := &drawing{Rand: rand.New(rand.NewPCG(seed, ^seed))}
			d.fleet()
			d.faults()
			d.strict()
			s, err := scenario.Parse("chaos.yaml", []byte(d.String()))
			if err != nil {
				t.Fatalf("%v\n%s", err, d)
			}
			if wantBoundsHeld(t, []*scenario.Scenario{s}, Options{Seed: seed}); t.Failed() {
				t.Logf("to repeat it, save this and run: tidegate sim chaos.yaml --seed %d\n%s", seed, d)
			}
		})
	}
}

var clockStep = regexp.MustCompile(`\{clock: (.*), by: .*\}`)

func (d *drawing) strict() {
	// A clock that has stepped runs at another rate for a while, which a strict rule does not allow for.
	file := clockStep.ReplaceAllString(d.String(), "{remove: $1}")
	d.Reset()
	d.WriteString(file)

	algorithm := d.pick("token-bucket", "leaky-bucket", "fixed-window", "sliding-window", "sliding-log")
	if !strings.HasSuffix(algorithm, "window") { // nodes would disagree on which window a request is in
		d.line("clocks: {%s: %s}", d.place(), d.pick("0s", "-3s", "400ms", "1h"))
	}
	d.line("rules: [{name: api, limit: %s, algorithm: %s, consistency: strict}]", d.pick("3/2s", "30/s", "40/5s"), algorithm)
	d.line("duration: 40s")
	d.line("traffic:")
	d.line("  - {name: heavy, rate: 3x, arrivals: poisson, keys: 2, until: 25s}")
	d.line("  - {name: heavy, rate: 500/s, arrivals: poisson, keys: 2, at: %s, for: 100ms, every: 3s, until: 25s}", d.place())
	d.line("  - {name: afterwards, rate: 5/s, keys: 50, from: 35s}")
	d.line("measure:")
	d.line("  - {figure: over, max: 0}")
	d.line("  - {figure: accuracy, traffic: afterwards, min: 0.8}")
}
