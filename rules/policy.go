package rules

import (
	"cmp"
	"math"
	"time"
)

// Algorithm is how spend is weighed against a limit.
type Algorithm uint8

// The algorithms. Concurrency is implied by the field of that name.
const (
	TokenBucket Algorithm = iota
	LeakyBucket
	FixedWindow
	SlidingWindow
	SlidingLog
	Concurrency
)

// Action is what happens to a request that is over its limit.
type Action uint8

// The actions.
const (
	Reject Action = iota
	Delay
	Drop
	Shadow
)

// Scope is how far a count travels.
type Scope uint8

// The scopes.
const (
	ScopeGlobal Scope = iota
	ScopeRegion
	ScopeNode
)

var (
	algorithmNames = []string{"token-bucket", "leaky-bucket", "fixed-window", "sliding-window", "sliding-log", "concurrency"}
	actionNames    = []string{"reject", "delay", "drop", "shadow"}
	scopeNames     = []string{"global", "region", "node"}
)

func (a Algorithm) String() string { return algorithmNames[a] }
func (a Action) String() string    { return actionNames[a] }
func (s Scope) String() string     { return scopeNames[s] }

func (a Algorithm) hasBurst() bool { return a == TokenBucket || a == LeakyBucket }

const defaultMaxDelay = 10 * time.Second

// A Policy is a rule's terms for one region and plan, with every override and default applied.
type Policy struct {
	Limit     Limit // for Concurrency, Count is the most in flight
	Burst     int64 // Limit.Count, unless the algorithm is a bucket
	Algorithm Algorithm
	Action    Action
	MaxDelay  time.Duration
	BanFor    time.Duration
	Scope     Scope
	Strict    bool // consistency: strict
	Split     bool // partition: split
	Zone      *time.Location
	Anchor    int64 // Unix nanoseconds: where windows begin for a client with no anchor of its own
	Cost      Cost
	Response  *Response // nil for the standard refusal

	// Home is the name of the regional override that set ScopeRegion, if one did. The regions that
	// it covers share the count. Without it, each region of a ScopeRegion policy counts for itself.
	Home string

	// Counter names the counts that this policy reads. Policies with the same Counter share one
	// allowance, and an edit that changes it starts the counts afresh.
	Counter string

	// What the file said, so that defaults can follow a change of limit.
	owner           string // the rule's name and key
	statedAlgorithm bool
	statedAction    bool
	statedBurst     bool
	burst, burstOf  int64 // the burst as stated, and the count beside which it was
}

// A Response replaces parts of the standard refusal. What is zero stays as it is.
type Response struct {
	Status      int
	Body        string
	ContentType string // never empty when there is a Body
	Headers     []Header
}

// A Header is a header of a Response.
type Header struct{ Name, Value string }

// WithLimit returns the policy with a consumer's own limit, and the burst scaled to it.
// A limit of another period has a Counter of its own. A concurrency takes only the number.
func (p Policy) WithLimit(limit Limit) Policy {
	if p.Algorithm == Concurrency {
		limit.Period, limit.Calendar = 0, NoCalendar
	}
	return p.with(&terms{limit: &limit})
}

// terms are the fields that a rule or an override states. What is nil is inherited.
type terms struct {
	line      int
	limit     *Limit // without a period for a concurrency
	burst     *int64
	algorithm *Algorithm
	action    *Action
	maxDelay  *time.Duration
	banFor    *time.Duration
	scope     *Scope
	strict    *bool
	split     *bool
	zone      *time.Location
	anchor    *int64
	cost      *Cost
	response  *Response
	home      string // the region under which the terms stand
}

// with lays t over the policy.
func (p Policy) with(t *terms) Policy {
	if t == nil {
		return p
	}
	override(&p.Limit, t.limit)
	override(&p.MaxDelay, t.maxDelay)
	override(&p.BanFor, t.banFor)
	override(&p.Strict, t.strict)
	override(&p.Split, t.split)
	override(&p.Anchor, t.anchor)
	override(&p.Cost, t.cost)
	p.Zone = cmp.Or(t.zone, p.Zone, time.UTC)
	p.Response = cmp.Or(t.response, p.Response)
	p.statedAlgorithm = override(&p.Algorithm, t.algorithm) || p.statedAlgorithm
	p.statedAction = override(&p.Action, t.action) || p.statedAction
	if override(&p.burst, t.burst) {
		p.statedBurst, p.burstOf = true, p.Limit.Count
	}
	// A plan's wider scope must not carry counts out of a region that keeps them.
	if t.scope != nil && (p.Home == "" || t.home != "" || *t.scope == ScopeNode) {
		p.Scope, p.Home = *t.scope, ""
		if p.Scope == ScopeRegion {
			p.Home = t.home
		}
	}
	p.applyDefaults()
	return p
}

func override[T any](field, value *T) bool {
	if value != nil {
		*field = *value
	}
	return value != nil
}

// applyDefaults works out what follows from the stated terms.
func (p *Policy) applyDefaults() {
	switch {
	case p.Limit.Unlimited:
	case p.Limit.Period == 0:
		p.Algorithm = Concurrency
	case p.statedAlgorithm:
	case p.Limit.Calendar != NoCalendar:
		p.Algorithm = FixedWindow
	default:
		p.Algorithm = TokenBucket
	}
	if !p.statedAction {
		p.Action = Reject
		if p.Algorithm == LeakyBucket {
			p.Action = Delay
		}
	}
	p.Burst = p.scaledBurst()
	if !p.Limit.Unlimited || p.Counter == "" {
		p.Counter = p.counter()
	}
}

func (p *Policy) scaledBurst() int64 {
	switch {
	case !p.statedBurst || !p.Algorithm.hasBurst() || p.Limit.Count == 0:
		return p.Limit.Count
	case p.burst == 0 || p.burstOf == 0 || p.burstOf == p.Limit.Count:
		return p.burst
	}
	scaled := math.Round(float64(p.burst) * float64(p.Limit.Count) / float64(p.burstOf))
	return int64(min(max(scaled, 1), MaxCount))
}

// counter spells out Counter. Stored counts are filed under it, so its form must not change.
func (p *Policy) counter() string {
	name := p.owner + " " + p.Algorithm.String() + " " + p.period()
	if p.Scope != ScopeGlobal {
		name += " " + p.Scope.String() + ":" + p.Home
	}
	return name
}

// period names the limit's period, with the zone and the anchor where they move its windows.
func (p *Policy) period() string {
	if p.Limit.Period == 0 {
		return "-"
	}
	name := p.Limit.per()
	if p.Limit.Calendar != NoCalendar && p.Zone != time.UTC && !p.Algorithm.hasBurst() {
		name += "@" + p.Zone.String()
	}
	if p.Anchor != 0 && !p.Algorithm.hasBurst() {
		name += "@" + time.Unix(0, p.Anchor).UTC().Format(time.RFC3339)
	}
	return name
}
