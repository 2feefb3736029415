package rules

import "slices"

// Concerning appends the rules that would apply to some request from the same client to the same host,
// whatever its path, method and headers. It leaves out those that keep many counts for one client, such
// as one for each path. It looks at every rule.
func (s *Set) Concerning(req *Request, into []Match) []Match {
	req.work.pathRead = false
	var closed []int
	for _, r := range s.Rules {
		f := mustFit
		if r.match != nil {
			f = bestClientFit(r.match, req)
		}
		if f = min(f, mustFit-bestClientFit(r.except, req)); f == misses || slices.Contains(closed, r.group) {
			continue
		}
		if r.Key.reads(fromPath, fromMethod, fromParam, fromJSON, fromForm) {
			continue
		}
		m := Match{Rule: r}
		into = append(into, m)
		if r.group != 0 && f == mustFit && m.displaces(req) {
			closed = append(closed, r.group)
		}
	}
	return into
}

func bestClientFit(conditions []*condition, req *Request) (best fit) {
	for _, c := range conditions {
		best = max(best, c.clientFit(req))
	}
	return best
}

// clientFit is in doubt about whatever the client may choose differently in its next request.
func (c *condition) clientFit(req *Request) fit {
	if c.table != nil && !c.table.Contains(plainAddr(req.Addr)) {
		return misses
	}
	f := mustFit
	if c.paths != nil || c.regexps != nil {
		f = mayFit
	}
	for i := range c.tests {
		switch t := &c.tests[i]; t.source {
		case fromConsumer, fromPlan, fromHost:
			f = min(f, t.fit(req))
		default:
			f = min(f, mayFit)
		}
	}
	return f
}
