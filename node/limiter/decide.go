package limiter

import (
	"math"
	"math/bits"
	"time"

	"github.com/tidegate/tidegate/crdt"
	"github.com/tidegate/tidegate/rules"
)

// Outcome is the answer to a charge. Of several, the greatest is the request's.
type Outcome uint8

// The outcomes.
const (
	Admitted    Outcome = iota
	Delayed             // admitted once Wait has passed
	Pending             // a strict rule has asked for rights: see [Limiter.OnRights]
	Unreachable         // a strict rule's rights are out of reach
	Refused
	Banned
	TooLarge // no wait would make it fit
)

// Passes reports whether the request may go ahead, at once or after a delay.
func (o Outcome) Passes() bool { return o <= Delayed }

func (o Outcome) String() string {
	return [...]string{"admitted", "delayed", "pending", "unreachable", "refused", "banned", "too large"}[o]
}

// A Charge is what one request costs under one rule, and the answer.
type Charge struct {
	Allowance *Allowance
	Key       Key
	Cost      int64 // 0 asks whether 1 would pass, and spends nothing
	Shadow    bool  // it is counted if it fits, and never holds up the request; so is `action: shadow`

	Outcome   Outcome
	Remaining int64
	Reset     time.Duration // until the allowance is whole again
	Wait      time.Duration // the delay, or how long until the request would pass

	waited bool // for an ask, which it does only once
}

func (c *Charge) shadow() bool { return c.Shadow || c.Allowance.Policy.Action == rules.Shadow }

func (c *Charge) id() uint64 { return c.Allowance.id(c.Key) }

func (c *Charge) cost() int64 { return min(max(c.Cost, 0), crdt.MaxSpend) }

// Decide spends on every charge or on none, and fills in each one's answer. It returns the request's
// outcome and the longest wait behind it.
func (l *Limiter) Decide(now int64, charges []Charge) (Outcome, time.Duration) {
	f := l.fleet.Load()
	if len(charges) == 1 {
		s := l.shardOf(charges[0].id())
		s.mu.Lock()
		l.charge(s, now, &charges[0], 0, judge|commit, f)
		s.mu.Unlock()
		return verdict(charges)
	}

	var held shardSet
	for i := range charges {
		held.add(charges[i].id())
	}
	for i := range held.all { // in order, so that two requests cannot each wait for the other
		l.shards[i].mu.Lock()
	}
	for i := range charges {
		l.charge(l.shardOf(charges[i].id()), now, &charges[i], alreadyAsked(charges, i), judge, f)
	}
	outcome, wait := verdict(charges)
	if outcome.Passes() {
		for i := range charges {
			l.charge(l.shardOf(charges[i].id()), now, &charges[i], 0, commit, f)
		}
	}
	for i := range held.all {
		l.shards[i].mu.Unlock()
	}
	return outcome, wait
}

// alreadyAsked is what the charges before the i-th would spend on the same counter.
func alreadyAsked(charges []Charge, i int) (cost float64) {
	for j := range charges[:i] {
		if c := &charges[j]; c.Key == charges[i].Key && c.Allowance.seed == charges[i].Allowance.seed && c.Outcome.Passes() {
			cost += float64(c.cost())
		}
	}
	return cost
}

func verdict(charges []Charge) (outcome Outcome, wait time.Duration) {
	var delay time.Duration
	for i := range charges {
		switch c := &charges[i]; {
		case c.shadow():
		case c.Outcome.Passes():
			outcome, delay = max(outcome, c.Outcome), max(delay, c.Wait)
		default:
			outcome, wait = max(outcome, c.Outcome), max(wait, c.Wait)
		}
	}
	if outcome.Passes() {
		return outcome, delay
	}
	return outcome, wait
}

// steps are the halves of a decision. A request under several rules is judged by all before any commits.
type steps uint8

const (
	judge steps = 1 << iota
	commit
)

