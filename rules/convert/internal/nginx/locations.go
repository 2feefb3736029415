package nginx

import (
	"slices"
	"strings"

	"github.com/tidegate/tidegate/rules/convert/internal/traffic"
)

// A level is the http block, a server or a location: where a request can end up, and what it inherits.
type level struct {
	*directive
	parent *level
}

// inherited returns the directives of a name from the nearest level that has any.
func (l *level) inherited(name string) []*directive {
	for ; l != nil; l = l.parent {
		if found := l.all(name); len(found) > 0 {
			return found
		}
	}
	return nil
}

// setting returns the argument of an inherited directive, or "".
func (l *level) setting(name string) string {
	if found := l.inherited(name); len(found) > 0 {
		return found[0].arg(0)
	}
	return ""
}

// answersEarly reports whether requests get their answer before limits are looked at.
func (l *level) answersEarly() bool {
	server := l
	for server.name == "location" {
		server = server.parent
	}
	return len(l.all("return")) > 0 || len(server.all("return")) > 0 || len(l.inherited("internal")) > 0
}

type route = traffic.Route[*level]

type location struct {
	*level
	modifier, pattern string
	selector          traffic.Selector
}

func (l location) isRegex() bool { return strings.HasPrefix(l.modifier, "~") }

func splitLocation(d *directive) (modifier, pattern string) {
	if len(d.args) > 1 {
		return d.args[0], d.args[1]
	}
	for _, modifier := range []string{"=", "^~", "~*", "~", "@"} {
		if pattern, ok := strings.CutPrefix(d.arg(0), modifier); ok {
			return modifier, pattern
		}
	}
	return "", d.arg(0)
}

// locations sorts the locations right below a level by kind, the prefixes longest first.
func (c *converter) locations(parent *level) (exact, prefixes, regexes []location) {
	for _, d := range parent.all("location") {
		l := location{level: &level{d, parent}}
		l.modifier, l.pattern = splitLocation(d)
		var err error
		switch {
		case l.modifier == "@":
		case isTemplate(l.pattern):
			c.Gap(d.Pos, "%.100s has a placeholder; its requests fall under the other locations", d)
		case l.modifier == "=":
			l.selector = traffic.ExactPath(l.pattern)
			exact = append(exact, l)
		case l.isRegex():
			if l.selector, err = traffic.PathRegex(l.regex()); err != nil {
				c.Gap(d.Pos, "%.100s is beyond RE2 (%.100v); its requests fall under the other locations", d, err)
				continue
			}
			regexes = append(regexes, l)
		default:
			l.selector = traffic.PathPrefix(l.pattern)
			prefixes = append(prefixes, l)
		}
	}
	slices.SortStableFunc(prefixes, func(a, b location) int { return len(b.pattern) - len(a.pattern) })
	return exact, prefixes, regexes
}

func (l location) regex() string {
	if l.modifier == "~*" {
		return "(?i)" + l.pattern
	}
	return l.pattern
}

// routes lists the locations at and below a level so that the first to fit is the one that nginx
// chooses: an exact one; else it enters the longest prefix; and unless it finds an exact one or a
// regex in there, it tries this level's regexes and then those of the outer levels.
func (c *converter) routes(l *level, outerRegexes []route) (routes []route) {
	exact, prefixes, regexes := c.locations(l)
	for _, e := range exact {
		routes = append(routes, route{When: e.selector, To: e.level})
	}
	var regexRoutes []route
	for _, r := range regexes {
		regexRoutes = append(regexRoutes, within(r.selector, c.routes(r.level, nil))...)
	}
	regexRoutes = append(regexRoutes, outerRegexes...)

	// Only these may outrank regexes. Prefixes that none of them covers can simply be listed after the regexes.
	special := slices.DeleteFunc(slices.Clone(prefixes), func(p location) bool { return p.modifier != "^~" && len(p.all("location")) == 0 })
	var afterRegexes []route
	for _, p := range prefixes {
		switch {
		case len(routes)+len(afterRegexes) > traffic.MaxRoutes:
		case p.modifier == "^~":
			routes = append(routes, within(p.selector, c.routes(p.level, outerRegexes))...)
		case slices.ContainsFunc(special, p.isAtOrBelow):
			routes = append(routes, within(p.selector, c.routes(p.level, regexRoutes))...)
		default:
			afterRegexes = append(afterRegexes, route{When: p.selector, To: p.level})
		}
	}
	return slices.Concat(routes, regexRoutes, afterRegexes, []route{{To: l}})
}

func (l location) isAtOrBelow(other location) bool {
	return strings.HasPrefix(l.pattern, other.pattern)
}

// reachable drops the routes after one that takes every request, such as "location /".
func reachable(routes []route) []route {
	return routes[:slices.IndexFunc(routes, func(r route) bool { return len(r.When.Fields) == 0 })+1]
}

func within(outer traffic.Selector, routes []route) (narrowed []route) {
	for _, r := range routes {
		if both, ok := outer.And(r.When); ok {
			narrowed = append(narrowed, route{When: both, To: r.To})
		}
	}
	return narrowed
}
