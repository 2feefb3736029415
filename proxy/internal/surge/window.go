package surge

import (
	"math"
	"time"
)

const minAnswers = 10 // in a window

// estimate is a mean latency in seconds. Where its doubt leaves a choice, the
// limit errs on the open side: noise must not walk it down.
type estimate struct{ mean, doubt float64 }

func (e estimate) atLeast() float64 { return max(e.mean-e.doubt, e.mean/2) }
func (e estimate) atMost() float64  { return e.mean + e.doubt }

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
	if age < max(0.1, 3*latency.mean) || w.succeeded+w.failed < minAnswers {
		return false
	}
	return w.succeeded == 0 || age > max(1, 10*latency.mean) || latency.doubt < 0.1*latency.mean
}
