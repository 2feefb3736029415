package rules

import (
	"slices"

	"github.com/tidegate/tidegate/rules/internal/urlpath"
)

const (
	maxKeyParts = 8
	maxRegions  = 500       // in one rule
	maxVariants = 1_000_000 // pairs of a region and a plan, in all the rules of a file
)

// validate checks what takes more than one field of a rule to see.
func (d *decoder) validate(r *Rule, n *node) {
	if key := n.Get("key"); key != nil {
		d.validateKey(r, key.Line)
	}
	if len(r.regions) > maxRegions {
		d.FailAt(r.Line, "the rule has overrides for more than %d regions", maxRegions)
		return
	}
	if d.variants += (len(r.regionNames) + 1) * (len(r.planNames) + 1); d.variants > maxVariants {
		d.FailAt(r.Line, "the rules up to here combine regions and plans in more than %d ways", maxVariants)
		return
	}
	if r.own.algorithm != nil && r.base.Algorithm == Concurrency {
		d.FailAt(n.Get("algorithm").Line, "algorithm: a concurrency has none")
	}
	for v := range r.variants {
		d.validateVariant(r, v)
	}
}

func (d *decoder) validateKey(r *Rule, line int) {
	if len(r.Key.parts) > maxKeyParts {
		d.FailAt(line, "key: it has more than %d parts", maxKeyParts)
		return
	}
	if len(r.Key.parts) > 1 && r.Key.reads(fromNone) {
		d.FailAt(line, "key: none cannot be part of a list")
	}
	for _, part := range r.Key.parts {
		if part.source == fromParam && !r.binds(part.name) {
			d.FailAt(line, "key: %s needs {%s} in a path under match", part, part.name)
		}
	}
}

func (r *Rule) binds(param string) bool {
	return slices.ContainsFunc(r.match, func(c *condition) bool {
		return slices.ContainsFunc(c.paths, func(p *urlpath.Pattern) bool { return p.Binds(param) })
	})
}

func (d *decoder) validateVariant(r *Rule, v variant) {
	p := v.policy
	if p.Limit.Unlimited {
		return
	}
	if p.Algorithm == TokenBucket && p.Burst == 0 && p.Limit.Count > 0 && p.Action != Delay {
		d.FailAt(v.line, "a burst of 0 lets nothing through; for one request at a time write 1, and to refuse all write limit: 0/s")
	}
	if !r.base.Limit.Unlimited && (p.Algorithm == Concurrency) != (r.base.Algorithm == Concurrency) {
		d.FailAt(v.line, "an override cannot change between limit and concurrency")
		return
	}
	if v.region == "" || p.Scope != ScopeGlobal {
		return
	}
	if world := r.Policy("", v.plan); !world.Limit.Unlimited && world.Counter != p.Counter {
		d.FailAt(v.line, "%s counts by %s, but shares an allowance that counts by %s; use the same period, algorithm and scope, or add scope: region",
			v, p.counting(), world.counting())
	}
}
