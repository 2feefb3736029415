package fleet

import (
	"time"

	"github.com/tidegate/tidegate/node/limiter"
	"github.com/tidegate/tidegate/rules"
)

// wakeTime is how long a waiting request takes to be decided again.
const wakeTime = 10 * time.Microsecond

// A Door puts requests to one limiter under one rule.
type Door struct {
	limiter   *limiter.Limiter
	allowance *limiter.Allowance
	charge    [1]limiter.Charge
}

// NewDoor returns a door to l.
func NewDoor(l *limiter.Limiter, rule *rules.Rule, holder limiter.Holder) *Door {
	return &Door{limiter: l, allowance: l.Allowance(rule, holder)}
}

// An Answer is a limiter's word on a request.
type Answer struct {
	Outcome   limiter.Outcome
	Delay     time.Duration // of a request that is admitted late
	Remaining int64
}

// Admitted reports whether the request goes on to the upstream, now or after its delay.
func (a Answer) Admitted() bool { return a.Outcome.Passes() }

// Decide spends cost if it fits. A cost of 0 only looks.
func (d *Door) Decide(now int64, key limiter.Key, cost int64) Answer {
	d.charge[0] = limiter.Charge{Allowance: d.allowance, Key: key, Cost: cost}
	return d.decide(now)
}

func (d *Door) decide(now int64) Answer {
	outcome, wait := d.limiter.Decide(now, d.charge[:])
	if outcome != limiter.Delayed {
		wait = 0
	}
	return Answer{Outcome: outcome, Delay: wait, Remaining: d.charge[0].Remaining}
}

// Subtract spends cost if it fits, and otherwise empties a token bucket of its part of a token.
func (d *Door) Subtract(now int64, key limiter.Key, cost int64) {
	if !d.Decide(now, key, cost).Admitted() && d.allowance.Policy.Algorithm == rules.TokenBucket {
		d.limiter.SetUsed(now, &d.charge[0], d.allowance.Policy.Burst)
	}
}

// Decide decides a request under the fleet's rule. If the outcome is Pending, call Await next.
func (n *Node) Decide(key limiter.Key, cost int64) Answer { return n.door.Decide(n.Now(), key, cost) }

// Await repeats the decision that has just come out Pending whenever the limiter says that it is
// worth it, and calls done with the final answer. If the node crashes, done may never be called.
func (n *Node) Await(done func(Answer)) {
	w := &wait{node: n, door: n.door, charge: n.door.charge[0], done: done}
	n.fleet.After(limiter.MaxRightsWait, func() {
		if w.isOpen() {
			w.end(Answer{Outcome: limiter.Unreachable})
		}
	})
	w.awaitRights()
}

// A wait is a request that is Pending.
type wait struct {
	node   *Node
	door   *Door // of the boot that took the request
	charge limiter.Charge
	done   func(Answer) // nil once it has been called
}

func (w *wait) isOpen() bool { return w.done != nil && w.node.door == w.door }

func (w *wait) awaitRights() {
	w.node.Limiter.OnRights(&w.charge, func() { w.node.fleet.After(wakeTime, w.retry) })
}

func (w *wait) retry() {
	if !w.isOpen() {
		return
	}
	w.door.charge[0] = w.charge
	if answer := w.door.decide(w.node.Now()); answer.Outcome == limiter.Pending {
		w.awaitRights()
	} else {
		w.end(answer)
	}
}

func (w *wait) end(answer Answer) {
	w.done(answer)
	w.done = nil
}
