package rules

import "time"

// A Limit is a number of requests, or of units of cost, per period.
type Limit struct {
	Count     int64
	Period    time.Duration // nominal when Calendar is set
	Calendar  Calendar
	Unlimited bool
}

// Calendar is the unit of a limit that renews on a calendar.
type Calendar uint8

// The calendar units. A limit without one has a period of fixed length.
const (
	NoCalendar Calendar = iota
	Day
	Week
	Month
	Year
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

// A Policy is a rule's terms for one region and plan, with every override and default applied.
type Policy struct {
	Limit     Limit // for Concurrency, Count is the most in flight
	Burst     int64
	Algorithm Algorithm
	Action    Action
	MaxDelay  time.Duration
	BanFor    time.Duration
	Scope     Scope
	Strict    bool // consistency: strict
	Split     bool // partition: split
	Zone      *time.Location

	// Counter names the counts that this policy reads. Policies with the same Counter share one
	// allowance, and an edit that changes it starts the counts afresh.
	Counter string
}
