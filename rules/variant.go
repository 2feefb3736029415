package rules

import (
	"fmt"
	"slices"
	"strings"
)

// A variant is a rule's policy for a region and a plan that have overrides. Either may be empty.
type variant struct {
	region, plan string
	policy       Policy
	line         int // of the strongest override
}

// variants yields every policy that the rule can give, its own first.
func (r *Rule) variants(yield func(variant) bool) {
	for _, region := range slices.Concat([]string{""}, r.regionNames) {
		for _, plan := range slices.Concat([]string{""}, r.planNames) {
			v := variant{region, plan, r.Policy(region, plan), r.Line}
			for _, t := range r.overrides(region, plan) {
				if t != nil {
					v.line = t.line
				}
			}
			if !yield(v) {
				return
			}
		}
	}
}

func (v variant) String() string {
	switch {
	case v.region != "" && v.plan != "":
		return fmt.Sprintf("plan %s in region %s", v.plan, v.region)
	case v.region != "":
		return "region " + v.region
	case v.plan != "":
		return "plan " + v.plan
	}
	return "the rule"
}

// counting describes what must be the same for two policies to share counts.
func (p *Policy) counting() string {
	return fmt.Sprintf("%s (%s, %s)", p.period(), p.Algorithm, p.Scope)
}

// String describes the policy: its limit and algorithm, and whatever else is not the default.
func (p Policy) String() string {
	if p.Limit.Unlimited {
		return "unlimited"
	}
	return strings.Join(slices.Concat([]string{p.allowance(), p.Algorithm.String()}, p.details()), ", ")
}

// allowance describes the policy as its clients feel it.
func (p *Policy) allowance() string {
	switch {
	case p.Limit.Unlimited:
	case p.Algorithm == Concurrency:
		return fmt.Sprintf("%d at once", p.Limit.Count)
	case p.Burst != p.Limit.Count:
		return fmt.Sprintf("%s, burst %d", p.Limit, p.Burst)
	}
	return p.Limit.String()
}

func (p *Policy) details() (details []string) {
	add := func(when bool, format string, args ...any) {
		if when {
			details = append(details, fmt.Sprintf(format, args...))
		}
	}
	_, calendar, moved := strings.Cut(p.period(), "@")
	add(moved, "windows by %s", strings.ReplaceAll(calendar, "@", " from "))
	add(p.Cost != Cost{Units: 1}, "cost %s", p.Cost)
	add(p.Action == Delay, "delay up to %s", formatDuration(p.MaxDelay))
	add(p.Action == Drop || p.Action == Shadow, "%s", p.Action)
	add(p.BanFor > 0, "ban for %s", formatDuration(p.BanFor))
	add(p.Scope != ScopeGlobal, "scope %s", p.Scope)
	add(p.Strict, "strict")
	add(p.Split && !p.Strict, "split in a partition")
	return details
}
