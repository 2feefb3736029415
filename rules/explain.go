package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// A Verdict says what one rule makes of a request.
type Verdict struct {
	Rule    string `json:"rule"`
	Line    int    `json:"line"`
	Applies bool   `json:"applies"`

	// Reason is why the rule does not apply, or what is out of the ordinary if it does.
	Reason string `json:"reason,omitempty"`

	// The rest is set if the rule applies.
	KeyFrom   string   `json:"key_from,omitempty"`
	Key       string   `json:"key,omitempty"` // as AppendLabel gives it
	Limit     string   `json:"limit,omitempty"`
	Cost      int64    `json:"cost,omitempty"`
	Overrides []string `json:"overrides,omitempty"` // weakest first
}

// Explain returns a verdict for each rule, for the request's Region and Plan.
func (s *Set) Explain(req *Request) []Verdict {
	matches := s.Match(req, nil)
	verdicts := make([]Verdict, len(s.Rules))
	winners := map[int]string{}
	for i, r := range s.Rules {
		v := &verdicts[i]
		v.Rule, v.Line = r.Name, r.Line
		if len(matches) == 0 || matches[0].Rule != r {
			v.Reason = cmp.Or(r.whyNot(req), fmt.Sprintf("%s comes first in group %s", winners[r.group], r.Group))
			continue
		}
		matches[0].explain(req, v)
		matches, winners[r.group] = matches[1:], r.Name
	}
	return verdicts
}

// whyNot returns "" if the rule's own conditions let the request in.
func (r *Rule) whyNot(req *Request) string {
	if _, f := r.fit(req); f != misses {
		return ""
	}
	if f, _ := bestFit(r.match, req, mayFit); f != misses || r.match == nil {
		_, by := bestFit(r.except, req, mustFit)
		return "excepted: " + by.String()
	}
	reasons := make([]string, len(r.match))
	for i, c := range r.match {
		_, missed := c.fit(req, mayFit)
		reasons[i] = "needs " + c.describe(func(f field) bool { return f == missed })
	}
	return strings.Join(slices.Compact(reasons), ", or ")
}

func (m Match) explain(req *Request, v *Verdict) {
	r := m.Rule
	key, result := m.AppendKey(nil, req)
	v.Reason = [...]string{
		KeyByAddress: "the key is missing or unreadable, so the address stands in",
		KeySkipped:   fmt.Sprintf("skipped: the request has no %s", r.Key),
		KeyRequired:  "the key is missing, so the answer is 401",
		KeyAmbiguous: "the request gives different values for the key, so the answer is 400",
	}[result]
	if v.Applies = result != KeySkipped; !v.Applies {
		return
	}
	if f, by := bestFit(r.except, req, mayFit); f != misses && v.Reason == "" {
		v.Reason = "not excepted, because the request fits only in some readings: " + by.String()
	}
	if result == KeyFound || result == KeyByAddress {
		v.Key = string(r.Key.AppendLabel(nil, key))
	}
	p := r.Policy(req.Region, req.Plan)
	v.KeyFrom, v.Limit, v.Cost = r.Key.String(), p.String(), p.Cost.Of(req)
	for i, t := range r.overrides(req.Region, req.Plan) {
		if t != nil {
			plan := []string{"", req.Plan, req.Plan}[i]
			v.Overrides = append(v.Overrides, variant{region: t.home, plan: plan}.String())
		}
	}
}

// describe describes conditions of which any may hold.
func describe(conditions []*condition) string {
	return join(conditions, "; or ")
}

func (c *condition) String() string {
	return cmp.Or(c.describe(func(field) bool { return true }), "every request")
}

// describe describes those of the condition's fields that are wanted, in a fixed order.
func (c *condition) describe(wanted func(field) bool) string {
	var parts []string
	add := func(f field, name, values string) {
		if wanted(f) && values != "" {
			parts = append(parts, name+" "+values)
		}
	}
	add(field{source: fromPath}, "path", join(c.paths, " or "))
	add(field{source: fromPath}, "path_regex", join(c.regexps, " or "))
	add(field{source: fromIP}, "ip", join(c.networks, " or "))
	for _, t := range c.tests {
		values := cmp.Or(strings.Join(t.texts, " or "), `""`)
		if t.source == fromMethod {
			values = strings.ReplaceAll(strings.ToUpper(values), " OR ", " or ")
		}
		add(t.field, t.field.String(), values)
	}
	return strings.Join(parts, ", ")
}

func join[T fmt.Stringer](items []T, separator string) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = item.String()
	}
	return strings.Join(texts, separator)
}
