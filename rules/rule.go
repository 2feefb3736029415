package rules

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/tidegate/tidegate/region"
)

// A Set is a compiled rules file. It never changes, and is safe for concurrent use.
type Set struct {
	File     string
	Rules    []*Rule
	Identity Identity
	CORS     *CORS // nil without a cors section

	// NeedsIdentity is whether any rule reads the consumer, the plan or a claim.
	NeedsIdentity bool

	byName map[string]*Rule
	index  *index
}

// Rule returns the rule of that name, or nil.
func (s *Set) Rule(name string) *Rule { return s.byName[name] }

// A Rule is one entry of the file's rules.
type Rule struct {
	Name        string
	Description string
	Index       int // in Set.Rules
	Line        int
	Group       string
	Key         Key
	OnMissing   OnMissing

	// CountStatus lists the answers that keep their charge. If it is empty, all do.
	CountStatus []int

	// NeedsBody is whether the key is read from the request's body.
	NeedsBody bool

	// NeedsCredential is whether the rule's key, conditions or limit depend on who the client is.
	NeedsCredential bool

	counter       string // takes the place of Name in Policy.Counter
	match, except []*condition
	group         int // from 1, or 0 for none

	base    Policy
	own     layer
	regions map[string]*layer

	regionNames, planNames []string
}

// A layer is the terms of a rule or of one of its regions, with the plans under them.
type layer struct {
	terms
	plans map[string]*terms
}

// Policy returns the terms for a client of that plan served in that region. Either may be empty.
// It allocates, so keep the result.
func (r *Rule) Policy(region, plan string) Policy {
	p := r.base
	for _, t := range r.overrides(region, plan) {
		p = p.with(t)
	}
	return p
}

// Strict reports whether the rule is strict for any region or plan.
func (r *Rule) Strict() bool {
	for _, region := range append([]string{""}, r.regionNames...) {
		for _, plan := range append([]string{""}, r.planNames...) {
			if r.Policy(region, plan).Strict {
				return true
			}
		}
	}
	return false
}

// ReadsHost reports whether the rule's key or conditions depend on the request's host.
func (r *Rule) ReadsHost() bool {
	return r.Key.reads(fromHost) || slices.ContainsFunc(slices.Concat(r.match, r.except), func(c *condition) bool {
		return slices.ContainsFunc(c.tests, func(t test) bool { return t.source == fromHost })
	})
}

// overrides returns the overrides that apply, weakest first. Any may be nil.
func (r *Rule) overrides(served, plan string) [3]*terms {
	if name, ok := region.Closest(r.regionNames, served); ok {
		regional := r.regions[name]
		return [3]*terms{&regional.terms, r.own.plans[plan], regional.plans[plan]}
	}
	return [3]*terms{nil, r.own.plans[plan], nil}
}

// shadow reports whether the rule only observes, without building its policy.
func (r *Rule) shadow(region, plan string) bool {
	action := r.base.Action
	for _, t := range r.overrides(region, plan) {
		if t != nil {
			override(&action, t.action)
		}
	}
	return action == Shadow
}

// Regions returns the sorted names of the regions that have an override. The caller must not change them.
func (r *Rule) Regions() []string { return r.regionNames }

// Plans returns the sorted names of the plans that have an override in any region. The caller must not change them.
func (r *Rule) Plans() []string { return r.planNames }

// Counts reports whether an answer with that status keeps its charge.
func (r *Rule) Counts(status int) bool {
	return len(r.CountStatus) == 0 || slices.Contains(r.CountStatus, status)
}

// compile works out what follows from the rule's fields.
func (r *Rule) compile() {
	r.base = Policy{owner: cmp.Or(r.counter, r.Name) + " " + r.Key.String(), MaxDelay: defaultMaxDelay, Zone: time.UTC, Cost: Cost{Units: 1}}.with(&r.own.terms)
	r.regionNames = slices.Sorted(maps.Keys(r.regions))
	r.planNames = slices.Collect(maps.Keys(r.own.plans))
	for _, regional := range r.regions {
		r.planNames = slices.AppendSeq(r.planNames, maps.Keys(regional.plans))
	}
	slices.Sort(r.planNames)
	r.planNames = slices.Compact(r.planNames)
	for _, part := range r.Key.parts {
		r.Key.masked = append(r.Key.masked, part.mayBeSecret())
	}
	r.NeedsBody = r.Key.reads(fromJSON, fromForm)
	r.NeedsCredential = r.Key.PerConsumer() || len(r.planNames) > 0 ||
		slices.ContainsFunc(slices.Concat(r.match, r.except), (*condition).readsIdentity)
}
