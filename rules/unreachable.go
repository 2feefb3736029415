package rules

import (
	"net/netip"
	"slices"

	"github.com/tidegate/tidegate/rules/internal/glob"
	"github.com/tidegate/tidegate/rules/internal/urlpath"
)

// Bounds that keep the search for unreachable rules in step with the size of the file.
const (
	maxDisplacers = 200 // rules of a group with which each later one is compared
	maxPairs      = 100 // comparisons between two lists
)

// checkReachable warns of each rule that no ordinary request matches.
func (w *warner) checkReachable() {
	displacers := map[string][]*Rule{}
	for _, r := range w.Rules {
		earlier := displacers[r.Group]
		switch i := slices.IndexFunc(earlier, func(first *Rule) bool { return covers(first.match, r.match) }); {
		case r.except != nil && covers(r.except, r.match):
			w.warn(r, r.Line, "it never matches, because except covers all that it would match")
		case i >= 0:
			w.warn(r, r.Line, "it never matches, because %q comes before it in group %q and matches all that it would", earlier[i].Name, r.Group)
		case r.Group != "" && (len(earlier) < maxDisplacers || r.match == nil) && r.alwaysDisplaces():
			displacers[r.Group] = append(earlier, r)
		}
	}
}

func (r *Rule) alwaysDisplaces() bool {
	for v := range r.variants {
		if v.policy.Action == Shadow {
			return false
		}
	}
	return r.except == nil && r.OnMissing != MissingSkip
}

// covers reports whether every request that fits one of the narrow conditions fits one of the wide.
// No conditions at all take every request.
func covers(wide, narrow []*condition) bool {
	if narrow == nil {
		narrow = []*condition{{}}
	}
	return eachCovered(wide, narrow, (*condition).covers)
}

func (c *condition) covers(narrow *condition) bool {
	for _, t := range c.tests {
		if !slices.ContainsFunc(narrow.tests, func(other test) bool {
			return t.field == other.field && eachCovered(t.patterns.All, other.patterns.All, glob.Covers)
		}) {
			return false
		}
	}
	everyPath := slices.ContainsFunc(c.paths, func(p *urlpath.Pattern) bool { return p.Segments == nil })
	return (everyPath || eachCovered(c.paths, narrow.paths, (*urlpath.Pattern).Covers)) &&
		eachCovered(c.regexps, narrow.regexps, func(a, b *urlpath.Regexp) bool { return a.String() == b.String() }) &&
		eachCovered(c.networks, narrow.networks, func(a, b netip.Prefix) bool { return a.Bits() <= b.Bits() && a.Contains(b.Addr()) })
}

// eachCovered compares two lists of alternatives, of which a nil one allows anything.
// It gives up on lists too long to compare pair by pair.
func eachCovered[T any](wide, narrow []T, covers func(wide, narrow T) bool) bool {
	if wide == nil || narrow == nil || len(wide)*len(narrow) > maxPairs {
		return wide == nil
	}
	for _, n := range narrow {
		if !slices.ContainsFunc(wide, func(w T) bool { return covers(w, n) }) {
			return false
		}
	}
	return true
}
