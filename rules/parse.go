package rules

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidegate/tidegate/region"
	"github.com/tidegate/tidegate/rules/internal/yamltree"
)

// Limits on a rules file.
const (
	MaxSize  = 8 << 20 // bytes
	MaxRules = 50_000
	MaxName  = 128 // bytes in the name of a rule, a group or a plan

	maxErrors   = 1000
	maxVariants = 10_000 // combinations of a region and a plan in one rule
)

// formatVersion is the newest value of the file's optional version field.
const formatVersion = 1

// Parse compiles a rules file. The error is of type Errors, and file names the source in it.
func Parse(file string, src []byte) (*Set, error) {
	if len(src) > MaxSize {
		return nil, Errors{{file, 1, fmt.Sprintf("the file is larger than %d MiB", MaxSize>>20)}}
	}
	root, err := yamltree.Parse(src)
	if err != nil {
		return nil, Errors{{file, err.Line, err.Message}}
	}
	d := &decoder{file: file, field: "the file", zones: map[string]*time.Location{}}
	set := d.set(root)
	if len(d.errors) > 0 {
		return nil, tidy(d.errors)
	}
	set.compile()
	return set, nil
}

// tidy sorts problems by line, drops the repeats that aliases cause, and bounds their number.
func tidy(problems []Problem) Errors {
	slices.SortFunc(problems, func(a, b Problem) int {
		return cmp.Or(a.Line-b.Line, strings.Compare(a.Message, b.Message))
	})
	problems = slices.Compact(problems)
	if more := len(problems) - maxErrors; more > 1 {
		problems[maxErrors].Message = fmt.Sprintf("and %d more from here on", more)
		problems = problems[:maxErrors+1]
	}
	return problems
}

func (d *decoder) set(root *node) *Set {
	s := &Set{File: d.file, byName: map[string]*Rule{}, Identity: Identity{APIKey: &APIKey{Header: defaultAPIKeyHeader}}}
	if root.Kind != yamltree.Map {
		d.failAt(root.Line, `expected "rules:" and a list of rules; for no rules at all, write "rules: []"`)
		return s
	}
	if version := root.Get("version"); version != nil && version.Text != fmt.Sprint(formatVersion) {
		d.failAt(version.Line, fmt.Sprintf("the file is of version %s, and this tidegate reads version %d", quote(version.Text), formatVersion))
		return s
	}
	ignore := func(*node) {}
	ok := d.object(root, fields{
		"$schema":  ignore,
		"version":  ignore,
		"anchors":  ignore,
		"identity": func(n *node) { s.Identity = d.identity(n) },
		"cors":     func(n *node) { s.CORS = d.cors(n) },
		"rules":    func(n *node) { d.rules(n, s) },
	})
	if ok && root.Get("rules") == nil {
		d.failAt(root.Line, `"rules" is missing; for no rules at all, write "rules: []"`)
	}
	return s
}

func (d *decoder) rules(n *node, s *Set) {
	if !d.expect(n, yamltree.List) {
		return
	}
	if len(n.Items) > MaxRules {
		d.fail(n, "there are %d, and a file may hold %d", len(n.Items), MaxRules)
		return
	}
	for i, item := range n.Items {
		if !d.expect(item, yamltree.Map) {
			continue
		}
		r := d.rule(item)
		r.Index = i
		if first := s.byName[r.Name]; first != nil && r.Name != "" {
			d.failAt(item.Get("name").Line, fmt.Sprintf("the rule on line %d is already named %q", first.Line, r.Name))
			continue
		}
		s.byName[r.Name] = r
		s.Rules = append(s.Rules, r)
	}
}

