package rules

// A Match is a rule that applies to a request.
type Match struct {
	Rule *Rule

	by *condition // the one that held, or nil if the rule has none
}

// Match appends to into the rules that apply to the request, in the order of the file.
//
// If one of them has NeedsBody, fill in the request's Body and match again: a rule that is skipped
// for want of its key does not displace the rest of its group.
func (s *Set) Match(req *Request, into []Match) []Match {
	for _, r := range s.Rules {
		ok := len(r.match) == 0
		for _, c := range r.match {
			ok = ok || anyGlob(c.paths, req.Path) || c.paths == nil
		}
		if ok {
			into = append(into, Match{Rule: r})
		}
	}
	return into
}

func (s *Set) compile() {
	for _, r := range s.Rules {
		s.NeedsIdentity = s.NeedsIdentity || r.NeedsCredential
	}
}
