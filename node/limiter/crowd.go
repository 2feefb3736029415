package limiter

import (
	"math"
	"slices"

	"github.com/tidegate/tidegate/rules"
)

const (
	// minCrowdedRate is the least limit, per second, at which requests race often enough to need a crowd.
	minCrowdedRate = 5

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
// most. So each node tells the others its demand, and assumes that whenever it spends, they spend in
// proportion. It stops when its spend would fill the limit if they had, not when it learns that they
// have. The error of that guess fades, which steers the fleet's total back to the limit.
type crowd struct {
	claims []claim
	theirs float64 // the sum of the claims
	mine   float64 // this node's demand per second, as last announced

	offered   float64 // since sampledAt
	sampledAt int64
	measured  int64 // for how long demand has been steady

	ahead     float64 // this node's spend beyond its share of the fleet's
	fadedAt   int64
	phase     float64 // from -0.5 to 0.5, so that nodes with equal shares do not act in step
	contended int64   // when this node last refused the key or saw it overloaded
}

type claim struct {
	origin uint64
	demand float64
	at     int64
}

// crowdable reports whether keys under these terms are shared out in overload.
func (t *terms) crowdable() bool {
	return t.perSecond() >= minCrowdedRate && t.kind() < rules.Concurrency && !t.Strict &&
		(t.isBucket() || t.maxDelay == 0)
}

func (t *terms) perSecond() float64 { return t.rate * float64(second) }

// margin is how far a crowd's view strays from its aim: what is in flight, and a few for chance.
func (t *terms) margin() float64 { return 0.1*t.perSecond() + min(3, 0.3*t.perSecond()) }

// overrun is how far past the ceiling a crowd may go. Room that comes free and is not used at once
// is lost in a short window or a small bucket, so there a crowd stays slightly in debt.
func (t *terms) overrun() float64 {
	switch {
	case !t.crowdable():
		return 0
	case t.isBucket():
		return max(3*t.margin()-t.ceiling, 0)
	case t.Period < 10*second:
		return 2 * t.margin()
	}
	return 0
}

// aim is the use that a crowd steers for.
func (t *terms) aim() float64 {
	if t.kind() == rules.FixedWindow && t.overrun() == 0 {
		return t.ceiling // a quota is there to be used up
	}
	return t.ceiling + t.overrun() - t.margin()
}

// join returns the counter's crowd, which it starts if need be.
func (c *counter) join(now int64, self uint64) *crowd {
	if c.crowd == nil {
		luck := mix(self ^ c.id ^ uint64(now))
		c.crowd = &crowd{sampledAt: now, fadedAt: now, contended: now, phase: float64(luck>>11)/(1<<53) - 0.5}
	}
	return c.crowd
}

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

func (cr *crowd) claim(now int64, origin uint64, demand float64) {
	i := slices.IndexFunc(cr.claims, func(c claim) bool { return c.origin == origin })
	if i < 0 {
		i, cr.claims = len(cr.claims), append(cr.claims, claim{})
	}
	cr.theirs += demand - cr.claims[i].demand
	cr.claims[i] = claim{origin, demand, now}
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
		cr.theirs = 0
		for _, c := range cr.claims {
			cr.theirs += c.demand
		}
	}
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
	return cr.mine > 0 && len(cr.claims) > 0 && (cr.mine+cr.theirs)*inflation > overload*t.perSecond()
}

func (cr *crowd) share() float64 {
	if cr.mine <= 0 {
		return 0
	}
	return cr.mine / (cr.mine + cr.theirs)
}

func (cr *crowd) spent(amount float64) {
	if share := cr.share(); share > 0 {
		cr.ahead += amount * (1 - share)
	}
}

func (cr *crowd) heard(amount float64) { cr.ahead -= amount * cr.share() }

// shortfall is how much must come free before this node may spend cost: 0 or less if it may now.
func (cr *crowd) shortfall(now int64, t *terms, used, cost, inflation float64) float64 {
	share := cr.share()
	// Fading must be slow beside the time between this node's turns, or a small share would never get one.
	fade := float64(second) + 2*cost*inflation/(share*t.rate)
	cr.ahead *= max(1-float64(max(now-cr.fadedAt, 0))/fade, 0)
	cr.fadedAt = max(now, cr.fadedAt)

	unheard := (cr.ahead + cost*(1-share)*(0.5+cr.phase)) / share * inflation
	return max(used+cost+unheard-t.aim(), used+cost-t.ceiling-t.overrun()) - t.epsilon
}
