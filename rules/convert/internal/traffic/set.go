package traffic

import "slices"

// MaxRoutes is the most routes that an importer should hand to FirstMatch, whose work is quadratic.
const MaxRoutes = 5000

// A set that would grow past these is given up as inexact.
const (
	maxSelectors = 4 * MaxRoutes
	maxScopes    = 256
)

// A Scope is the requests of one rule: those that fit any of Match and none of Except.
type Scope struct{ Match, Except []Selector }

// A Set is a union of scopes that share no request. The empty Set holds no request.
type Set []Scope

// All is every request.
func All() Set { return Of(Selector{}) }

// Of is the requests that fit any of the selectors.
func Of(selectors ...Selector) Set {
	if len(selectors) == 0 {
		return nil
	}
	return Set{{Match: selectors}}
}

func tooComplex() Set { return Of(Selector{Inexact: true}) }

// Inexact reports whether the scope only stands in for one that a rules file cannot express.
func (s Scope) Inexact() bool {
	return slices.ContainsFunc(slices.Concat(s.Match, s.Except), func(sel Selector) bool { return sel.Inexact })
}

// And is the requests in both sets.
func (s Set) And(t Set) (both Set) {
	if len(s)*len(t) > maxScopes*maxScopes || s.size()*t.size() > maxSelectors*64 {
		return tooComplex()
	}
	for _, a := range s {
		for _, b := range t {
			scope := Scope{product(a.Match, b.Match), slices.Concat(a.Except, b.Except)}.pruned()
			if len(scope.Match) > 0 {
				both = append(both, scope)
			}
		}
	}
	if len(both) > maxScopes || both.size() > maxSelectors {
		return tooComplex()
	}
	return both
}

// Not is the requests outside the set.
func (s Set) Not() Set {
	rest := All()
	for _, scope := range s {
		if len(scope.Match)*len(scope.Except) > maxSelectors {
			return tooComplex()
		}
		outside := Set{{Match: []Selector{{}}, Except: scope.Match}}
		rest = rest.And(append(outside, Of(product(scope.Match, scope.Except)...)...))
	}
	return rest
}

// Without is the requests of s that are not in t.
func (s Set) Without(t Set) Set {
	t = slices.DeleteFunc(slices.Clone(t), func(theirs Scope) bool {
		return !slices.ContainsFunc(s, func(ours Scope) bool { return len(product(ours.Match, theirs.Match)) > 0 })
	})
	return s.And(t.Not())
}

// Or is the requests in either set.
func (s Set) Or(t Set) Set {
	if len(s) == 1 && len(t) == 1 && len(s[0].Except)+len(t[0].Except) == 0 {
		return Of(slices.Concat(s[0].Match, t[0].Match)...)
	}
	return slices.Concat(s, t.And(s.Not()))
}

func (s Set) size() (n int) {
	for _, scope := range s {
		n += len(scope.Match) + len(scope.Except)
	}
	return n
}

func product(ours, theirs []Selector) (all []Selector) {
	for _, a := range ours {
		for _, b := range theirs {
			if both, ok := a.And(b); ok {
				all = append(all, both)
			}
		}
	}
	return all
}

// pruned drops the selectors that make no difference.
func (s Scope) pruned() Scope {
	match := slices.DeleteFunc(widest(s.Match, 256), func(m Selector) bool { return covered(m, s.Except) })
	except := slices.DeleteFunc(widest(s.Except, 32), func(e Selector) bool { return !slices.ContainsFunc(match, e.Overlaps) })
	return Scope{match, except}
}

// widest returns a copy without the selectors that another one covers. That takes the square of
// their number, so a list longer than most is kept whole. Matches are worth more work, since they multiply.
func widest(selectors []Selector, most int) (kept []Selector) {
	if len(selectors) > most {
		return slices.Clone(selectors)
	}
	for _, s := range selectors {
		if !covered(s, kept) {
			kept = append(slices.DeleteFunc(kept, s.Covers), s)
		}
	}
	return kept
}

func covered(s Selector, by []Selector) bool {
	return slices.ContainsFunc(by, func(other Selector) bool { return other.Covers(s) })
}

// A Route leads the requests that it selects to a target.
type Route[T any] struct {
	When Selector
	To   T
}

// FirstMatch is the requests whose first fitting route leads to a wanted target.
func FirstMatch[T any](routes []Route[T], wanted func(T) bool) (set Set) {
	// Wanted routes gather in one scope until an exception would take requests from a route that outranks it.
	var match, except, outranked []Selector
	closeScope := func() {
		if scope := (Scope{match, except}).pruned(); len(scope.Match) > 0 {
			set = append(set, scope)
		}
		match, except, outranked = nil, slices.Concat(except, match, outranked), nil
	}
	for _, route := range bearingOn(routes, wanted) {
		switch s := route.When; {
		case wanted(route.To):
			if slices.ContainsFunc(outranked, s.Overlaps) {
				closeScope()
			}
			match = append(match, s)
		case slices.ContainsFunc(match, s.Overlaps):
			outranked = append(outranked, s)
		default:
			except = append(except, s)
		}
	}
	closeScope()
	return set
}

// bearingOn keeps the wanted routes, and the others that could take a request from one of them.
// Most routes have nothing to do with most targets, and would only be copied from list to list.
func bearingOn[T any](routes []Route[T], wanted func(T) bool) (kept []Route[T]) {
	var later []Selector
	for _, route := range slices.Backward(routes) {
		if wanted(route.To) {
			later = append(later, route.When)
		} else if !slices.ContainsFunc(later, route.When.Overlaps) {
			continue
		}
		kept = append(kept, route)
	}
	slices.Reverse(kept)
	return kept
}
