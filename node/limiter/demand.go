package limiter

import "math"

const (
	// paceRequests is how many requests at the limit's rate it takes to judge a node's demand.
	paceRequests = 32
	maxPace      = 30 * second

	// A node is swamped from so many recent refusals on, if they come to so many in a period too. A unit
	// that comes free there is used again within a few percent of the period.
	swampedRecently, swampedPerSpan = 3, 10
)

// A demand is what a node has lately been offered of a strict key.
type demand struct {
	rate      float64 // per nanosecond, as of offeredAt
	refusals  float64 // for want of room in the whole fleet; they fade as the rate does
	offeredAt int64
	activeAt  int64   // the first request after an idle time
	cost      float64 // of the latest request
	peak
}

// A peak is the most that a node would have had in use, in this stretch of time and the one before.
type peak struct {
	current, previous float64
	turnsAt           int64
}

// pace is the time over which demand is measured.
func (t *terms) pace() int64 { return min(max(t.timeFor(paceRequests), second), maxPace) }

// idleTime is how long a key goes without a request before its demand is forgotten.
func (t *terms) idleTime() int64 { return t.pace() + second }

func (d *demand) idle(now int64, t *terms) bool { return now-d.offeredAt >= t.idleTime() }

// note takes in a request that found so much in use.
func (d *demand) note(now int64, t *terms, used, cost float64) {
	stretch := 2 * max(t.span, t.pace())
	if d.idle(now, t) {
		*d = demand{activeAt: now, peak: peak{previous: math.Inf(1), turnsAt: now + stretch}}
	} else if now >= d.turnsAt {
		d.peak = peak{previous: d.current, turnsAt: now + stretch}
	}
	fading := d.fading(now, t)
	d.rate, d.refusals = d.rate*fading+cost/float64(t.pace()), d.refusals*fading
	d.offeredAt, d.cost, d.current = now, cost, max(d.current, used+cost)
}

func (d *demand) fading(now int64, t *terms) float64 {
	return math.Exp(-float64(max(now-d.offeredAt, 0)) / float64(t.pace()))
}

// expected is the rate to come. It allows for a measurement that has only just begun, and does not
// sag between one request and the next.
func (d *demand) expected(now int64, t *terms) float64 {
	measured := float64(max(d.offeredAt-d.activeAt, t.pace()/2)) / float64(t.pace())
	return d.rate * d.fading(now-t.pace()/2, t) / -math.Expm1(-measured)
}

func (d *demand) swamped(now int64, t *terms) bool {
	return d.refusals*d.fading(now, t) >= max(swampedRecently, swampedPerSpan*float64(t.pace())/float64(t.span))
}
