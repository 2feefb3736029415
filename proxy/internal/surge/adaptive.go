package surge

import (
	"math"
	"time"
)

const (
	firstLimit = 10
	maxLimit   = 100_000

	// Latencies, as multiples of the upstream's latency when nothing queues in it.
	target    = 1.15 // enough queueing to keep every worker busy
	congested = 1.08
	alarming  = 1.5

	windowsBetweenProbes = 20
	windowsAfterErrors   = 10        // in which the limit does not grow
	errorMemory          = 1.0 / 200 // the weight of one request in usualErrors
)

// adaptive finds how many requests an upstream can work on at once.
//
// Past that number, more requests only queue inside the upstream, so latency
// rises in step with the limit. The limit is therefore scaled by how far
// latency is from its target, once for each window of answers.
//
// That needs the latency without queueing, which changes and cannot be seen
// under load. A probe finds it by lowering the limit for as long as latency
// falls with it. This also tells an upstream that lost workers, which needs a
// lower limit, from one that became slower, which does not.
type adaptive struct {
	limit    float64
	unloaded float64 // seconds; 0 until measured
	knee     float64 // the number in flight at which queueing or failures were last seen to begin
	window   window

	probe      *probe
	untilProbe int

	usualErrors float64 // the share of requests that fail whatever the limit
	sinceErrors float64 // windows since errors lowered the limit
}

type probe struct {
	limit, latency float64  // when it began
	last           estimate // the latency of its last step
}

func newAdaptive(now time.Time) *adaptive {
	return &adaptive{limit: firstLimit, window: window{start: now}, sinceErrors: math.Inf(1)}
}

func (a *adaptive) allowed() int { return int(a.limit) }

func (a *adaptive) observe(now time.Time, ticket Ticket, failed bool) {
	w := &a.window
	if ticket.entered.Before(w.start) || ticket.inFlight > a.allowed() {
		return // it ran under an earlier limit
	}
	w.add(now.Sub(ticket.entered), ticket.inFlight, failed)
	a.usualErrors *= 1 - errorMemory
	if failed {
		a.usualErrors += errorMemory
	}
	switch {
	case failed && w.overloaded():
		a.backOff()
	case !w.complete(now):
		return
	case w.succeeded > 0:
		a.sinceErrors++
		if w.failed > 0 { // they come at any limit, so holding it back is no use
			a.sinceErrors = math.Inf(1)
		}
		a.heedLatency(w.latency())
	}
	a.limit = min(max(a.limit, 1), maxLimit)
	a.window = window{start: now, usualErrors: a.usualErrors}
}

// backOff moves the limit to just under where requests began to fail.
func (a *adaptive) backOff() {
	failing := min(a.limit, a.window.inFlightAtFailures/a.window.failed)
	a.limit = max(a.limit/2, math.Floor(failing-max(1, failing/20)))
	a.sinceErrors, a.probe, a.knee = 0, nil, failing
}

// estimate is a mean latency in seconds. Where its doubt leaves a choice, the
// limit errs on the open side: noise must not walk it down.
type estimate struct{ mean, doubt float64 }

func (e estimate) atLeast() float64 { return max(e.mean-e.doubt, e.mean/2) }
func (e estimate) atMost() float64  { return e.mean + e.doubt }

func (a *adaptive) heedLatency(latency estimate) {
	if a.probe != nil {
		a.continueProbe(latency)
		return
	}
	if a.unloaded == 0 || latency.atMost() < a.unloaded {
		a.unloaded = latency.atMost()
	}
	a.untilProbe--
	switch load := latency.atLeast() / a.unloaded; {
	case !a.window.saturated: // the limit had no part in what was seen
	case load > alarming || (latency.mean > congested*a.unloaded && a.untilProbe <= 0):
		a.startProbe(latency)
	case load < congested && a.limit > 1.2*a.knee+1: // capacity is not where it was thought to be
		a.limit *= 1.6
	default:
		if load >= congested {
			a.knee = a.limit / load
		}
		caution := 1 + 0.02*max(0, a.sinceErrors-windowsAfterErrors)
		a.limit *= min(target/load, caution, 2)
	}
}

func (a *adaptive) startProbe(latency estimate) {
	a.probe = &probe{limit: a.limit, latency: latency.mean}
	a.stepDown(latency)
}

func (a *adaptive) stepDown(latency estimate) {
	a.probe.last = latency
	a.limit = min(a.limit*min(max(a.unloaded/latency.mean, 0.5), 0.75), float64(a.allowed()-1))
}

func (a *adaptive) continueProbe(latency estimate) {
	p := a.probe
	fell := latency.atMost() < 0.87*p.last.mean
	asKnown := latency.atLeast() < 1.1*a.unloaded && latency.atMost() > 0.9*a.unloaded
	switch {
	case latency.atLeast() > congested*p.last.atMost() && a.limit > 1: // the upstream got worse meanwhile
		a.startProbe(latency)
	case fell && !asKnown && a.limit > 1:
		a.stepDown(latency)
	default:
		a.unloaded = min(latency.mean, p.last.atMost())
		a.knee = p.limit * min(a.unloaded/p.latency, 1)
		a.limit = max(a.limit, target*a.knee)
		a.probe, a.untilProbe = nil, windowsBetweenProbes
	}
}

// window sums up the answers to requests that entered under one limit.
type window struct {
	start       time.Time
	saturated   bool    // some request had to wait
	usualErrors float64 // at its start

	succeeded, failed  float64
	sum, sumOfSquares  float64 // of the successes' latencies, in seconds
	inFlightAtFailures float64
}

func (w *window) add(latency time.Duration, inFlight int, failed bool) {
	if failed {
		w.failed++
		w.inFlightAtFailures += float64(inFlight)
		return
	}
	seconds := max(latency, time.Microsecond).Seconds()
	w.succeeded++
	w.sum += seconds
	w.sumOfSquares += seconds * seconds
}

// latency's doubt is twice the standard error of its mean.
func (w *window) latency() estimate {
	n := max(w.succeeded, 1)
	mean := w.sum / n
	return estimate{mean, 2 * math.Sqrt(max(0, w.sumOfSquares/n-mean*mean)/n)}
}

// saturate notes that a request had to wait. Answers to those that came while
// there was room say nothing of the limit, so the window starts again.
func (w *window) saturate(now time.Time) {
	if !w.saturated {
		*w = window{start: now, usualErrors: w.usualErrors, saturated: true}
	}
}

// overloaded reports whether far more requests failed than chance would explain.
// Those that fail even when alone are an outage, which says nothing of capacity.
func (w *window) overloaded() bool {
	expected := (w.failed + w.succeeded) * max(w.usualErrors, 0.01)
	return w.failed >= expected+4*math.Sqrt(expected)+2 && w.inFlightAtFailures >= 2*w.failed
}

// complete reports whether the window is long enough to hold slow answers as
// well as quick ones, and knows their mean to within 5% or has tried for long.
func (w *window) complete(now time.Time) bool {
	age, latency := now.Sub(w.start).Seconds(), w.latency()
	if age < max(0.1, 3*latency.mean) || w.succeeded+w.failed < 10 {
		return false
	}
	return w.succeeded == 0 || age > max(1, 10*latency.mean) || latency.doubt < 0.1*latency.mean
}
