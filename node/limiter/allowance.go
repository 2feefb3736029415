package limiter

import (
	"slices"
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"github.com/tidegate/tidegate/crdt"
	"github.com/tidegate/tidegate/rules"
)

// A Key is a keyed hash of a client's identity.
type Key uint64

// A Holder is what, besides the rule and the region, decides how much a client may spend.
type Holder struct {
	Plan     string
	Limit    *rules.Limit // the consumer's own
	Anchor   int64        // when the consumer's months begin, in Unix nanoseconds; 0 for the calendar's
	Consumer bool         // its counts are the last to be evicted

	// StrictSince is when the rule became strict, if that is known. Earlier crashes take nothing from it.
	StrictSince int64
}

// An Allowance is a rule as it applies to one kind of holder on this node. It holds no counts.
type Allowance struct {
	Rule   *rules.Rule
	Policy rules.Policy

	seed    uint64
	anchor  int64
	renews  bool // the window follows a calendar, so the terms change with each
	current atomic.Pointer[terms]
	ban     *terms // nil without ban_for
	cache   *termsCache
}

// Allowance resolves a rule for a holder. It allocates, so keep the result.
func (l *Limiter) Allowance(rule *rules.Rule, h Holder) *Allowance {
	policyIn := func(region string) rules.Policy {
		p := rule.Policy(region, h.Plan)
		if h.Limit != nil {
			p = p.WithLimit(*h.Limit)
		}
		return p
	}
	p := policyIn(l.origin.Region)
	a := &Allowance{Rule: rule, Policy: p, seed: xxh3.HashString(p.Counter), anchor: h.Anchor, cache: &l.terms}
	if !counts(p) {
		return a
	}

	wire := crdt.Terms{
		Algorithm: uint8(p.Algorithm),
		Scope:     uint8(p.Scope),
		Home:      p.Home,
		Strict:    p.Strict && p.Scope != rules.ScopeNode,
		Split:     p.Split && !p.Strict,
		Consumer:  h.Consumer,
		Period:    int64(p.Limit.Period),
	}
	if wire.Strict {
		wire.StrictSince = max(h.StrictSince, 0)
	}
	if p.Algorithm == rules.Concurrency {
		wire.Period = gaugeLease
	}
	for _, region := range slices.Concat([]string{""}, rule.Regions()) {
		if there := policyIn(region); there.Counter == p.Counter && counts(there) {
			wire.Tiers = append(wire.Tiers, tierOf(region, there))
		}
	}
	if len(wire.Tiers) > 0 && wire.Tiers[0].Region != "" {
		wire.Tiers = slices.Insert(wire.Tiers, 0, wire.Tiers[0]) // the first tier is the fallback
	}
	if len(wire.Tiers) == 0 || len(wire.Tiers) > crdt.MaxTiers {
		wire.Tiers = []crdt.Tier{tierOf("", p)}
	}
	if p.Algorithm == rules.FixedWindow || p.Algorithm == rules.SlidingWindow {
		if a.renews = p.Limit.Calendar != rules.NoCalendar; !a.renews {
			wire.Phase, _ = p.Window(0, h.Anchor)
		}
	}
	a.current.Store(l.terms.of(wire))

	if p.BanFor > 0 {
		wire.Algorithm, wire.Period, wire.Phase = uint8(banning), int64(p.BanFor), 0
		wire.Strict, wire.Split = false, false
		wire.Tiers = []crdt.Tier{{Limit: 1}}
		a.ban = l.terms.of(wire)
	}
	return a
}

// counts reports whether a policy needs a counter, rather than admitting or refusing everything.
func counts(p rules.Policy) bool { return !p.Limit.Unlimited && p.Limit.Count > 0 }

func tierOf(region string, p rules.Policy) crdt.Tier {
	tier := crdt.Tier{Region: region, Limit: p.Limit.Count, Burst: p.Burst}
	if p.Action == rules.Delay && p.Algorithm != rules.Concurrency {
		tier.MaxDelay = int64(p.MaxDelay)
	}
	return tier
}

// termsAt returns the terms in force, or nil if the allowance needs no counter.
func (a *Allowance) termsAt(now int64) *terms {
	t := a.current.Load()
	if a.renews && (now < t.Phase || now >= t.Phase+t.Period || t.Phase == 0) {
		// To the engine a calendar window is a plain one with its own phase and length.
		wire := t.Terms
		start, end := a.Policy.Window(now, a.anchor)
		wire.Phase, wire.Period = start, end-start
		t = a.cache.of(wire)
		a.current.Store(t)
	}
	return t
}

// id names a key's counter under this allowance, the same on every node.
func (a *Allowance) id(key Key) uint64 { return mix(uint64(key) ^ a.seed) }
