// Package sim runs scenarios: it offers the same requests to a virtual fleet of real limiters, to an
// ideal central limiter and to models of the usual alternatives, and checks the scenario's bounds.
package sim

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidegate/tidegate/simulations/scenario"
)

// Options are how scenarios are run.
type Options struct {
	Seed  uint64 // the first; the rest count up from it
	Seeds int    // for every case, in place of its own number

	// Progress, if set, is told of each further fraction of the work as it is done, from many goroutines.
	Progress func(fraction float64)
}

func (o Options) seeds(c *scenario.Case) int { return cmp.Or(o.Seeds, c.Seeds) }

// Run runs every case on all processors. The report depends on nothing but the scenarios and seeds.
func Run(ctx context.Context, scenarios []*scenario.Scenario, options Options) (*Report, error) {
	var allWork float64
	for _, s := range scenarios {
		for _, c := range s.Cases {
			allWork += work(c) * float64(options.seeds(c))
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	scores := make(map[*scenario.Case][]score)
	for _, s := range scenarios {
		for _, c := range s.Cases {
			bySeed := make([]score, options.seeds(c))
			scores[c] = bySeed
			advance := func(d time.Duration) {
				if options.Progress != nil {
					options.Progress(work(c) / allWork * d.Seconds() / c.Duration.Seconds())
				}
			}
			for i := 0; i < len(bySeed) && ctx.Err() == nil; i++ {
				group.Go(func() error {
					t := newTrial(c, options.Seed+uint64(i))
					if err := t.run(ctx, advance); err != nil {
						return fmt.Errorf("%s %s, seed %d: %w", s.Name, c.Label(), t.seed, err)
					}
					bySeed[i] = t.score(i == 0)
					return nil
				})
			}
		}
	}
	interrupted := ctx.Err() // The group cancels its context when it is done.
	if err := cmp.Or(group.Wait(), interrupted); err != nil {
		return nil, err
	}
	return newReport(scenarios, scores, options.Seed), nil
}

// work estimates what one seed costs, in requests.
func work(c *scenario.Case) float64 {
	const perNodeSecond = 500
	return c.Requests() + perNodeSecond*float64(len(c.Fleet.Members))*c.Duration.Seconds()
}
