package scenario

import (
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/tidegate/tidegate/rules"
	"github.com/tidegate/tidegate/rules/yamlfile"
	"github.com/tidegate/tidegate/simulations/internal/fleet"
)

// Limits on a scenario.
const (
	MaxSize     = 256 << 10 // bytes
	MaxValues   = 10_000    // with aliases expanded
	MaxCases    = 1000
	MaxSeeds    = 1000
	MaxNodes    = 200
	MaxKeys     = 10_000_000 // in one stream
	MaxRequests = 50_000_000 // in one seed of one case
	MaxDuration = 7 * 24 * time.Hour
	MaxItems    = 32     // streams, events or measures
	MaxTurns    = 10_000 // of one schedule
	MaxLatency  = 10 * time.Second
)

// formatVersion is the newest value of the file's optional version field.
const formatVersion = "1"

type (
	node   = yamlfile.Node
	fields = yamlfile.Fields
)

// ReadFile reads the scenario at path, which is also its name.
func ReadFile(path string) (*Scenario, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	src, err := io.ReadAll(io.LimitReader(file, MaxSize+1))
	if err != nil {
		return nil, err
	}
	return Parse(path, src)
}

// Parse reads a scenario. Its errors name the file and line.
func Parse(file string, src []byte) (*Scenario, error) {
	if len(src) > MaxSize {
		return nil, fmt.Errorf("%s: the file is larger than %d KiB", file, MaxSize>>10)
	}
	root, err := yamlfile.Parse(file, src)
	if err != nil {
		return nil, err
	}
	d := &yamlfile.Decoder{File: file}
	switch version := root.Get("version"); {
	case root.Kind != yamlfile.Map:
		d.FailAt(root.Line, `expected a scenario, with "rules", "duration" and "traffic"`)
	case version != nil && version.Text != formatVersion:
		d.FailAt(version.Line, "the file is of version %.20q, and this tidegate reads version %s", version.Text, formatVersion)
	case size(root) > MaxValues:
		d.FailAt(root.Line, "the file holds more than %d values", MaxValues)
	}
	s := &Scenario{Name: file}
	for _, choices := range combinations(readSweep(d, root)) {
		if d.Err() != nil {
			break // The other cases would only repeat it.
		}
		r := &reader{Decoder: d, Case: &Case{Seeds: 1}}
		for _, c := range choices {
			r.Settings = append(r.Settings, c.Setting)
		}
		if err := r.read(substitute(root, choices), s); err != nil {
			return nil, err
		}
		s.Cases = append(s.Cases, r.Case)
	}
	if err := d.Err(); err != nil {
		return nil, err
	}
	return s, nil
}

// A reader fills in one case.
type reader struct {
	*yamlfile.Decoder
	*Case
	warmUp  time.Duration
	clients []string // the names of the streams
}

// read takes the fields in stages, since the later ones refer to nodes and count in windows.
func (r *reader) read(root *node, s *Scenario) error {
	r.Fleet.Membership = fleet.Membership{Forget: 10 * time.Second, Rejoin: time.Second}
	later := func(*node) {}
	ok := r.Object(root, fields{
		"about":      into(r, &s.About, oneLine),
		"seeds":      into(r, &r.Seeds, yamlfile.Between(1, MaxSeeds)),
		"compare":    into(r, &r.Compare, yamlfile.Bool),
		"max_keys":   into(r, &r.Fleet.MaxKeys, yamlfile.Between(1, MaxKeys)),
		"regions":    r.regions,
		"network":    r.network,
		"membership": r.membership,

		"version": later, "sweep": later, "latency": later, "clocks": later, "rules": later, "rule": later, "plan": later,
		"duration": later, "warm_up": later, "traffic": later, "events": later, "measure": later,
	})
	if !ok || !r.require(root, "rules", "duration", "traffic") {
		return r.Err()
	}
	if r.Regions == nil {
		r.defaultRegions()
	}
	r.latency(root)
	field(r.Decoder, root, "clocks", r.clocks)
	if err := r.rule(root); err != nil {
		return err
	}
	stage := func(name string, read func(*node)) {
		if r.Err() == nil {
			field(r.Decoder, root, name, read)
		}
	}
	stage("duration", into(r, &r.Duration, r.positiveTime))
	stage("warm_up", into(r, &r.warmUp, r.instant))
	stage("traffic", r.list(r.stream))
	stage("events", r.list(r.event))
	stage("measure", r.list(r.measure))
	if requests := r.Requests(); requests > MaxRequests && r.Err() == nil {
		r.FailAt(root.Get("traffic").Line, "the traffic comes to %.3g requests, and the most is %d", requests, MaxRequests)
	}
	if r.Measures == nil {
		r.defaultMeasures()
	}
	return r.Err()
}

// only returns a map without its other fields.
func only(n *node, name string) *node {
	return &node{Kind: yamlfile.Map, Line: n.Line, Pairs: slices.DeleteFunc(slices.Clone(n.Pairs), func(p yamlfile.Pair) bool {
		return p.Key.Text != name
	})}
}

// field reads one field of a map, if it is there.
func field(d *yamlfile.Decoder, n *node, name string, read func(*node)) {
	d.Object(only(n, name), fields{name: read})
}

func (r *reader) require(n *node, names ...string) bool {
	ok := true
	for _, name := range names {
		if n.Get(name) == nil {
			r.FailAt(n.Line, "%q is missing", name)
			ok = false
		}
	}
	return ok
}

func (r *reader) list(read func(*node)) func(*node) {
	return func(n *node) {
		if len(n.Items) > MaxItems {
			r.Fail(n, "there are %d, and the most is %d", len(n.Items), MaxItems)
			return
		}
		r.Each(n, read)
	}
}

func into[T any](r *reader, field *T, parse func(string) (T, error)) func(*node) {
	return yamlfile.Into(r.Decoder, field, parse)
}

// rule picks the rule to simulate, which is the one named or else the first, and the plan.
func (r *reader) rule(root *node) error {
	set, err := rules.ParseTree(r.File, only(root, "rules"))
	if err != nil {
		return err
	}
	var names []string
	for _, rule := range set.Rules {
		names = append(names, rule.Name)
	}
	if names == nil {
		r.FailAt(root.Get("rules").Line, "there is no rule to simulate")
		return r.Err()
	}
	chosen := names[0]
	field(r.Decoder, root, "rule", into(r, &chosen, oneOf("rule", names)))
	r.Fleet.Rule = set.Rule(chosen)
	field(r.Decoder, root, "plan", into(r, &r.Fleet.Holder.Plan, oneOf("plan", r.Fleet.Rule.Plans())))
	if policy := r.Policy(); policy.Algorithm == rules.Concurrency || policy.Limit.Unlimited || policy.Limit.Count == 0 {
		r.FailAt(r.Fleet.Rule.Line, "rule %q has no rate to simulate", chosen)
	}
	return r.Err()
}
