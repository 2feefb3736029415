// Package scenario reads the YAML files that describe simulations, and holds the built-in ones.
package scenario

import (
	"strings"
	"time"

	"github.com/tidegate/tidegate/rules"
	"github.com/tidegate/tidegate/simulations/internal/figure"
	"github.com/tidegate/tidegate/simulations/internal/fleet"
)

// A Scenario is one file: a case for each combination of the values that it sweeps.
type Scenario struct {
	Name  string
	About string
	Cases []*Case
}

// A Setting is the value that a swept name has in one case.
type Setting struct{ Name, Value string }

func (s Setting) String() string { return s.Name + "=" + s.Value }

// A Case is a fleet, a rule, traffic, faults, and what to measure. Its times count from the start of
// the traffic, and it names nodes by their index in Fleet.Members.
type Case struct {
	Settings []Setting
	Seeds    int
	Compare  bool // run the models of other limiters too

	Fleet    fleet.Config
	Regions  []string
	Duration time.Duration
	Traffic  []Stream
	Events   []Event
	Measures []Measure
}

// Label tells the case from the others of its scenario.
func (c *Case) Label() string {
	words := make([]string, len(c.Settings))
	for i, setting := range c.Settings {
		words[i] = setting.String()
	}
	return strings.Join(words, " ")
}

// Policy returns the terms of the rule where no region overrides them.
func (c *Case) Policy() rules.Policy { return c.Fleet.Rule.Policy("", c.Fleet.Holder.Plan) }

// Requests returns about how many requests one seed offers.
func (c *Case) Requests() float64 {
	var requests float64
	for _, stream := range c.Traffic {
		requests += stream.Rate * (stream.Length * time.Duration(stream.Times())).Seconds()
	}
	return requests
}

// A Schedule says when something holds: from From for Length, and again after each Every until Until.
type Schedule struct {
	From, Until   time.Duration
	Length, Every time.Duration
}

// Times returns how often the schedule starts.
func (s Schedule) Times() int {
	if s.Every == 0 {
		return 1
	}
	return int((s.Until - s.From + s.Every - 1) / s.Every)
}

// Turn returns the start and end of the schedule's nth turn, counted from 0.
func (s Schedule) Turn(n int) (start, end time.Duration) {
	start = s.From + time.Duration(n)*s.Every
	return start, min(start+s.Length, s.Until)
}

// A Stream is a flow of requests.
type Stream struct {
	Schedule
	Clients int     // streams with the same number share their keys
	Rate    float64 // requests a second, over all keys and nodes
	Poisson bool
	Keys    int
	Cost    int64
	Weights []float64 // each node's share
	Sticky  bool      // a key always goes to the same node
}

// Fault is a kind of event.
type Fault uint8

// The faults.
const (
	Partition Fault = iota // the nodes and the rest cannot reach each other
	Mute                   // the nodes hear the rest, but are not heard
	Crash                  // the nodes stop, and come back empty
	Restart                // the nodes stop, and come back with the counts that they last saved
	Remove                 // the nodes are taken off the roster
	Clock                  // the nodes' clocks step
)

// An Event is a fault that strikes some nodes, and is undone at the end of each turn.
type Event struct {
	Schedule
	Fault Fault
	Nodes []int
	By    time.Duration // for Clock
}

// AllClients makes a Measure count every stream.
const AllClients = -1

// A Measure is a figure over a part of the run, with the bounds that it must keep.
type Measure struct {
	Name        string
	Figure      *figure.Figure
	From, Until time.Duration
	Nodes       []bool // where requests count; nil for everywhere
	Clients     int
	Per         *int // the index of an earlier measure by which this one is divided
	Min, Max    *float64
}
