package scenario

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidegate/tidegate/rules/yamlfile"
	"github.com/tidegate/tidegate/simulations/internal/figure"
)

// clockError reads how wrong a clock is, which stays well inside the times that counters can hold.
var clockError = duration(-MaxDuration, MaxDuration)

// scheduled reads a map that has the known fields and those of a schedule.
func (r *reader) scheduled(n *node, s *Schedule, known fields) bool {
	s.Until = r.Duration
	known["from"] = into(r, &s.From, r.instant)
	known["until"] = into(r, &s.Until, r.deadline)
	known["for"] = into(r, &s.Length, r.positiveTime)
	known["every"] = into(r, &s.Every, r.positiveTime)
	if !r.Object(n, known) {
		return false
	}
	s.Length = min(cmp.Or(s.Length, s.Until-s.From), s.Until-s.From)
	switch {
	case s.Until <= s.From:
		r.Fail(n, `"until" must be later than "from"`)
	case s.Every > 0 && (n.Get("for") == nil || s.Length >= s.Every):
		r.Fail(n, `"every" needs a "for" that is shorter`)
	case s.Times() > MaxTurns:
		r.Fail(n, "it comes %d times, and the most is %d", s.Times(), MaxTurns)
	default:
		return true
	}
	return false
}

func (r *reader) stream(n *node) {
	s := Stream{Keys: 1, Cost: 1, Weights: slices.Repeat([]float64{1}, len(r.Fleet.Members))}
	var name string
	ok := r.scheduled(n, &s.Schedule, fields{
		"name":     into(r, &name, oneLine),
		"rate":     func(*node) {}, // It may depend on keys and cost.
		"arrivals": into(r, &s.Poisson, yamlfile.Either("steady", "poisson")),
		"keys":     into(r, &s.Keys, yamlfile.Between(1, MaxKeys)),
		"cost":     into(r, &s.Cost, yamlfile.Between[int64](1, 1e9)),
		"at":       func(n *node) { s.Weights = r.weights(n) },
		"sticky":   into(r, &s.Sticky, yamlfile.Bool),
	})
	if ok && r.require(n, "rate") {
		field(r.Decoder, n, "rate", into(r, &s.Rate, r.rate(&s)))
	}
	if !slices.Contains(r.clients, name) {
		r.clients = append(r.clients, name)
	}
	s.Clients = slices.Index(r.clients, name)
	r.Traffic = append(r.Traffic, s)
}

// faultNames are in the order of the Fault constants.
var faultNames = []string{"partition", "mute", "crash", "restart", "remove", "clock"}

func (r *reader) event(n *node) {
	var e Event
	faults, known := 0, fields{"by": into(r, &e.By, clockError)}
	for fault, name := range faultNames {
		known[name] = func(n *node) {
			faults++
			e.Fault, e.Nodes = Fault(fault), r.places(n)
		}
	}
	switch {
	case !r.scheduled(n, &e.Schedule, known):
	case faults != 1:
		r.Fail(n, "an event needs exactly one of %s", strings.Join(faultNames, ", "))
	case (e.Fault == Clock) != (n.Get("by") != nil):
		r.Fail(n, `"clock" and "by" go together`)
	}
	r.Events = append(r.Events, e)
}

func (r *reader) newMeasure(name string) Measure {
	return Measure{Name: name, Figure: figure.Named(name), From: r.warmUp, Until: r.Duration, Clients: AllClients}
}

func (r *reader) defaultMeasures() {
	for _, name := range []string{"accuracy", "fairness", "races", "wait_ms", "gossip_bytes"} {
		r.Measures = append(r.Measures, r.newMeasure(name))
	}
}

func (r *reader) measureNames() (names []string) {
	for _, m := range r.Measures {
		names = append(names, m.Name)
	}
	return names
}

func (r *reader) measure(n *node) {
	m := r.newMeasure("")
	var figureName, traffic, per string
	ok := r.Object(n, fields{
		"figure":  into(r, &figureName, oneOf("figure", figure.Names())),
		"name":    into(r, &m.Name, oneLine),
		"from":    into(r, &m.From, r.instant),
		"until":   into(r, &m.Until, r.deadline),
		"traffic": into(r, &traffic, oneOf("traffic", r.clients)),
		"per":     into(r, &per, oneOf("earlier measure", r.measureNames())),
		"min":     func(n *node) { m.Min = yamlfile.Parsed(r.Decoder, n, number) },
		"max":     func(n *node) { m.Max = yamlfile.Parsed(r.Decoder, n, number) },
		"at": func(n *node) {
			m.Nodes = make([]bool, len(r.Fleet.Members))
			for _, i := range r.places(n) {
				m.Nodes[i] = true
			}
		},
	})
	if !ok || !r.require(n, "figure") {
		return
	}
	m.Name, m.Figure = cmp.Or(m.Name, figureName), figure.Named(figureName)
	if traffic != "" {
		m.Clients = slices.Index(r.clients, traffic)
	}
	if per != "" {
		m.Per = new(slices.Index(r.measureNames(), per))
	}
	switch {
	case m.Until <= m.From:
		r.Fail(n, "it ends at %v, which is not after its start at %v", m.Until, m.From)
	case m.Min != nil && m.Max != nil && *m.Min > *m.Max:
		r.Fail(n, `"min" is above "max"`)
	case slices.Contains(r.measureNames(), m.Name):
		r.Fail(n, `another measure is named %q; give this one a "name"`, m.Name)
	}
	r.Measures = append(r.Measures, m)
}
