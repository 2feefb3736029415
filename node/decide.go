package node

import (
	"slices"

	"github.com/tidegate/tidegate/node/limiter"
	"github.com/tidegate/tidegate/rules"
)

// Decide applies every matching rule to a request, all or nothing. It is for a door that sees the
// upstream's answer, and so ends each admitted request with [Decision.Done].
//
// The request's Addr is that of the connection. Decide replaces it with the client's, and fills in
// Region, Consumer, Plan and Claims. It waits for nothing, except up to two seconds for a JWKS that
// may hold a token's new key.
func (n *Node) Decide(req *rules.Request, d *Decision) {
	d.begin(n)
	d.seesAnswer = true
	d.stakeRequest(req, &Terms{}, 0)
	d.decide()
}

// BodyLimit returns how many bytes of the request's body Decide needs to see: 0, unless a matching
// rule takes its key from there.
func (n *Node) BodyLimit(req *rules.Request) int {
	if !n.view.Load().book.needsBody {
		return 0
	}
	d := n.decisions.Get().(*Decision)
	defer n.decisions.Put(d)
	d.begin(n)
	peer := req.Addr
	d.identify(req, &identity{})
	d.matches = d.view.book.set.Match(req, d.matches[:0])
	req.Addr = peer
	if slices.ContainsFunc(d.matches, func(m rules.Match) bool { return m.Rule.NeedsBody }) {
		return rules.MaxBody + 1
	}
	return 0
}

func (d *Decision) begin(n *Node) {
	d.Done() // a door that forgot would leak concurrency slots
	if d.stripe == 0 {
		d.stripe = n.tallies.nextStripe()
	}
	d.node, d.view = n, n.view.Load()
	d.progress = progress{now: n.now()}
	d.charges, d.stakes, d.keys, d.origin = d.charges[:0], d.stakes[:0], d.keys[:0], d.origin[:0]
}

// stakeRequest adds a charge for each rule that applies to a request.
func (d *Decision) stakeRequest(req *rules.Request, terms *Terms, item int) {
	var who identity
	d.identify(req, &who)
	d.Client, d.Consumer, d.Plan = req.Addr, who.name, who.plan
	book := d.view.book
	if cors := book.set.CORS; cors != nil {
		if origin := req.Header("Origin"); cors.Allows(origin) {
			d.origin = append(d.origin[:0], origin...)
		}
	}
	if d.denyIfBlocked(terms) {
		return
	}

	d.matches = book.set.Match(req, d.matches[:0])
	switch {
	case isPreflight(req):
		d.stakePreflight(item)
	case who.fault != nil && d.denyIfNeeded():
		d.fault = who.fault
		d.stakePenalties(req, terms, item)
	default:
		for _, m := range d.matches {
			d.stakeMatch(m, req, &who, terms, item)
		}
	}
}

func (d *Decision) stakeMatch(m rules.Match, req *rules.Request, who *identity, terms *Terms, item int) {
	t := d.view.book.tier(d.view.book.rules[m.Rule.Index], who, terms.Limit)
	start := len(d.keys)
	var result rules.KeyResult
	switch d.keys, result = m.AppendKey(d.keys, req); {
	case result == rules.KeyFound, result == rules.KeyByAddress:
		d.stakeTerms(t, start, t.policy.Cost.Of(req), terms, item)
	case result == rules.KeySkipped, t.policy.Action == rules.Shadow:
	case result == rules.KeyRequired:
		d.deny(Unauthorized, t)
	default:
		d.deny(Ambiguous, t)
	}
}

// stake adds a charge for the key that begins at keyStart and ends d.keys.
func (d *Decision) stake(t *tier, keyStart int, cost int64, mode mode, item int) {
	d.stakes = append(d.stakes, stake{tier: t, consumer: d.Consumer, plan: d.Plan, item: item, keyStart: keyStart, keyEnd: len(d.keys), mode: mode})
	d.charges = append(d.charges, limiter.Charge{
		Allowance: t.allowance,
		Key:       d.view.hash(d.keys[keyStart:]),
		Cost:      cost,
		Shadow:    t.policy.Action == rules.Shadow,
	})
}

func (d *Decision) deny(outcome Outcome, by *tier) {
	if d.denial == Admitted {
		d.denial, d.deniedBy = outcome, by
	}
}

