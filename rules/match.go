package rules

import "slices"

// A Match is a rule that applies to a request.
type Match struct {
	Rule *Rule

	by *condition // the one that held, or nil if the rule has none
}

// Match appends to into the rules that apply to the request, in the order of the file.
// That includes a rule whose key turns out to be KeySkipped.
//
// If one of them has NeedsBody, fill in the request's Body and match again: a rule that is skipped
// for want of its key does not displace the rest of its group.
func (s *Set) Match(req *Request, into []Match) []Match {
	req.work.pathRead, req.work.closed = false, req.work.closed[:0]
	for _, i := range s.index.candidates(req) {
		r := s.Rules[i]
		if r.group != 0 && slices.Contains(req.work.closed, r.group) {
			continue
		}
		m, f := r.fit(req)
		if f == misses {
			continue
		}
		into = append(into, m)
		if f == mustFit && m.displaces(req) {
			req.work.closed = append(req.work.closed, r.group)
		}
	}
	return into
}

// fit weighs the rule's match against its except. Only for a rule in a group does it go as far as mustFit.
func (r *Rule) fit(req *Request) (Match, fit) {
	m, f := Match{Rule: r}, mayFit
	if r.group != 0 {
		f = mustFit
	}
	if r.match != nil {
		f, m.by = bestFit(r.match, req, f)
	}
	if f != misses && r.except != nil {
		excepted, _ := bestFit(r.except, req, mustFit)
		f = min(f, mustFit-excepted)
	}
	return m, f
}

// displaces reports whether the rule enforces anything on the request, and so may stand for its group.
func (m Match) displaces(req *Request) bool {
	if m.Rule.shadow(req.Region, req.Plan) {
		return false
	}
	if m.Rule.OnMissing != MissingSkip {
		return true
	}
	var result KeyResult
	req.work.key, result = m.AppendKey(req.work.key[:0], req)
	return result == KeyFound
}

func (s *Set) compile() {
	groups := map[string]int{"": 0}
	for _, r := range s.Rules {
		s.NeedsIdentity = s.NeedsIdentity || r.NeedsCredential
		if _, ok := groups[r.Group]; !ok {
			groups[r.Group] = len(groups)
		}
		r.group = groups[r.Group]
	}
	s.index = newIndex(s.Rules)
}
