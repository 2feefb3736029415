// Package traffic is an algebra of sets of requests. Gateways choose one route for a request, by
// precedence, while every tidegate rule that matches applies: this package turns the first into
// the match and except of the second.
package traffic

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/tidegate/tidegate/rules/internal/glob"
)

// A Field is a field of a rule's match. One that takes a name is written like "headers.x-tier".
type Field string

// The fields that take no name.
const (
	Path     Field = "path"
	Regex    Field = "path_regex"
	Method   Field = "methods"
	Host     Field = "host"
	IP       Field = "ip"
	Consumer Field = "consumer"
	Plan     Field = "plan"
)

// Header is the field of a request header.
func Header(name string) Field { return Field("headers." + strings.ToLower(name)) }

// Query is the field of a query parameter.
func Query(name string) Field { return Field("query." + name) }

// Attr is the field of an attribute.
func Attr(name string) Field { return Field("attrs." + name) }

// FieldOf returns the field that reads the same part of a request as a part of a rule's key.
func FieldOf(keyPart string) (Field, bool) {
	switch kind, name, _ := strings.Cut(keyPart, ":"); kind {
	case "header":
		return Header(name), true
	case "query":
		return Query(name), true
	case "attr":
		return Attr(name), true
	case "method":
		return Method, true
	case "path", "host", "ip", "consumer":
		return Field(kind), true
	}
	return "", false
}

// A Selector is one entry of a match: each field has one of its values. The zero value selects
// every request. Selectors are never changed once made.
type Selector struct {
	Fields map[Field][]string

	// Inexact marks a selector that stands in for one that a rules file cannot express.
	Inexact bool

	lead string // what every selected path begins with
}

// Is selects the requests whose field fits one of the patterns, or all if there is none.
func Is(field Field, patterns ...string) Selector {
	if len(patterns) == 0 {
		return Selector{}
	}
	s := Selector{Fields: map[Field][]string{field: patterns}}
	if field == Path && len(patterns) == 1 {
		s.lead = strings.TrimSuffix(patterns[0][:strings.IndexAny(patterns[0]+"*", "*{")], "/")
	}
	return s
}

// Has selects the requests that carry the field.
func Has(field Field) Selector { return Is(field, "*") }

// Literal escapes text so that, as a pattern, it fits only itself.
func Literal(text string) string { return glob.Escape(text) }

// Equal selects the requests whose field is the value.
func Equal(field Field, value string) Selector {
	if field == Path {
		return ExactPath(value)
	}
	return Is(field, Literal(value))
}

// ExactPath selects one path.
func ExactPath(path string) Selector {
	if !plainPath(path) {
		return anchored("^" + regexp.QuoteMeta(path) + "$")
	}
	return Is(Path, path)
}

// PathPrefix selects the paths that begin with prefix, whether or not a segment ends there.
func PathPrefix(prefix string) Selector {
	switch {
	case prefix == "" || prefix == "/":
		return Selector{}
	case !plainPath(prefix):
		return anchored("^" + regexp.QuoteMeta(prefix))
	}
	return Is(Path, prefix+"*")
}

func plainPath(path string) bool {
	return strings.HasPrefix(path, "/") && !strings.ContainsAny(path, `*{}?#%\ `) && !strings.Contains(path, "//") &&
		!strings.Contains(path+"/", "/./") && !strings.Contains(path+"/", "/../")
}

// PathRegex selects the paths in which an expression is found. It fails on what RE2 lacks.
func PathRegex(expr string) (Selector, error) {
	if _, err := regexp.Compile(expr); err != nil {
		return Selector{}, err
	}
	return anchored(expr), nil
}

func anchored(expr string) Selector {
	s := Is(Regex, expr)
	if rest, ok := strings.CutPrefix(expr, "^"); ok && !strings.Contains(expr, "|") {
		if re, err := regexp.Compile(rest); err == nil {
			lead, _ := re.LiteralPrefix()
			s.lead = strings.TrimSuffix(lead, "/")
		}
	}
	return s
}

// And selects what both select, and reports whether there can be any such request.
func (s Selector) And(t Selector) (Selector, bool) {
	if !s.Overlaps(t) {
		return Selector{}, false
	}
	both := Selector{Fields: map[Field][]string{}, Inexact: s.Inexact || t.Inexact, lead: max(s.lead, t.lead)}
	maps.Copy(both.Fields, s.Fields)
	for field, theirs := range t.Fields {
		if ours, ok := s.Fields[field]; ok {
			var exact bool
			theirs, exact = field.intersect(ours, theirs)
			both.Inexact = both.Inexact || !exact
		}
		both.Fields[field] = theirs
	}
	return both, true
}

// Overlaps reports whether one request might fit both. In doubt it says yes.
func (s Selector) Overlaps(t Selector) bool {
	if !eitherBegins(s.lead, t.lead) {
		return false
	}
	for field, ours := range s.Fields {
		theirs, ok := t.Fields[field]
		if ok && !slices.ContainsFunc(ours, func(a string) bool {
			return slices.ContainsFunc(theirs, func(b string) bool { return field.overlap(a, b) })
		}) {
			return false
		}
	}
	return true
}

// Covers reports whether s selects all that t does. In doubt it says no.
func (s Selector) Covers(t Selector) bool {
	if s.Inexact || !strings.HasPrefix(t.lead, s.lead) {
		return false
	}
	for field, ours := range s.Fields {
		theirs, ok := t.Fields[field]
		if !ok {
			return false
		}
		for _, b := range theirs {
			if !slices.ContainsFunc(ours, func(a string) bool { return field.covers(a, b) }) {
				return false
			}
		}
	}
	return true
}
