package node

import (
	"slices"

	"github.com/tidegate/tidegate/rules"
)

// Limits is what a client may know of its own limits.
type Limits struct {
	Consumer string  `json:"consumer,omitempty"`
	Plan     string  `json:"plan,omitempty"`
	Region   string  `json:"region"`
	Limits   []Limit `json:"limits"`
}

// A Limit is where a client stands under one rule.
type Limit struct {
	Rule          string  `json:"rule"`
	Limit         int64   `json:"limit"`
	PeriodSeconds float64 `json:"period_seconds"` // 0 for a limit on requests in flight
	Remaining     int64   `json:"remaining"`
	ResetAfterMS  int64   `json:"reset_after_ms"`
	RetryAfterMS  int64   `json:"retry_after_ms"`
}

// Limits tells the sender of a request where it stands under every rule that concerns it, and spends
// nothing. The request is completed as by [Node.Decide].
//
// A client that is blocked, or whose credential is wrong, is told nothing: ok is false and d is the
// refusal. As on any other path, a wrong credential counts against its address.
func (n *Node) Limits(req *rules.Request, d *Decision) (limits Limits, ok bool) {
	d.begin(n)
	d.seesAnswer = true // or limits on requests in flight would be left out
	var who identity
	d.identify(req, &who)
	d.Client, d.Consumer, d.Plan = req.Addr, who.name, who.plan
	d.matches = d.view.book.set.Concerning(req, d.matches[:0])
	if !d.denyIfBlocked(&Terms{}) && who.fault != nil && d.denyIfNeeded() {
		d.fault = who.fault
		d.matches = slices.DeleteFunc(d.matches, func(m rules.Match) bool { return !m.Rule.NeedsCredential })
		d.stakePenalties(req, &Terms{}, 0)
	}
	if d.denial != Admitted {
		if d.decide(); !d.Allowed() {
			return Limits{}, false
		}
		d.charges, d.stakes = d.charges[:0], d.stakes[:0] // the node refuses nothing
	}

	for _, m := range d.matches {
		d.stakeMatch(m, req, &who, &Terms{Look: true}, 0) // a rule whose key is missing adds no charge
	}
	limits = Limits{Consumer: who.name, Plan: who.plan, Region: n.cfg.Region, Limits: []Limit{}}
	for i := range d.charges {
		if n.limiter.Decide(d.now, d.charges[i:i+1]); d.shown(i) {
			s := d.standing(i)
			limits.Limits = append(limits.Limits, Limit{
				Rule: s.Rule, Limit: s.Limit, PeriodSeconds: s.Period.Seconds(), Remaining: s.Remaining,
				ResetAfterMS: milliseconds(s.Reset), RetryAfterMS: milliseconds(s.RetryAfter),
			})
		}
	}
	return limits, true
}