func (d *decoder) rule(n *node) *Rule {
	r := &Rule{Line: n.Line, Key: Key{ipv4Prefix: defaultIPv4Prefix, ipv6Prefix: defaultIPv6Prefix}}
	known := d.layerFields(n, &r.own)
	known["name"] = into(d, &r.Name, ruleName)
	known["description"] = into(d, &r.Description, anyText)
	known["group"] = into(d, &r.Group, label)
	known["match"] = func(n *node) { r.match = d.conditions(n) }
	known["except"] = func(n *node) { r.except = d.conditions(n) }
	known["key"] = listInto(d, &r.Key.parts, parseKeyPart)
	known["ipv4_prefix"] = into(d, &r.Key.ipv4Prefix, between(0, 32))
	known["ipv6_prefix"] = into(d, &r.Key.ipv6Prefix, between(0, 128))
	known["ignore_case"] = into(d, &r.Key.ignoreCase, boolean)
	known["on_missing"] = into(d, &r.OnMissing, oneOf[OnMissing](onMissingNames...))
	known["count"] = func(n *node) { r.CountStatus = d.count(n) }
	known["regions"] = func(n *node) { r.regions = d.regions(n) }
	ok := d.object(n, known)
	if !mentions(n, "name") {
		d.failAt(n.Line, `the rule has no "name"`)
	}
	if !mentions(n, "limit") && !mentions(n, "concurrency") {
		d.failAt(n.Line, `the rule has no "limit" or "concurrency"`)
	} else if ok && r.own.limit != nil {
		if r.Key.parts == nil {
			r.Key.parts = []keyPart{{source: fromIP}}
		}
		r.compile()
		d.validate(r)
	}
	return r
}

// mentions reports whether a map has the field, if only misspelt, which is reported already.
func mentions(n *node, field string) bool {
	return n.Get(field) != nil ||
		slices.ContainsFunc(n.Pairs, func(p yamltree.Pair) bool { return nearest(p.Key.Text, []string{field}) != "" })
}

// ruleName keeps names safe to write into a header, a URL or a metric without escaping.
func ruleName(text string) (string, error) {
	if text == "" || len(text) > MaxName || strings.Trim(text, alphanumeric+"-_.:/") != "" {
		return "", fmt.Errorf("%s must be 1 to %d letters, digits or any of - _ . : /", quote(text), MaxName)
	}
	return text, nil
}

// label is the name of a group or a plan.
func label(text string) (string, error) {
	if len(text) > MaxName {
		return "", fmt.Errorf("%s is longer than %d bytes", quote(text), MaxName)
	}
	return someText(text)
}

func (d *decoder) regions(n *node) map[string]*layer {
	regions := map[string]*layer{}
	d.entries(n, func(name, value *node) {
		d.check(name, region.Check(name.Text))
		l := &layer{terms: terms{home: name.Text}}
		d.object(value, d.layerFields(value, l))
		l.line = name.Line
		regions[name.Text] = l
	})
	return regions
}

func (d *decoder) layerFields(n *node, l *layer) fields {
	known := d.termsFields(n, &l.terms)
	known["plans"] = func(n *node) {
		l.plans = map[string]*terms{}
		d.entries(n, func(name, value *node) {
			parsed(d, name, label)
			t := &terms{home: l.home}
			d.object(value, d.termsFields(value, t))
			t.line = name.Line
			l.plans[name.Text] = t
		})
	}
	return known
}

func (d *decoder) count(n *node) (statuses []int) {
	var ranges [][]int
	if d.object(n, fields{"status": listInto(d, &ranges, statusRange)}) && ranges == nil {
		d.fail(n, `"status" is missing`)
	}
	statuses = slices.Concat(ranges...)
	slices.Sort(statuses)
	return slices.Compact(statuses)
}

// statusRange reads a status such as 401, or a class such as 4xx.
func statusRange(text string) (statuses []int, err error) {
	first, err := between(100, 599)(strings.Replace(strings.ToLower(text), "xx", "00", 1))
	if err != nil {
		return nil, errors.New(quote(text) + " is not a status like 401 or a class like 4xx")
	}
	if !strings.HasSuffix(strings.ToLower(text), "xx") {
		return []int{first}, nil
	}
	for i := range 100 {
		statuses = append(statuses, first+i)
	}
	return statuses, nil
}
