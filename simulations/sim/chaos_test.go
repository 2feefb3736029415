package sim

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/simulations/scenario"
)

var chaosSeeds = flag.Int("chaos.seeds", 200, "how many seeds TestChaos runs")

// TestChaos draws a fleet, a rule, a network and faults from each seed. While the faults last it
// demands safety, and once they are over, accuracy.
func TestChaos(t *testing.T) {
	seeds := *chaosSeeds
	if testing.Short() {
		seeds = 10
	}
	for seed := range uint64(seeds) {
		t.Run(fmt.Sprintf("seed=%d", seed), func(t *testing.T) {
			t.Parallel()
			file := drawScenario(seed)
			s, err := scenario.Parse("chaos.yaml", []byte(file))
			if err != nil {
				t.Fatalf("%v\n%s", err, file)
			}
			if wantBoundsHeld(t, []*scenario.Scenario{s}, Options{Seed: seed}); t.Failed() {
				t.Logf("to repeat it, save this and run: tidegate sim chaos.yaml --seed %d\n%s", seed, file)
			}
		})
	}
}

// A drawing is a random scenario file in the making. Its faults end by 15 s.
type drawing struct {
	*rand.Rand
	strings.Builder
	regions, nodes []string
	boots          int
}

func drawScenario(seed uint64) string {
	d := &drawing{Rand: rand.New(rand.NewPCG(seed, seed))}
	d.fleet()
	d.faults()
	switch algorithm := d.pick("token-bucket", "leaky-bucket", "fixed-window", "sliding-window", "sliding-log"); seed % 3 {
	case 0:
		d.overload(algorithm)
	case 1:
		d.quota()
	default:
		d.regional(algorithm)
	}
	return d.String()
}

func (d *drawing) line(format string, args ...any) { fmt.Fprintf(d, format+"\n", args...) }

func (d *drawing) pick(choices ...string) string { return choices[d.IntN(len(choices))] }

func (d *drawing) place() string { return d.pick(d.pick(d.regions...), d.pick(d.nodes...)) }

func (d *drawing) fleet() {
	d.regions = []string{"us", "eu", "ap"}[:2+d.IntN(2)]
	d.line("regions:")
	for _, region := range d.regions {
		count := 1 + d.IntN(3)
		d.line("  %s: %d", region, count)
		for i := range count {
			d.nodes = append(d.nodes, fmt.Sprintf("%s-%d", region, i+1))
		}
	}
	d.boots = len(d.nodes)
	d.line("latency: {us: {eu: %dms}, other: %dms}", 1+d.IntN(120), 1+d.IntN(120))
	d.line("network: {jitter: %dms, loss: %d%%, duplicate: %d%%, reorder: %d%%}", d.IntN(30), d.IntN(10), d.IntN(20), d.IntN(20))
	d.line("membership: {forget: %ds, rejoin: %dms}", 2+d.IntN(10), d.IntN(2000))
}

func (d *drawing) faults() {
	d.line("events:")
	for range 1 + d.IntN(5) {
		from := d.IntN(12_000)
		fault := d.pick("partition", "partition", "mute", "crash", "restart", "remove", "clock")
		var more string
		switch fault {
		case "partition", "mute":
			more = d.pick("", fmt.Sprintf(", for: %dms, every: 2s", 100+d.IntN(1800)))
		case "crash", "restart":
			d.boots += 3
		case "clock":
			more = ", by: " + d.pick("-1h", "-2s", "300ms", "5s")
		}
		d.line("  - {%s: %s, from: %dms, until: %dms%s}", fault, d.place(), from, from+1+d.IntN(15_000-from), more)
	}
}

func (d *drawing) overload(algorithm string) {
	d.line("rules: [{name: api, limit: 50/s, algorithm: %s, partition: %s}]", algorithm, d.pick("available", "split"))
	d.line("duration: 45s")
	d.line("traffic:")
	d.line("  - {name: heavy, rate: %dx, arrivals: %s}", 4+d.IntN(8), d.pick("steady", "poisson"))
	d.line("  - {name: light, rate: 0.3x}")
	d.line("measure:")
	d.line("  # At worst each node admits the whole rate, and a burst each time that it starts.")
	d.line("  - {figure: admitted, traffic: heavy, until: 15s, max: %d}", 50*15*len(d.nodes)+50*d.boots)
	d.line("  - {figure: accuracy, traffic: heavy, from: 25s, min: 0.95, max: 1.05}")
	d.line("  - {figure: refused, traffic: light, from: 25s, max: 0}")
	d.line("  - {figure: waited, max: 0}")
}

// quota stays under the limit, so every refusal is a request that was counted twice.
func (d *drawing) quota() {
	d.line("rules: [{name: api, limit: 100/day}]")
	d.line("duration: 30s")
	d.line("traffic: [{rate: 60/s, keys: 10, until: 16s}]")
	d.line("measure: [{figure: refused, max: 0}, {figure: disagreement, max: 0}]")
}

func (d *drawing) regional(algorithm string) {
	d.line("rules: [{name: api, limit: 20/%s, algorithm: %s, scope: region}]", d.pick("s", "minute"), algorithm)
	d.line("duration: 20s")
	d.line("traffic: [{rate: 200/s, arrivals: poisson, keys: %d}]", 1+d.IntN(50))
	d.line("measure: [{figure: leaks, max: 0}]")
}
