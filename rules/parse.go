package rules

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidegate/tidegate/region"
	"github.com/tidegate/tidegate/rules/yamlfile"
)

// Limits on a rules file, beside those of package yamlfile.
const (
	MaxSize  = yamlfile.MaxSize
	MaxRules = 50_000
	MaxName  = 128 // bytes in the name of a rule, a group or a plan
)

const firstStatus, lastStatus = 100, 599

// formatVersion is the newest value of the file's optional version field.
const formatVersion = 1

type (
	// A Problem is an error or a warning about a line of a rules file.
	Problem = yamlfile.Problem

	// Errors is the error that Parse returns: every fault of the file, in order of line.
	Errors = yamlfile.Errors

	node   = yamlfile.Node
	fields = yamlfile.Fields
)

type decoder struct {
	*yamlfile.Decoder
	zones map[string]*time.Location

	regexpSize, variants int // used so far
}

// Parse compiles a rules file. The error is of type Errors, and file names the source in it.
func Parse(file string, src []byte) (*Set, error) {
	root, err := yamlfile.Parse(file, src)
	if err != nil {
		return nil, err
	}
	return ParseTree(file, root)
}

// ParseTree is Parse for rules that stand inside another file. Root is the map that holds "rules".
func ParseTree(file string, root *yamlfile.Node) (*Set, error) {
	d := &decoder{Decoder: &yamlfile.Decoder{File: file}, zones: map[string]*time.Location{}}
	set := d.set(root)
	if err := d.Err(); err != nil {
		return nil, err
	}
	set.compile()
	return set, nil
}

func (d *decoder) set(root *node) *Set {
	s := &Set{File: d.File, byName: map[string]*Rule{}, Identity: Identity{APIKey: &APIKey{Header: defaultAPIKeyHeader}}}
	if root.Kind != yamlfile.Map {
		d.FailAt(root.Line, `expected "rules:" and a list of rules; for no rules at all, write "rules: []"`)
		return s
	}
	if version := root.Get("version"); version != nil && version.Text != fmt.Sprint(formatVersion) {
		d.FailAt(version.Line, "the file is of version %s, and this tidegate reads version %d", yamlfile.Quote(version.Text), formatVersion)
		return s
	}
	ignore := func(*node) {}
	ok := d.Object(root, fields{
		"$schema":  ignore,
		"version":  ignore,
		"anchors":  ignore,
		"identity": func(n *node) { s.Identity = d.identity(n) },
		"cors":     func(n *node) { s.CORS = d.cors(n) },
		"rules":    func(n *node) { d.rules(n, s) },
	})
	if ok && root.Get("rules") == nil {
		d.FailAt(root.Line, `"rules" is missing; for no rules at all, write "rules: []"`)
	}
	return s
}

func (d *decoder) rules(n *node, s *Set) {
	if !d.Expect(n, yamlfile.List) {
		return
	}
	if len(n.Items) > MaxRules {
		d.Fail(n, "there are %d, and a file may hold %d", len(n.Items), MaxRules)
		return
	}
	for i, item := range n.Items {
		if !d.Expect(item, yamlfile.Map) {
			continue
		}
		r := d.rule(item)
		r.Index = i
		if first := s.byName[r.Name]; first != nil && r.Name != "" {
			d.FailAt(item.Get("name").Line, "the rule on line %d is already named %q", first.Line, r.Name)
			continue
		}
		s.byName[r.Name] = r
		s.Rules = append(s.Rules, r)
	}
}

