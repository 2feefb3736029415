package limiter

import "github.com/tidegate/tidegate/rules"

// These were settled with the simulator's overload, fairness and worst-second scenarios.
const (
	// inFlight is the part of a second for which news of a spend is under way, near enough.
	inFlight = 0.1

	// sparse is how many requests in flight are too few to keep a crowd in debt without passing a race.
	sparse = 5

	// The error of a pace fades in a second and so many of the node's turns, or a small share would
	// never get one. A slack pace holds a node back seldom, so it has to remember for longer.
	tautTurns, slackTurns = 2, 10

	// slackLead is how many requests a node may be ahead of its share before a slack pace holds it back.
	slackLead = 1.2
)

// A pace keeps a node to its share of a crowd.
//
// The node assumes that whenever it spends, the others spend in proportion. It stops when its spend
// would fill the limit if they had, not when it learns that they have. The error of that guess fades,
// which steers the fleet's total back to the limit.
type pace struct {
	ahead   float64 // this node's spend beyond its share of the fleet's
	fadedAt int64
	fading  float64 // the time in which ahead halves
	phase   float64 // spread evenly from 0 to 1 over the crowd, so that nodes with equal shares do not act in step
	slack   float64 // from 0, where requests are dense, to 1, where a refusal may leave room unused
}

func newPace(now int64) pace {
	return pace{fadedAt: now, fading: float64(second), slack: 1}
}

// margin is how far a crowd's view strays from its aim: what is in flight, and a few for chance.
func (t *terms) margin() float64 { return inFlight*t.perSecond() + t.few() }

// few is how many requests to allow for chance.
func (t *terms) few() float64 { return min(3, 0.3*t.perSecond()) }

// overrun is how far past the ceiling a crowd may go. Room that comes free and is not used at once
// is lost, except in a large bucket or a long fixed window, so a crowd stays slightly in debt.
func (t *terms) overrun() float64 {
	switch {
	case !t.crowdable():
		return 0
	case t.isBucket():
		return max(3*t.margin()-t.ceiling, 0)
	case t.Period < 10*second || t.slides():
		return 2 * t.margin()
	}
	return 0
}

// aim is the use that a crowd steers for.
func (t *terms) aim() float64 {
	switch overrun := t.overrun(); {
	case t.kind() == rules.FixedWindow && overrun == 0:
		return t.ceiling // a quota is there to be used up
	case t.kind() == rules.SlidingLog && overrun > 0:
		// A log that is never out of debt repeats its first burst for ever, so this is only a few requests.
		return t.ceiling + max(t.margin()/4, min(t.margin(), 4))
	case t.isWindow() && overrun > 0:
		return t.ceiling + t.margin()/2 + 1.2 // as little debt as keeps every window full
	default:
		return t.ceiling + overrun - t.margin()
	}
}

func (p *pace) fade(now int64) {
	if now > p.fadedAt {
		p.ahead *= p.fading / (p.fading + float64(now-p.fadedAt))
		p.fadedAt = now
	}
}

// date says when a peer's spend enters a log. Dense traffic is dated by its arrival, which spreads a
// burst out a little more each time round.
func (p *pace) date(spentAt, now int64) int64 { return now - int64(p.slack*float64(now-spentAt)) }

func (cr *crowd) spent(amount float64) {
	if share := cr.share(); share > 0 {
		cr.ahead += amount * (1 - share)
	}
}

func (cr *crowd) heard(now int64, amount float64) {
	cr.fade(now)
	cr.ahead -= amount * cr.share()
}

// shortfall is how much must come free before this node may spend cost: 0 or less if it may now.
func (cr *crowd) shortfall(now int64, t *terms, used, cost, inflation float64) float64 {
	share, demand, overrun := cr.share(), cr.demand(inflation), t.overrun()
	cr.slack = 0
	if affordable := max(inFlight*demand-sparse, 0); affordable < overrun {
		overrun, cr.slack = affordable, 1-affordable/overrun
	}
	used -= cr.slack * cr.cushion(t)
	cr.fade(now)
	turn := cost * inflation / (share * t.rate)
	cr.fading = float64(second) + turn*(tautTurns+cr.slack*(slackTurns-tautTurns))

	// A turn is taken by the first request after it comes, so it comes early by the usual wait for one.
	early := t.perSecond() / demand
	lead := cr.ahead + cost*((1-share)*(cr.phase-early)-cr.slack*slackLead)
	unheard := lead / share * inflation
	short := used + cost + unheard - t.aim()
	if missed := -short*share/inflation - cost; missed > 0 && t.kind() == rules.SlidingWindow && cr.slack < 0.5 {
		cr.ahead += missed // the turns of a lull come back as this fades, not all in the next second
	}
	return max(short, used+cost-t.ceiling-overrun) - t.epsilon
}

// cushion is how much further a slack pace lets irregular requests go, so that chance leaves no more
// room idle than it does at a central limiter.
func (cr *crowd) cushion(t *terms) float64 {
	switch {
	case cr.vacancy > 0:
		return t.few() // debt is to fill each place as its vacancy ends
	case t.kind() == rules.SlidingWindow && cr.gaps.irregular():
		return 0.5
	}
	return 0
}
