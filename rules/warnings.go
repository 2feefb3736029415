package rules

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidegate/tidegate/region"
	"github.com/tidegate/tidegate/rules/yamlfile"
)

// A warner collects warnings about the rules of a set.
type warner struct {
	*Set
	found []Problem
}

func (w *warner) warn(r *Rule, line int, format string, args ...any) {
	w.found = append(w.found, Problem{File: w.File, Line: line, Message: fmt.Sprintf("rule %q: ", r.Name) + fmt.Sprintf(format, args...)})
}

func (w *warner) sorted() []Problem {
	slices.SortStableFunc(w.found, func(a, b Problem) int { return a.Line - b.Line })
	return slices.Compact(w.found)
}

// Warnings returns what is valid in the file but is unlikely to do what its author meant.
func (s *Set) Warnings() []Problem {
	w := warner{Set: s}
	w.checkReachable()
	counters := map[string]*Rule{}
	for _, r := range s.Rules {
		if r.Key.reads(fromJWT) && s.Identity.JWT == nil {
			w.warn(r, r.Line, "its key is always missing, because no jwt is set up under identity")
		}
		if first := counters[r.counter]; first == nil {
			counters[r.counter] = r
		} else if r.counter != "" && first.base.Counter != r.base.Counter {
			w.warn(r, r.Line, "it shares no counts with %q, whose key, period, algorithm or scope differs", first.Name)
		}
		for _, c := range slices.Concat(r.match, r.except) {
			w.checkCondition(r, c)
		}
		w.checkPolicies(r)
	}
	return w.sorted()
}

var httpMethods = []string{"get", "head", "post", "put", "patch", "delete", "options", "connect", "trace", "query"}

func (w *warner) checkCondition(r *Rule, c *condition) {
	for _, p := range c.paths {
		if strings.Contains(p.Text, "/:") {
			w.warn(r, c.line, "the colon in %s is matched as it stands; a parameter is written {id}", yamlfile.Quote(p.Text))
		}
	}
	for _, t := range c.tests {
		for _, text := range t.texts {
			if t.source != fromMethod || slices.Contains(httpMethods, text) {
				continue
			}
			if near := yamlfile.Nearest(text, httpMethods); near != "" {
				w.warn(r, c.line, "%s is not a standard method; did you mean %s?", strings.ToUpper(text), strings.ToUpper(near))
			}
		}
	}
}

func (w *warner) checkPolicies(r *Rule) {
	var buckets, delays, calendars, tooCostly bool
	for v := range r.variants {
		p := v.policy
		buckets, delays = buckets || p.Algorithm.hasBurst(), delays || p.Action == Delay
		calendars = calendars || p.Limit.Calendar != NoCalendar
		if !tooCostly && p.Limit.Count > 0 && p.Cost.Units > max(p.Burst, 1) && p.Action != Delay {
			tooCostly = true
			w.warn(r, v.line, "a cost of %d never fits, because %s lets at most %d pass at once", p.Cost.Units, v, p.Burst)
		}
	}
	if r.own.burst != nil && !buckets {
		w.warn(r, r.Line, "burst has no effect with %s", r.base.Algorithm)
	}
	if r.own.maxDelay != nil && !delays {
		w.warn(r, r.Line, "max_delay has no effect without action: delay")
	}
	if r.own.zone != nil && !calendars {
		w.warn(r, r.Line, "timezone has no effect unless the period is day, week, month or year")
	}
	if r.base.Strict && r.base.Split {
		w.warn(r, r.Line, "partition has no effect on a strict rule")
	}
}

// UnusedOverrides warns of each region that no node is in, and each plan that no consumer has.
// Plans are not judged when a token or a trusted proxy may name any plan.
func (s *Set) UnusedOverrides(regions, plans []string) []Problem {
	w := warner{Set: s}
	judgePlans := s.Identity.JWT == nil && s.Identity.Trusted == nil
	for _, r := range s.Rules {
		layers := []*layer{&r.own}
		for _, name := range r.regionNames {
			layers = append(layers, r.regions[name])
			if !slices.ContainsFunc(regions, func(known string) bool { return region.Covers(name, known) }) {
				w.warn(r, r.regions[name].line, "no node is in region %q%s", name, suggest(name, regions))
			}
		}
		for _, l := range layers {
			for _, name := range slices.Sorted(maps.Keys(l.plans)) {
				if judgePlans && !slices.Contains(plans, name) {
					w.warn(r, l.plans[name].line, "no consumer has plan %q%s", name, suggest(name, plans))
				}
			}
		}
	}
	return w.sorted()
}

func suggest(name string, known []string) string {
	if near := yamlfile.Nearest(name, known); near != "" {
		return fmt.Sprintf("; did you mean %q?", near)
	}
	return ""
}
