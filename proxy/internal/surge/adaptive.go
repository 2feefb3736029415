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

	creep = 0.12 // the limit's growth in a second, close to the knee
	leap  = 1.6  // its growth in a window, far from it

	windowsBetweenProbes = 20
	holdAfterErrors      = 4 * time.Second // in which the limit does not grow
	errorMemory          = 1.0 / 200       // the weight of one request in usualErrors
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
	spikes   spikes

	probe      *probe
	untilProbe int

	usualErrors float64 // the share of requests that fail whatever the limit
	holdUntil   time.Time
}

type probe struct {
	limit, latency float64  // when it began
	last           estimate // the latency of its last step
}

func newAdaptive(now time.Time) *adaptive {
	return &adaptive{limit: firstLimit, window: window{start: now}}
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
		a.backOff(now)
	case !w.complete(now) && !a.alarmed(now):
		return
	case w.succeeded > 0:
		if w.failed > 0 { // they come at any limit, so holding it back is no use
			a.holdUntil = now
		}
		was := a.limit
		a.heedLatency(now, w.latency())
		if now.Before(a.holdUntil) {
			a.limit = min(a.limit, was)
		}
	}
	a.limit = min(max(a.limit, 1), maxLimit)
	a.window = window{start: now, usualErrors: a.usualErrors}
}

// alarmed reports whether latency is so high that the window need not run its course.
func (a *adaptive) alarmed(now time.Time) bool {
	w, latency := &a.window, a.window.latency()
	return w.saturated && a.probe == nil && a.spikes.patience() == 0 &&
		a.unloaded > 0 && w.succeeded >= minAnswers && a.alarming(latency) && now.Sub(w.start).Seconds() > 2*latency.mean
}

func (a *adaptive) alarming(latency estimate) bool {
	return latency.atLeast() > alarming*a.unloaded*(1+a.spikes.slack)
}

// goal is the limit that keeps the upstream busy.
func (a *adaptive) goal() float64 { return target * a.knee * (1 + a.spikes.slack) }

// backOff moves the limit to just under where requests began to fail.
func (a *adaptive) backOff(now time.Time) {
	failing := min(a.limit, a.window.inFlightAtFailures/a.window.failed)
	a.limit = max(a.limit/2, math.Floor(failing-max(1, failing/20)))
	a.holdUntil, a.probe, a.knee = now.Add(holdAfterErrors), nil, failing
}

func (a *adaptive) heedLatency(now time.Time, latency estimate) {
	if a.spikes.waitOut(sample{latency, float64(a.allowed()), a.window.saturated}) {
		return
	}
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
	case a.alarming(latency) || (latency.mean > congested*a.unloaded && a.untilProbe <= 0):
		a.startProbe(latency)
	case load >= congested:
		a.knee = float64(a.allowed()) * a.unloaded / latency.mean
		a.limit = min(a.goal(), a.limit*leap)
	case a.pastKnee(latency):
		a.limit *= leap
	default:
		a.limit *= min(1+creep*now.Sub(a.window.start).Seconds(), leap)
	}
}

// pastKnee reports whether latency that is not congested shows more capacity than was thought.
func (a *adaptive) pastKnee(latency estimate) bool {
	idle := latency.mean < 1.03*a.unloaded
	return a.limit > 1.2*a.knee+1 || (idle && float64(a.allowed()) > 1.1*a.knee)
}

func (a *adaptive) startProbe(latency estimate) {
	a.probe = &probe{limit: float64(a.allowed()), latency: latency.mean}
	a.stepDown(latency)
}

// stepDown aims under the knee, where a wrong idea of the unloaded latency shows.
func (a *adaptive) stepDown(latency estimate) {
	a.probe.last = latency
	step := max(a.unloaded/latency.mean, 0.5) / (1 + a.spikes.slack/3)
	a.limit = min(a.limit*min(step, 0.75), float64(a.allowed()-1))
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
		ceiling := p.last.atMost()
		if asKnown {
			ceiling = 1.1 * a.unloaded
		}
		a.unloaded = min(latency.mean, ceiling)
		a.knee = p.limit * min(a.unloaded/p.latency, 1)
		a.limit = max(a.limit, a.goal())
		a.probe, a.untilProbe = nil, windowsBetweenProbes
	}
}
