package rules

import (
	"fmt"
	"net/netip"
	"net/url"
	"slices"

	"github.com/tidegate/tidegate/rules/internal/glob"
	"github.com/tidegate/tidegate/rules/internal/urlpath"
)

// whyUnreachable returns why no ordinary request matches the rule, or "" if it sees no reason.
func (s *Set) whyUnreachable(r *Rule) string {
	if r.except != nil && covers(r.except, r.match) {
		return "except covers all that it would match"
	}
	if r.group == 0 {
		return ""
	}
	// A rule that covers this one is a candidate for any request that this one matches.
	for _, i := range s.index.candidates(r.example()) {
		first := s.Rules[i]
		if first.Index >= r.Index {
			break
		}
		if first.group == r.group && first.alwaysDisplaces() && covers(first.match, r.match) {
			return fmt.Sprintf("%q comes before it in group %q and matches all that it would", first.Name, r.Group)
		}
	}
	return ""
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
	const maxPairs = 1000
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

// example returns a request that fits the rule's first condition, as far as the index looks.
func (r *Rule) example() *Request {
	req := &Request{Path: rootPath}
	if r.match == nil {
		return req
	}
	c := r.match[0]
	if c.paths != nil {
		req.Path = c.paths[0].Example()
	} else if c.regexps != nil {
		req.Path = []byte(c.regexps[0].Prefix + "/")
	}
	if c.networks != nil {
		req.Addr = c.networks[0].Addr()
	}
	for _, t := range c.tests {
		req.set(t.field, t.patterns.All[0].Example())
	}
	return req
}

func (r *Request) set(f field, value []byte) {
	switch f.source {
	case fromMethod:
		r.Method = value
	case fromHost:
		r.Host = value
	case fromConsumer:
		r.Consumer = string(value)
	case fromPlan:
		r.Plan = string(value)
	case fromHeader:
		r.Headers = append(r.Headers, Field{[]byte(f.name), value})
	case fromAttr:
		r.Attrs = append(r.Attrs, Field{[]byte(f.name), value})
	case fromQuery:
		r.Query = fmt.Appendf(r.Query, "%s=%s&", url.QueryEscape(f.name), url.QueryEscape(string(value)))
	}
}
