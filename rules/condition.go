package rules

import (
	"net/netip"
	"slices"

	"github.com/gaissmai/bart"

	"github.com/tidegate/tidegate/rules/internal/glob"
	"github.com/tidegate/tidegate/rules/internal/urlpath"
)

// A fit is how well a request fits a condition. It is in doubt when servers may read the request in
// different ways. Doubt is enough for a rule to apply, and never enough to get out of one.
type fit uint8

const (
	misses fit = iota
	mayFit
	mustFit
)

// A condition is one map under match or except. All of its fields must hold.
type condition struct {
	line     int
	paths    []*urlpath.Pattern
	regexps  []*urlpath.Regexp
	networks []netip.Prefix
	table    *bart.Lite // of the networks
	tests    []test
}

// A test compares one value of a request with patterns.
type test struct {
	field
	texts    []string
	patterns glob.Set
}

// bestFit returns how well the request fits any of the conditions, and one that it fits.
// It looks for no more certainty than is wanted.
func bestFit(conditions []*condition, req *Request, wanted fit) (best fit, by *condition) {
	for _, c := range conditions {
		if f, _ := c.fit(req, wanted); f > best {
			if best, by = f, c; best >= wanted {
				break
			}
		}
	}
	return best, by
}

// fit also names the field that the request misses, if it does.
func (c *condition) fit(req *Request, wanted fit) (_ fit, missed field) {
	if c.table != nil && !c.table.Contains(plainAddr(req.Addr)) {
		return misses, field{source: fromIP}
	}
	for i := range c.tests {
		if wanted = min(wanted, c.tests[i].fit(req)); wanted == misses {
			return misses, c.tests[i].field
		}
	}
	if wanted = pathFit(c.paths, req, wanted); wanted != misses {
		wanted = pathFit(c.regexps, req, wanted)
	}
	return wanted, field{source: fromPath}
}

func (t *test) fit(req *Request) fit {
	values, fitting := req.tested(t.field), 0
	for _, value := range values {
		if t.patterns.Match(value) {
			fitting++
		}
	}
	switch fitting {
	case 0:
		return misses
	case len(values):
		return mustFit
	}
	return mayFit
}

type pathPattern interface {
	MayFit(*urlpath.Readings) bool
	MustFit(*urlpath.Readings) bool
}

func pathFit[P pathPattern](patterns []P, req *Request, wanted fit) (best fit) {
	if patterns == nil {
		return wanted
	}
	for _, p := range patterns {
		if p.MayFit(req.paths()) {
			if best = mayFit; wanted == mayFit || p.MustFit(req.paths()) {
				return wanted
			}
		}
	}
	return best
}

// param returns the value of a path parameter, or nil.
func (c *condition) param(req *Request, name string) []byte {
	if c != nil {
		for _, p := range c.paths {
			if value := p.Param(req.paths(), name); value != nil {
				return value
			}
		}
	}
	return nil
}

func (c *condition) readsIdentity() bool {
	return slices.ContainsFunc(c.tests, func(t test) bool { return t.source == fromConsumer || t.source == fromPlan })
}

// plainAddr gives an address its one spelling.
func plainAddr(addr netip.Addr) netip.Addr { return addr.Unmap().WithZone("") }
