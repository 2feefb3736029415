package node

import (
	"iter"
	"math"
	"net/netip"
	"time"

	"github.com/tidegate/tidegate/node/internal/usage"
	"github.com/tidegate/tidegate/node/limiter"
	"github.com/tidegate/tidegate/rules"
)

// Outcome is what is to happen to a request.
type Outcome uint8

// The outcomes.
const (
	Admitted     Outcome = iota
	Waiting              // not final: call [Decision.Wait]
	Refused              // over a limit
	Dropped              // over a limit, and to get no answer: close the connection
	Unauthorized         // a rule needs a credential, and it is wrong or missing
	Blocked              // the address or the consumer is blocked
	Unavailable          // a strict rule cannot be decided, or the wait was given up
	Ambiguous            // the request gives different values for a rule's key
)

var outcomeNames = [...]string{"admitted", "waiting", "refused", "dropped", "unauthorized", "blocked", "unavailable", "ambiguous"}

func (o Outcome) String() string { return outcomeNames[o] }

// A Decision is the verdict on one request, and what it holds until it is [Decision.Done]. The zero
// value is ready to be decided into. Reuse it, and deciding does not allocate. It is not safe for
// concurrent use.
type Decision struct {
	Outcome        Outcome
	Client         netip.Addr // behind any trusted proxies
	Consumer, Plan string     // "" if there is none

	progress
	node   *Node
	view   *view
	stripe uint32 // of the tallies; 0 until the first use

	charges []limiter.Charge
	stakes  []stake // one for each charge
	keys    []byte  // of the stakes, before hashing
	origin  []byte  // of a page that may read the answer

	// Working memory.
	matches []rules.Match
	meters  []usage.Meter
	headers []Header
	text    []byte
	body    []byte
}

// progress is the part of a Decision that starts from zero with each request.
type progress struct {
	now        int64
	seesAnswer bool // the door will call Answered and Done
	impatient  bool // a delay counts as a refusal

	denial       Outcome // of the client, whatever the counts say; Admitted if there is none
	deniedBy     *tier   // nil if no rule is the cause
	blockedUntil int64
	fault        error // of a wrong credential

	verdict limiter.Outcome
	delay   time.Duration
	spent   bool // the charges that fit stand in the counts
	open    bool // Done has work to do
	status  int  // of the upstream's answer; 0 before it
}

// A stake is the node's side of a charge.
type stake struct {
	tier             *tier
	consumer, plan   string // whose usage it is
	billed           bool   // the request is in that usage
	item             int    // of the Check that it came from
	keyStart, keyEnd int
	mode             mode
	settled          bool // its cost is final
}

type mode uint8

const (
	spend   mode = iota
	look         // spends nothing
	force        // is spent whatever the verdict
	refund       // is given back whatever the verdict
	penalty      // is spent by a wrong credential
)

// Allowed reports whether the request may go on.
func (d *Decision) Allowed() bool { return d.Outcome == Admitted }

// OverLimit reports whether a limit is why the request may not go on.
func (d *Decision) OverLimit() bool { return d.Outcome == Refused || d.Outcome == Dropped }

// A Standing is where a client stands under one rule.
type Standing struct {
	Rule       string
	Allowed    bool          // as far as this rule is concerned
	Limit      int64         // requests, or units of cost, per Period
	Period     time.Duration // 0 for a concurrency
	Remaining  int64
	Reset      time.Duration // until the allowance is whole again
	RetryAfter time.Duration // until the request would fit; 0 if it does now, or never will
}

// Standing describes the rule that is closest to refusing or, of those that refuse, the one with the
// longest wait. There is none if only shadow and unlimited rules apply.
func (d *Decision) Standing() (Standing, bool) { return d.Item(everyItem) }

// Item is as Standing, for the rules of one item of a [Node.Check]. Allowed is set even if there is no
// rule to describe. What turns a check away, other than a limit, counts against each of its items.
func (d *Decision) Item(index int) (s Standing, limited bool) {
	s.Allowed = true
	if i := d.tightest(index); i >= 0 {
		s, limited = d.standing(i), true
	}
	if !d.Allowed() && !d.OverLimit() && d.Outcome != Waiting {
		s.Allowed, s.RetryAfter = false, d.RetryAfter()
	}
	return s, limited
}

// Standings describes every rule that applied, except shadow and unlimited ones.
func (d *Decision) Standings() iter.Seq[Standing] {
	return func(yield func(Standing) bool) {
		for i := range d.charges {
			if d.shown(i) && !yield(d.standing(i)) {
				return
			}
		}
	}
}

func (d *Decision) standing(i int) Standing {
	c, t := &d.charges[i], d.stakes[i].tier
	s := Standing{
		Rule:      t.rule.Name,
		Allowed:   !d.refuses(i),
		Limit:     t.policy.Limit.Count,
		Period:    t.policy.Limit.Period,
		Remaining: max(c.Remaining, 0),
		Reset:     c.Reset,
	}
	if !s.Allowed && c.Outcome != limiter.TooLarge {
		s.RetryAfter = c.Wait
	}
	return s
}

// shown reports whether the client is told of a charge.
func (d *Decision) shown(i int) bool {
	policy := d.stakes[i].tier.policy
	return policy.Action != rules.Shadow && !policy.Limit.Unlimited && !d.node.cfg.Shadow
}

func (d *Decision) refuses(i int) bool { return !d.charges[i].Shadow && !d.charges[i].Outcome.Passes() }

const everyItem = -1

// tightest returns the index of the charge that Standing describes, or -1.
func (d *Decision) tightest(item int) int {
	best := -1
	for i := range d.charges {
		if d.shown(i) && (item == everyItem || d.stakes[i].item == item) && (best < 0 || d.tighter(i, best)) {
			best = i
		}
	}
	return best
}

func (d *Decision) tighter(i, than int) bool {
	a, b := &d.charges[i], &d.charges[than]
	switch {
	case d.refuses(i) != d.refuses(than):
		return d.refuses(i)
	case d.refuses(i):
		return waitOf(a) > waitOf(b)
	case requestsLeft(a) != requestsLeft(b):
		return requestsLeft(a) < requestsLeft(b)
	}
	return a.Reset > b.Reset
}

const never time.Duration = math.MaxInt64

func waitOf(c *limiter.Charge) time.Duration {
	if c.Outcome == limiter.TooLarge {
		return never
	}
	return c.Wait
}

func requestsLeft(c *limiter.Charge) int64 { return max(c.Remaining, 0) / max(c.Cost, 1) }