func (d *decoder) rule(n *node) *Rule {
	r := &Rule{Line: n.Line, Key: Key{ipv4Prefix: defaultIPv4Prefix, ipv6Prefix: defaultIPv6Prefix}}
	known := d.layerFields(n, &r.own)
	known["name"] = yamlfile.Into(d.Decoder, &r.Name, ruleName)
	known["description"] = yamlfile.Into(d.Decoder, &r.Description, yamlfile.AnyText)
	known["counter"] = yamlfile.Into(d.Decoder, &r.counter, ruleName)
	known["group"] = yamlfile.Into(d.Decoder, &r.Group, label)
	known["match"] = func(n *node) { r.match = d.conditions(n) }
	known["except"] = func(n *node) { r.except = d.conditions(n) }
	known["key"] = yamlfile.ListInto(d.Decoder, &r.Key.parts, parseKeyPart)
	known["ipv4_prefix"] = yamlfile.Into(d.Decoder, &r.Key.ipv4Prefix, yamlfile.Between(0, 32))
	known["ipv6_prefix"] = yamlfile.Into(d.Decoder, &r.Key.ipv6Prefix, yamlfile.Between(0, 128))
	known["ignore_case"] = yamlfile.Into(d.Decoder, &r.Key.ignoreCase, yamlfile.Bool)
	known["on_missing"] = yamlfile.Into(d.Decoder, &r.OnMissing, yamlfile.OneOf[OnMissing](onMissingNames...))
	known["count"] = func(n *node) { r.CountStatus = d.count(n) }
	known["regions"] = func(n *node) { r.regions = d.regions(n) }
	ok := d.Object(n, known)
	if !n.Mentions("name") {
		d.FailAt(n.Line, `the rule has no "name"`)
	}
	if !n.Mentions("limit") && !n.Mentions("concurrency") {
		d.FailAt(n.Line, `the rule has no "limit" or "concurrency"`)
	} else if ok && r.own.limit != nil {
		if r.Key.parts == nil {
			r.Key.parts = []field{{source: fromIP}}
		}
		r.compile()
		d.validate(r, n)
	}
	return r
}

// ruleName keeps names safe to write into a header, a URL or a metric without escaping.
func ruleName(text string) (string, error) {
	if text == "" || len(text) > MaxName || strings.Trim(text, alphanumeric+"-_.:/") != "" {
		return "", fmt.Errorf("%s must be 1 to %d letters, digits or any of - _ . : /", yamlfile.Quote(text), MaxName)
	}
	return text, nil
}

// label is the name of a group or a plan.
func label(text string) (string, error) {
	if len(text) > MaxName {
		return "", fmt.Errorf("%s is longer than %d bytes", yamlfile.Quote(text), MaxName)
	}
	return yamlfile.Text(text)
}

func (d *decoder) regions(n *node) map[string]*layer {
	regions := map[string]*layer{}
	d.Entries(n, func(name, value *node) {
		d.Check(name, region.Check(name.Text))
		l := &layer{terms: terms{home: name.Text}}
		d.Object(value, d.layerFields(value, l))
		l.line = name.Line
		regions[name.Text] = l
	})
	return regions
}

func (d *decoder) layerFields(n *node, l *layer) fields {
	known := d.termsFields(n, &l.terms)
	known["plans"] = func(n *node) {
		l.plans = map[string]*terms{}
		d.Entries(n, func(name, value *node) {
			yamlfile.Parsed(d.Decoder, name, label)
			t := &terms{home: l.home}
			d.Object(value, d.termsFields(value, t))
			t.line = name.Line
			l.plans[name.Text] = t
		})
	}
	return known
}

func (d *decoder) count(n *node) (statuses []int) {
	var ranges [][2]int
	if d.Object(n, fields{"status": yamlfile.ListInto(d.Decoder, &ranges, statusRange)}) && ranges == nil {
		d.Fail(n, `"status" is missing`)
	}
	for status := firstStatus; status <= lastStatus; status++ {
		if slices.ContainsFunc(ranges, func(r [2]int) bool { return r[0] <= status && status <= r[1] }) {
			statuses = append(statuses, status)
		}
	}
	return statuses
}

// statusRange reads a status such as 401, or a class such as 4xx, as its first and last status.
func statusRange(text string) ([2]int, error) {
	status := yamlfile.Between(firstStatus, lastStatus)
	first, err := status(strings.Replace(strings.ToLower(text), "xx", "00", 1))
	if err != nil {
		return [2]int{}, fmt.Errorf("%s is not a status like 401 or a class like 4xx", yamlfile.Quote(text))
	}
	last, err := status(strings.Replace(strings.ToLower(text), "xx", "99", 1))
	return [2]int{first, last}, err
}
