package limiter

import (
	"math"
	"slices"

	"github.com/tidegate/tidegate/rules"
)

const (
	// minCrowdedRate is the least limit, per second, whose overload is shared out among the nodes.
	minCrowdedRate = 1

	// overload is the demand, as a multiple of the limit, from which nodes keep to their shares.
	overload = 1.2

	// claimLife is how long a peer's word on its demand holds. It speaks at every lazy flush.
	claimLife = 3 * second / 2

	// minSample is the shortest time over which demand is measured.
	minSample = second / 5
)

// A crowd shares out a key that is in sustained overload on several nodes.
//
// With debt alone the total is right, but it comes in waves, and the region that hears first takes
// most. So each node tells the others its demand, and keeps a [pace] that fits its share of the whole.
type crowd struct {
	claims []claim
	theirs float64 // the sum of the claims
	mine   float64 // this node's demand per second, as last announced

	offered   float64 // since sampledAt
	sampledAt int64
	measured  int64 // for how long demand has been steady
	contended int64 // when this node last refused the key or saw it overloaded
	lot       uint64
	gaps      gaps
	vacancy   int64
	pace
}

type claim struct {
	lot    uint64
	demand float64
	at     int64
}

// crowdable reports whether keys under these terms are shared out in overload.
func (t *terms) crowdable() bool {
	return t.perSecond() >= minCrowdedRate && t.kind() < rules.Concurrency && !t.Strict &&
		(t.isBucket() || t.maxDelay == 0)
}

// join returns the counter's crowd, which it starts if need be.
func (c *counter) join(now int64, self uint64) *crowd {
	if c.crowd == nil {
		c.crowd = &crowd{sampledAt: now, contended: now, lot: c.lotOf(self), pace: newPace(now)}
	}
	return c.crowd
}

// lotOf puts the nodes of a crowd in an order that all agree on, and that differs from key to key.
func (c *counter) lotOf(origin uint64) uint64 { return mix(origin ^ c.id) }

// refused notes a refusal, which starts a crowd if another node has been spending too.
func (c *counter) refused(now int64, self uint64) {
	if c.crowd == nil && c.terms.crowdable() {
		for _, cell := range slices.Backward(c.cells) {
			if cell.Origin.ID != self && cell.At > now-horizon {
				c.join(now, self)
				break
			}
		}
	}
	if c.crowd != nil {
		c.crowd.contended = now
	}
}

func (cr *crowd) offer(now int64, cost float64) {
	if cr.offered += cost; cost > 0 {
		cr.gaps.end(now)
	}
}

func (cr *crowd) claim(now int64, lot uint64, demand float64) {
	i := slices.IndexFunc(cr.claims, func(c claim) bool { return c.lot == lot })
	if i < 0 {
		i, cr.claims = len(cr.claims), append(cr.claims, claim{})
	}
	cr.theirs += demand - cr.claims[i].demand
	cr.claims[i] = claim{lot, demand, now}
}

// announce returns the demand to tell the peers, and false once the crowd has dispersed.
func (cr *crowd) announce(now int64, t *terms, inflation float64) (demand float64, lives bool) {
	memory := second + int64(20/t.rate)
	if elapsed := now - cr.sampledAt; elapsed >= minSample {
		seconds := float64(elapsed) / float64(second)
		expected := cr.mine * seconds
		if math.Abs(cr.offered-expected) > 4*math.Sqrt(max(expected, cr.offered))+1 {
			cr.measured = 0 // more than chance: the past is no guide
		}
		cr.measured = min(cr.measured+elapsed, max(memory, elapsed))
		cr.mine += (cr.offered/seconds - cr.mine) * float64(elapsed) / float64(cr.measured)
		cr.offered, cr.sampledAt = 0, now

		cr.claims = slices.DeleteFunc(cr.claims, func(c claim) bool { return c.at < now-claimLife })
		earlier := 0 // nodes whose turn comes before this one's
		cr.theirs = 0
		for _, c := range cr.claims {
			cr.theirs += c.demand
			if c.lot < cr.lot {
				earlier++
			}
		}
		cr.phase = (float64(earlier) + 0.5) / float64(len(cr.claims)+1)
	}
	cr.vacancy = cr.findVacancy(t)
	if cr.overloaded(t, inflation) {
		cr.contended = now
	}
	if now-cr.contended > memory+second {
		cr.mine = 0
		return 0, len(cr.claims) > 0
	}
	return cr.mine, true
}

// overloaded reports whether this node is to keep to its share.
func (cr *crowd) overloaded(t *terms, inflation float64) bool {
	return cr.mine > 0 && len(cr.claims) > 0 && cr.demand(inflation) > overload*t.perSecond()
}

// demand is what the whole fleet is offered per second.
func (cr *crowd) demand(inflation float64) float64 { return (cr.mine + cr.theirs) * inflation }

func (cr *crowd) share() float64 {
	if cr.mine <= 0 {
		return 0
	}
	return cr.mine / (cr.mine + cr.theirs)
}
