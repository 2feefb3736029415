package kong

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidegate/tidegate/rules/convert/internal/traffic"
)

type route = traffic.Route[*entity]

// A candidate is one path of a route, with its rank in Kong's router: the higher goes first.
type candidate struct {
	route
	rank []int
}

// routeTable lists routes as Kong's traditional router tries them: by the number of kinds of
// condition, plain hosts, the number of headers, regexes by priority, and the longest prefix.
func (c *converter) routeTable() (table []route) {
	var candidates []candidate
	for _, r := range c.routes {
		base, rank, ok := c.conditions(r)
		if !ok {
			continue
		}
		paths := r.Get("paths").Texts()
		if len(paths) == 0 {
			candidates = append(candidates, candidate{route{When: base, To: r}, rank})
		}
		for _, path := range paths {
			if selector, pathRank, ok := c.path(r, path); ok {
				selector, _ = base.And(selector)
				candidates = append(candidates, candidate{route{When: selector, To: r}, slices.Concat(rank, pathRank)})
			}
		}
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int { return slices.Compare(b.rank, a.rank) })
	for _, candidate := range candidates {
		table = append(table, candidate.route)
	}
	return append(table, route{}) // global plugins also stand for the requests that fit no route
}

// conditions reads all of a route but its paths.
func (c *converter) conditions(r *entity) (s traffic.Selector, rank []int, ok bool) {
	for _, field := range []string{"expression", "snis", "sources", "destinations"} {
		if v := r.Get(field); len(v.Items()) > 0 {
			c.Gap(v.Pos, "rules cannot select requests by a route's %s; they fall under the other routes", field)
			return s, nil, false
		}
	}
	hosts, plainHosts := r.Get("hosts").Texts(), 1
	for i, host := range hosts {
		var hasPort bool
		if hosts[i], _, hasPort = strings.Cut(strings.ToLower(host), ":"); hasPort {
			c.Gap(r.Get("hosts").Pos, "rules do not see ports, so %.100s stands for the host on any port", host)
		}
		if strings.Contains(host, "*") {
			plainHosts = 0
		}
	}
	s, _ = traffic.Is(traffic.Host, hosts...).And(traffic.Is(traffic.Method, r.Get("methods").Texts()...))
	kinds, headers := len(s.Fields)+min(len(r.Get("paths").Items()), 1), 0
	for name, values := range r.Get("headers").Entries() {
		var patterns []string
		for _, value := range values.Texts() {
			if strings.HasPrefix(value, "~*") {
				c.Gap(values.Pos, "rules cannot select requests by a regex on a header; they fall under the other routes")
				return s, nil, false
			}
			patterns = append(patterns, traffic.Literal(value))
		}
		s, _ = s.And(traffic.Is(traffic.Header(name), patterns...))
		headers++
	}
	return s, []int{kinds + min(headers, 1), plainHosts, headers, min(len(hosts), 1)}, true
}

var plainPath = regexp.MustCompile(`^[\w.~/%-]*$`)

func (c *converter) path(r *entity, path string) (s traffic.Selector, rank []int, ok bool) {
	if strings.Contains(path, "{{") {
		c.Gap(r.Get("paths").Pos, "the path %.100s has a placeholder; its requests fall under the other routes", path)
		return s, nil, false
	}
	expr, isRegex := strings.CutPrefix(path, "~")
	if !isRegex && (!c.guessesRegexes || plainPath.MatchString(path)) {
		return traffic.PathPrefix(path), []int{0, len(path)}, true
	}
	s, err := traffic.PathRegex("^" + group(strings.TrimPrefix(expr, "^")))
	if err != nil {
		c.Gap(r.Get("paths").Pos, "the path %.100s is beyond RE2 (%.100v); its requests fall under the other routes", path, err)
	}
	priority, _ := strconv.Atoi(r.Get("regex_priority").Text())
	return s, []int{1, priority}, err == nil
}

func group(expr string) string {
	if strings.Contains(expr, "|") {
		return "(?:" + expr + ")"
	}
	return expr
}
