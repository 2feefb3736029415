package node

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tidegate/tidegate/node/limiter"
	"github.com/tidegate/tidegate/rules"
)

const (
	// Tokens and trusted proxies may name any plan. Past so many that a rule has no override for, the
	// rest are tallied together.
	maxUnlistedPlans = 32
	otherPlans       = "other"

	maxContracts = 100_000
)

// A customer is a kind of client that a rule has one tier for.
type customer struct {
	plan     string
	consumer bool
}

// A contract is a consumer's own terms under a rule.
type contract struct {
	rule *rule
	customer
	limit    rules.Limit
	hasLimit bool
	anchor   int64
}

// A tier is a rule as it applies to some clients in this region.
type tier struct {
	rule      *rule
	allowance *limiter.Allowance
	policy    *rules.Policy
	tally     *tally
	text      tierText
	usagePath []string // of the cost in the answer's JSON
	followsUp bool     // it has work to do once the upstream has answered
}

// tier returns the terms of a rule for a client. A limit that is not nil overrides all others.
func (b *rulebook) tier(r *rule, who *identity, limit *rules.Limit) *tier {
	kind := customer{plan: who.plan, consumer: r.perConsumer && who.name != ""}
	t := b.planTier(r, kind)
	if limit == nil && !who.account.HasLimits() && who.account.Anchor.IsZero() {
		return t
	}
	c := contract{rule: r, customer: kind}
	if limit != nil {
		c.limit, c.hasLimit = *limit, true
	} else {
		c.limit, c.hasLimit = who.account.Limit(r.Name)
	}
	if kind.consumer && !who.account.Anchor.IsZero() && (c.hasLimit || t.policy.Limit.Calendar != rules.NoCalendar) {
		c.anchor = who.account.Anchor.Add(time.Nanosecond).UnixNano() // 0 would mean none
	}
	if !c.hasLimit && c.anchor == 0 {
		return t
	}
	if own, ok := b.contracts.GetIfPresent(c); ok {
		return own
	}
	return b.addContract(c, t.tally)
}

func (b *rulebook) addContract(c contract, tally *tally) *tier {
	holder := limiter.Holder{Plan: c.plan, Consumer: c.consumer, Anchor: c.anchor}
	if c.hasLimit {
		holder.Limit = &c.limit
	}
	t := b.newTier(c.rule, holder, tally)
	b.contracts.Set(c, t)
	return t
}

func (b *rulebook) planTier(r *rule, kind customer) *tier {
	if kind == (customer{}) {
		if t := r.anonymous.Load(); t != nil {
			return t
		}
	}
	tiers := *r.tiers.Load()
	if t := tiers[kind]; t != nil {
		return t
	}
	if len(tiers) >= maxUnlistedPlans && kind.plan != "" && !slices.Contains(r.Plans(), kind.plan) {
		if kind.plan = otherPlans; tiers[kind] != nil {
			return tiers[kind]
		}
	}
	return b.addPlanTier(r, kind)
}

func (b *rulebook) addPlanTier(r *rule, kind customer) *tier {
	r.adding.Lock()
	defer r.adding.Unlock()
	tiers := maps.Clone(*r.tiers.Load())
	if tiers[kind] == nil {
		kind.plan = strings.Clone(kind.plan) // it may be a part of a page of consumers
		holder := limiter.Holder{Plan: kind.plan, Consumer: kind.consumer}
		tiers[kind] = b.newTier(r, holder, b.node.tallies.of(r.Name, kind.plan))
		r.tiers.Store(&tiers)
		r.anonymous.Store(tiers[customer{}])
	}
	return tiers[kind]
}

func (b *rulebook) newTier(r *rule, holder limiter.Holder, tally *tally) *tier {
	holder.StrictSince = r.strictSince
	t := &tier{rule: r, allowance: b.node.limiter.Allowance(r.Rule, holder), tally: tally}
	t.policy = &t.allowance.Policy
	t.text = newTierText(r.Rule, t.policy)
	if path := t.policy.Cost.ResponseJSON; path != "" {
		t.usagePath = strings.Split(path, ".")
	}
	t.followsUp = t.policy.Algorithm == rules.Concurrency || t.policy.Cost.FromResponse() || len(r.CountStatus) > 0
	return t
}