func (d *Decision) denyIfBlocked(terms *Terms) bool {
	until := d.view.blockedUntil(d.now, d.Client, d.Consumer)
	if until == 0 || terms.Force || terms.Refund {
		return false
	}
	d.blockedUntil = until
	d.deny(Blocked, nil)
	return true
}

// denyIfNeeded turns a wrong credential away if a matching rule is enforced and needs a right one.
func (d *Decision) denyIfNeeded() bool {
	for _, m := range d.matches {
		if t := d.anonymousTier(m); m.Rule.NeedsCredential && t.policy.Action != rules.Shadow {
			d.deny(Unauthorized, t)
			return true
		}
	}
	return false
}

// stakePenalties counts a wrong credential against its address, so that guessing is limited. It
// spends nothing that other clients share.
func (d *Decision) stakePenalties(req *rules.Request, terms *Terms, item int) {
	if terms.mode() != spend {
		return
	}
	for _, m := range d.matches {
		t, start := d.anonymousTier(m), len(d.keys)
		switch {
		case t.policy.Algorithm == rules.Concurrency:
			continue
		case t.rule.byAddress:
			d.keys, _ = m.AppendKey(d.keys, req)
		case t.rule.NeedsCredential:
			d.keys = t.rule.Key.AppendAddress(d.keys, req.Addr)
		default:
			continue
		}
		d.stake(t, start, 1, penalty, item)
	}
}

func (d *Decision) anonymousTier(m rules.Match) *tier {
	return d.view.book.planTier(d.view.book.rules[m.Rule.Index], customer{})
}

// isPreflight reports whether a browser is asking leave to send a request. It then sends no body.
func isPreflight(req *rules.Request) bool {
	if string(req.Method) != "OPTIONS" || len(req.Header("Origin")) == 0 || len(req.Header("Access-Control-Request-Method")) == 0 {
		return false
	}
	length := req.Header("Content-Length")
	return (len(length) == 0 || string(length) == "0") && req.Header("Transfer-Encoding") == nil
}

// stakePreflight charges the address's allowance of preflights in place of the matching rules.
func (d *Decision) stakePreflight(item int) {
	enforced := func(m rules.Match) bool { return d.anonymousTier(m).policy.Action != rules.Shadow }
	if slices.ContainsFunc(d.matches, enforced) {
		r, start := d.view.book.preflight, len(d.keys)
		d.keys = r.Key.AppendAddress(d.keys, d.Client)
		d.stake(d.view.book.planTier(r, customer{}), start, 1, spend, item)
	}
}

// decide puts the charges to the limiter, and concludes unless it has to wait for rights.
func (d *Decision) decide() {
	if d.denial != Admitted {
		d.keepOnlyPenalties()
	}
	d.verdict, d.delay = d.node.limiter.Decide(d.now, d.charges)
	if d.verdict == limiter.Pending && d.denial == Admitted && !d.node.cfg.Shadow {
		d.Outcome = Waiting
		return
	}
	d.conclude()
}

func (d *Decision) keepOnlyPenalties() {
	kept := 0
	for i, s := range d.stakes {
		if s.mode == penalty {
			d.stakes[kept], d.charges[kept] = s, d.charges[i]
			kept++
		}
	}
	d.stakes, d.charges = d.stakes[:kept], d.charges[:kept]
}

func (d *Decision) conclude() {
	d.spent = d.verdict.Passes()
	if d.verdict == limiter.Delayed && d.impatient && d.denial == Admitted {
		d.refuseDelay()
	}
	d.Outcome = d.outcome()
	d.record()
	if d.node.cfg.Shadow {
		d.Outcome = Admitted
	}
	if d.spent && d.seesAnswer && d.denial == Admitted {
		for i := range d.stakes {
			d.open = d.open || d.stakes[i].tier.followsUp
		}
	}
}

func (d *Decision) outcome() Outcome {
	switch d.verdict {
	case limiter.Refused, limiter.Banned, limiter.TooLarge:
		for i := range d.charges {
			if d.refuses(i) && d.stakes[i].tier.policy.Action == rules.Drop {
				return Dropped
			}
		}
		return Refused
	}
	switch {
	case d.denial != Admitted:
		return d.denial
	case d.verdict == limiter.Admitted:
		return Admitted
	case d.verdict == limiter.Delayed:
		if slices.ContainsFunc(d.stakes, func(s stake) bool { return s.mode == spend }) {
			return Waiting
		}
		return Admitted // a look has no turn to wait for
	}
	return Unavailable
}