func (l *Limiter) charge(s *shard, now int64, ch *Charge, asked float64, do steps, f *fleet) {
	t := ch.Allowance.termsAt(now)
	if t == nil {
		ch.answerUncounted()
		return
	}
	if do&judge != 0 && ch.Allowance.ban != nil && l.banned(s, now, ch) {
		return
	}

	c := l.openOwn(s, ch, t, now, f)
	if t.Strict && c.id != ch.id() { // a counter that is shared for want of room would forget the key
		ch.Outcome, ch.Wait, ch.Remaining, ch.Reset = Unreachable, time.Second, 0, time.Second
		return
	}
	rights := l.rights(s, c, now)
	if do&judge != 0 {
		l.judge(c, now, ch, asked, f)
		if t.Strict && ch.Cost > 0 {
			l.judgeStrictly(s, c, now, ch, asked)
		}
	}
	spends := do&commit != 0 && ch.Outcome.Passes() && ch.Cost > 0
	if spends {
		l.spend(s, c, ch.cost(), raced, f)
	}
	if ch.Outcome != Banned {
		ch.describe(c)
	}
	if spends || c.crowd != nil || rights != nil && ch.Cost > 0 {
		l.publish(s, c, now, ch.cost(), f)
	}
	if do&judge != 0 && ch.Outcome == Refused && ch.Allowance.ban != nil && ch.Cost > 0 {
		l.impose(s, now, ch, f)
	}
}

// openOwn returns the counter for a local decision, as of now and under the local terms.
func (l *Limiter) openOwn(s *shard, ch *Charge, t *terms, now int64, f *fleet) *counter {
	c, ok := s.open(ch.id(), t, now, l.origin.ID)
	if !ok {
		c = s.openOverflow(ch.id(), ch.Allowance, t)
	}
	c.advance(now, l.origin.ID)
	if c.terms != t {
		c.adopt(t)
	}
	c.setPartition(f)
	return c
}

func (l *Limiter) judge(c *counter, now int64, ch *Charge, asked float64, f *fleet) {
	t, v := c.terms, c.gate()
	cost := float64(max(ch.cost(), 1)) + asked
	if cost > t.capacity+t.epsilon {
		ch.Outcome, ch.Wait = TooLarge, 0
		return
	}

	lead := c.at - now // a peer may have begun the next window
	wait := t.wait(v, t, cost)
	retry := wait - t.maxDelay
	if t.kind() == rules.LeakyBucket {
		retry, wait = wait, min(t.timeFor(v.level+asked), t.maxDelay)
	}
	if cr := c.crowd; cr != nil {
		cr.offer(now, float64(ch.cost()))
		if inflation := c.inflation(f); cr.overloaded(t, inflation) {
			if short := cr.shortfall(now, t, c.used(), cost, inflation); short > 0 {
				retry = max(retry, t.timeFor(short), 1)
			} else {
				retry, wait = 0, min(wait, t.maxDelay)
			}
		}
	}

	switch {
	case retry > 0:
		ch.Outcome, ch.Wait = Refused, time.Duration(retry+lead)
		c.refused(now, l.origin.ID)
	case wait > 0:
		ch.Outcome, ch.Wait = Delayed, time.Duration(wait)
	default:
		ch.Outcome, ch.Wait = Admitted, 0
	}
}

// inflation is how many times over the gate counts a spend.
func (c *counter) inflation(f *fleet) float64 {
	if c.parted == nil {
		return 1
	}
	return f.inflation
}

func (ch *Charge) describe(c *counter) {
	t := c.terms
	ch.Remaining = int64(max(t.capacity-c.used()+t.epsilon, 0))
	if ch.Outcome == Refused {
		ch.Remaining = min(ch.Remaining, max(ch.cost()-1, 0))
	}
	ch.Reset = time.Duration(t.whole(c.gate(), t))
	if ch.Outcome == Refused {
		ch.Reset = max(ch.Reset, ch.Wait)
	}
}

// answerUncounted answers for `unlimited` and for a limit of 0.
func (ch *Charge) answerUncounted() {
	ch.Outcome, ch.Remaining, ch.Reset, ch.Wait = TooLarge, 0, 0, 0
	if ch.Allowance.Policy.Limit.Unlimited {
		ch.Outcome, ch.Remaining = Admitted, math.MaxInt64
	}
}

// A shardSet is a set of shard numbers.
type shardSet [shardCount / 64]uint64

func (set *shardSet) add(id uint64) {
	i := shardIndex(id)
	set[i/64] |= 1 << (i % 64)
}

func (set *shardSet) all(yield func(int) bool) {
	for word, rest := range set {
		for ; rest != 0; rest &= rest - 1 {
			if !yield(word*64 + bits.TrailingZeros64(rest)) {
				return
			}
		}
	}
}
