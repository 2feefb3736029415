package node

import (
	"errors"
	"fmt"
	"hash/maphash"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/maypok86/otter/v2"

	"github.com/tidegate/tidegate/node/internal/token"
	"github.com/tidegate/tidegate/node/limiter"
	"github.com/tidegate/tidegate/rules"
)

// ErrUnknownRule is wrapped by the error for a rule that is not in force.
var ErrUnknownRule = errors.New("unknown rule")

const (
	// Tokens and trusted proxies may name any plan. Past so many that a rule has no override for, the
	// rest are tallied together.
	maxUnlistedPlans = 32
	otherPlans       = "other"

	maxContracts = 100_000
)

// builtinRules count what no rule of the file does.
const builtinRules = `rules:
  - {name: cors-preflight, limit: %s}
  - {name: ad-hoc, key: "attr:key", limit: 1/s, algorithm: fixed-window}
`

// A rulebook is a set of rules, prepared for this node's decisions.
type rulebook struct {
	node      *Node
	set       *rules.Set
	rules     []*rule // as in set
	byName    map[string]*rule
	preflight *rule
	adHoc     *rule
	verifier  *token.Verifier // nil unless the set accepts JWTs
	needsBody bool
	contracts *otter.Cache[contract, *tier]
}

// A rule keeps its tiers, which are made on first use.
type rule struct {
	*rules.Rule
	id            uint64 // sets its keys apart from other rules' among the top clients
	byAddress     bool
	perConsumer   bool
	namesConsumer bool // its key's text is a consumer's name
	keyless       bool

	anonymous atomic.Pointer[tier]
	tiers     atomic.Pointer[map[customer]*tier]
	adding    sync.Mutex

	explained atomic.Bool // the log has said what a door that sees no answer does with it
}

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

var ruleSeed = maphash.MakeSeed()

func (n *Node) newRulebook(set *rules.Set, old *rulebook) *rulebook {
	b := &rulebook{
		node:      n,
		set:       set,
		byName:    make(map[string]*rule, len(set.Rules)),
		contracts: otter.Must(&otter.Options[contract, *tier]{MaximumSize: maxContracts}),
	}
	for _, r := range set.Rules {
		b.byName[r.Name] = newRule(r, set.Identity.JWT)
		b.rules = append(b.rules, b.byName[r.Name])
		b.needsBody = b.needsBody || r.NeedsBody
	}
	preflights := rules.DefaultPreflight
	if set.CORS != nil {
		preflights = set.CORS.Preflight
	}
	builtin, err := rules.Parse("built-in rules", fmt.Appendf(nil, builtinRules, preflights))
	if err != nil {
		panic(err) // a Limit reads back as it prints
	}
	b.preflight, b.adHoc = newRule(builtin.Rules[0], nil), newRule(builtin.Rules[1], nil)

	switch jwt := set.Identity.JWT; {
	case old != nil && reflect.DeepEqual(jwt, old.set.Identity.JWT):
		b.verifier = old.verifier // with its keys, in case their server is down
	case jwt != nil:
		b.verifier = token.New(jwt, n.log())
	}
	return b
}

func newRule(r *rules.Rule, jwt *rules.JWT) *rule {
	key := r.Key.String()
	prepared := &rule{
		Rule:          r,
		id:            maphash.String(ruleSeed, r.Name),
		byAddress:     r.Key.IsAddress(),
		perConsumer:   r.Key.PerConsumer(),
		namesConsumer: r.Key.IsConsumer() || jwt != nil && key == "jwt:"+jwt.ConsumerClaim,
		keyless:       key == "none",
	}
	prepared.tiers.Store(&map[customer]*tier{})
	return prepared
}

// retire stops what the next rulebook has not taken over. Either may be nil.
func (b *rulebook) retire(next *rulebook) {
	if b != nil && b.verifier != nil && (next == nil || next.verifier != b.verifier) {
		b.verifier.Close()
	}
}

func (b *rulebook) find(name string) (*rule, error) {
	if r := b.byName[name]; r != nil {
		return r, nil
	}
	return nil, fmt.Errorf("%w %.200q", ErrUnknownRule, name)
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
	t := &tier{rule: r, allowance: b.node.limiter.Allowance(r.Rule, holder), tally: tally}
	t.policy = &t.allowance.Policy
	t.text = newTierText(r.Name, t.policy)
	if path := t.policy.Cost.ResponseJSON; path != "" {
		t.usagePath = strings.Split(path, ".")
	}
	t.followsUp = t.policy.Algorithm == rules.Concurrency || t.policy.Cost.FromResponse() || len(r.CountStatus) > 0
	return t
}
