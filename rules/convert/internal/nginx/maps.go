package nginx

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tidegate/tidegate/rules/convert/internal/traffic"
)

// A table is a map block: its plain entries, then its regexes, as nginx tries them.
type table struct {
	*directive
	entries   []*directive
	fallback  string
	hostnames bool
}

func readTable(d *directive) table {
	t := table{directive: d}
	var regexes []*directive
	for _, entry := range d.block {
		switch {
		case len(entry.args) == 0:
			t.hostnames = t.hostnames || entry.name == "hostnames"
		case entry.name == "default":
			t.fallback = entry.arg(0)
		case strings.HasPrefix(entry.name, "~"):
			regexes = append(regexes, entry)
		default:
			t.entries = append(t.entries, entry)
		}
	}
	t.entries = append(t.entries, regexes...)
	return t
}

// regexOf returns the expression of an entry like ~*bot.
func regexOf(entry *directive) (string, bool) {
	if expr, ok := strings.CutPrefix(entry.name, "~*"); ok {
		return "(?i)" + expr, true
	}
	return strings.CutPrefix(entry.name, "~")
}

// lookup returns the value for a known input.
func (t table) lookup(input string) string {
	for _, entry := range t.entries {
		expr, isRegex := regexOf(entry)
		if !isRegex && strings.EqualFold(entry.name, input) {
			return entry.arg(0)
		}
		if isRegex && input != "" {
			if found, _ := regexp.MatchString(expr, input); found {
				return entry.arg(0)
			}
		}
	}
	return t.fallback
}

// mapped resolves a map block.
func (c *converter) mapped(d *directive) (cases []keyCase) {
	t := readTable(d)
	var values []string
	requests := map[string]traffic.Set{}
	choose := func(value string, when traffic.Set) {
		if _, seen := requests[value]; !seen {
			values = append(values, value)
		}
		requests[value] = append(requests[value], when...)
	}
	for _, input := range c.mapInputs(d) {
		if len(input.parts) == 0 {
			choose(t.lookup(input.text), input.when)
			continue
		}
		routes := c.mapRoutes(t, input)
		for _, value := range targets(routes) {
			choose(value, input.when.And(leadingTo(routes, value)))
		}
	}
	for _, value := range values {
		for _, k := range c.resolve(d, value) {
			if k.when = requests[value].And(k.when); len(k.when) > 0 {
				cases = append(cases, k)
			}
		}
	}
	return cases
}

// mapInputs resolves what a map looks at. Where that is unknown, only its default is left.
func (c *converter) mapInputs(d *directive) []keyCase {
	for _, m := range variable.FindAllStringSubmatch(d.arg(0), -1) {
		name := strings.ToLower(m[1] + m[2])
		if _, known := keyPart(name); !known && c.variables[name] == nil {
			return []keyCase{{when: traffic.All(), parts: []string{"$" + name}}}
		}
	}
	if d.arg(0) == "$request_uri" {
		c.Note(d.Pos, "this map is matched against the path, without the query")
		return c.resolve(d, "$uri")
	}
	return c.resolve(d, d.arg(0))
}

// mapRoutes leads requests to the values of a map that looks at one part of them.
func (c *converter) mapRoutes(t table, input keyCase) (routes []traffic.Route[string]) {
	field, ok := traffic.FieldOf(input.parts[0])
	if !ok || len(input.parts) > 1 || input.text != "" || len(t.entries) > traffic.MaxRoutes {
		c.Gap(t.Pos, "rules cannot select requests by this map of %.60s; its default is used for all", t.arg(0))
		return []traffic.Route[string]{{To: t.fallback}}
	}
	if name, ok := strings.CutPrefix(input.parts[0], "query:"); ok {
		c.Note(t.Pos, "nginx read the parameter %.60s and its values in any letter case; rules match them as written here", name)
	}
	for _, entry := range t.entries {
		if entry.name == "" {
			continue
		}
		if selector, ok := mapSelector(t, field, entry); ok {
			routes = append(routes, traffic.Route[string]{When: selector, To: entry.arg(0)})
		} else {
			c.Gap(entry.Pos, "rules cannot select %.60s by this pattern; its requests get the map's other values", t.arg(0))
		}
	}
	if absent := t.lookup(""); absent != t.fallback && strings.Contains(string(field), ".") {
		return append(routes, traffic.Route[string]{When: traffic.Has(field), To: t.fallback}, traffic.Route[string]{To: absent})
	}
	return append(routes, traffic.Route[string]{To: t.fallback})
}

var methods = []string{"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "TRACE", "CONNECT"}

func mapSelector(t table, field traffic.Field, entry *directive) (traffic.Selector, bool) {
	expr, isRegex := regexOf(entry)
	switch {
	case field == traffic.Path && isRegex:
		selector, err := traffic.PathRegex(expr)
		return selector, err == nil
	case field == traffic.Path:
		return traffic.ExactPath(entry.name), true
	case field == traffic.IP:
		_, ok := traffic.Network(entry.name)
		return traffic.Is(field, entry.name), ok
	case field == traffic.Method && isRegex:
		fitting := slices.DeleteFunc(slices.Clone(methods), func(method string) bool {
			found, _ := regexp.MatchString(expr, method)
			return !found
		})
		return traffic.Is(field, fitting...), len(fitting) > 0
	case field == traffic.Method:
		return traffic.Is(field, strings.ToUpper(entry.name)), true
	case isRegex:
		globs, ok := globsOf(strings.TrimPrefix(expr, "(?i)"))
		return traffic.Is(field, globs...), ok
	case t.hostnames && strings.HasPrefix(entry.name, "."):
		return traffic.Is(field, entry.name[1:], "*"+entry.name), true
	case t.hostnames:
		return traffic.Is(field, entry.name), true
	}
	return traffic.Is(field, traffic.Literal(entry.name)), true
}

var (
	oneGroup   = regexp.MustCompile(`^([^()|]*)\((?:\?:)?([^()]*)\)([^()|]*)$`)
	simpleExpr = regexp.MustCompile(`^(\^?)((?:[^\\.*+?()\[\]{}|^$]|\\[^\w*?\\]|\.[*+]?)*)(\$?)$`)
	exprToken  = regexp.MustCompile(`\\.|\.[*+]?`)
	stars      = regexp.MustCompile(`\*+`)
)

// globsOf rewrites an expression that is only words, .* and alternatives. A bare dot is taken for a dot.
func globsOf(expr string) (globs []string, ok bool) {
	before, after := "", ""
	if m := oneGroup.FindStringSubmatch(expr); m != nil {
		before, expr, after = m[1], m[2], m[3]
	}
	for alternative := range strings.SplitSeq(expr, "|") {
		m := simpleExpr.FindStringSubmatch(before + alternative + after)
		if m == nil {
			return nil, false
		}
		glob := exprToken.ReplaceAllStringFunc(m[2], func(token string) string {
			if token == ".+" {
				return "*"
			}
			return token[len(token)-1:]
		})
		if m[1] == "" {
			glob = "*" + glob
		}
		if m[3] == "" {
			glob += "*"
		}
		globs = append(globs, stars.ReplaceAllString(glob, "*"))
	}
	return globs, true
}
