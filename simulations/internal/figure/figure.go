package figure

import (
	"math"
	"slices"
	"time"
)

// Source is what a figure is computed from.
type Source uint8

// The sources. The first two are all that a model of another limiter has.
const (
	Decisions Source = iota
	Histories        // of the watched keys
	Packets
	Contents // of the packets
	Probes
	Looks // at the watched keys, on every node, when the span ends
)

// A Figure is one number that says how a run went.
type Figure struct {
	Name     string
	Source   Source
	Pooled   bool // computed once, over all seeds together
	Decimals int
	of       func(*Tally) float64
}

// all holds every figure. docs/simulator.md defines them.
var all = []*Figure{
	{Name: "accuracy", Decimals: 4, of: func(t *Tally) float64 { return ratio(t.total.Admitted, t.ideal) }},
	{Name: "admitted", of: func(t *Tally) float64 { return t.ifOffered(t.total.Admitted) }},
	{Name: "refused", of: func(t *Tally) float64 { return t.ifOffered(t.total.Offered - t.total.Admitted) }},
	{Name: "differing", of: func(t *Tally) float64 { return t.ifOffered(t.differing) }},
	{Name: "fairness", Pooled: true, Decimals: 3, of: fairness},
	{Name: "local", Decimals: 4, of: func(t *Tally) float64 { return 1 - ratio(t.waited, t.total.Offered) }},
	{Name: "waited", of: func(t *Tally) float64 { return t.ifOffered(t.waited) }},
	{Name: "wait_ms", Decimals: 1, of: func(t *Tally) float64 { return t.ifOffered(int64(t.longestWait)) / float64(time.Millisecond) }},
	{Name: "round_trips", Decimals: 2, of: func(t *Tally) float64 {
		// A thousandth hides the microseconds that it takes to wake a request.
		return math.Round(1000*t.ifOffered(int64(t.longestWait))/float64(t.terms.RoundTrip)) / 1000
	}},

	{Name: "use", Source: Histories, Decimals: 3, of: worstKey(func(h *history, t *Terms) float64 {
		return ratio(float64(h.total()), t.Rate()*t.Span.Seconds())
	})},
	{Name: "worst_second", Source: Histories, Decimals: 3, of: worstKey(func(h *history, t *Terms) float64 {
		return ratio(float64(h.worstSecond(t)), t.Rate())
	})},
	{Name: "over", Source: Histories, Decimals: 1, of: worstKey((*history).over)},
	{Name: "races", Source: Histories, Decimals: 3, of: worstKey(func(h *history, t *Terms) float64 {
		return h.over(t) / max(h.race(t), 1)
	})},
	{Name: "bursts", Source: Histories, Decimals: 2, of: worstKey(func(h *history, t *Terms) float64 {
		return 1 + ratio(h.over(t), float64(t.Burst()))
	})},
	{Name: "extra_flights", Source: Histories, Decimals: 2, of: worstKey(func(h *history, _ *Terms) float64 {
		return ratio(h.mostLead, max(h.ideal.most, 1))
	})},

	{Name: "gossip_bytes", Source: Packets, of: func(t *Tally) float64 { return t.perNodeSecond(t.wire.bytes) }},
	{Name: "gossip_packets", Source: Packets, of: func(t *Tally) float64 { return t.perNodeSecond(t.wire.packets) }},
	{Name: "ocean_bytes", Source: Packets, of: func(t *Tally) float64 { return t.perNodeSecond(t.wire.oceanBytes) }},
	{Name: "crossings", Source: Contents, Decimals: 3, of: func(t *Tally) float64 { return ratio(t.wire.crossings, t.wire.distinct) }},
	{Name: "leaks", Source: Contents, of: func(t *Tally) float64 { return float64(t.wire.leaks) }},
	{Name: "spread_ms", Source: Probes, Pooled: true, Decimals: 1, of: spread},
	{Name: "disagreement", Source: Looks, of: func(t *Tally) float64 { return float64(t.disagreement) }},
}

// Names returns the name of every figure.
func Names() (names []string) {
	for _, f := range all {
		names = append(names, f.Name)
	}
	return names
}

// Named returns the figure of that name, or nil.
func Named(name string) *Figure {
	if i := slices.IndexFunc(all, func(f *Figure) bool { return f.Name == name }); i >= 0 {
		return all[i]
	}
	return nil
}

// OfDecisions reports whether the figure needs nothing but what was decided.
func (f *Figure) OfDecisions() bool { return f.Source <= Histories }

func ratio[N ~int64 | float64](part, whole N) float64 {
	if whole == 0 {
		return math.NaN()
	}
	return float64(part) / float64(whole)
}

// ifOffered keeps a bound such as "none refused" from holding only because there was no traffic.
func (t *Tally) ifOffered(count int64) float64 {
	if t.total.Offered == 0 {
		return math.NaN()
	}
	return float64(count)
}

func (t *Tally) perNodeSecond(count int64) float64 {
	return float64(count) / float64(t.terms.Nodes) / t.terms.Span.Seconds()
}

func worstKey(of func(*history, *Terms) float64) func(*Tally) float64 {
	return func(t *Tally) float64 {
		if len(t.keys) == 0 {
			return math.NaN()
		}
		var worst float64
		for i := range t.keys {
			worst = max(worst, of(&t.keys[i], &t.terms))
		}
		return worst
	}
}

func fairness(t *Tally) float64 {
	least := math.Inf(1)
	for _, region := range t.regions {
		if region.Offered > 0 {
			least = min(least, region.share())
		}
	}
	return ratio(least, t.total.share())
}

func spread(t *Tally) float64 {
	if len(t.lateness) == 0 {
		return math.NaN()
	}
	slices.Sort(t.lateness)
	return ratio(t.lateness[(len(t.lateness)*99+99)/100-1], time.Millisecond)
}
