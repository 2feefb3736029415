// Package nginx imports limit_req and limit_conn.
package nginx

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tidegate/tidegate/rules/convert/internal/draft"
	"github.com/tidegate/tidegate/rules/convert/internal/source"
	"github.com/tidegate/tidegate/rules/convert/internal/traffic"
)

const maxServers = 1000

type converter struct {
	*draft.Draft
	zones     map[string]*zone
	variables map[string]*directive // map and geo blocks
	reached   map[*directive]bool   // limits at a level that a request can end up in

	resolving []string
	lookups   int
}

// Import converts a whole configuration, or fragments of its http block.
func Import(d *draft.Draft, files []source.File, reader *source.Reader) error {
	root, err := load(d, files, reader)
	if err != nil {
		return err
	}
	c := &converter{Draft: d, zones: map[string]*zone{}, variables: map[string]*directive{}, reached: map[*directive]bool{}}
	http := c.httpBlock(root)
	http.Pos = files[0].Start()
	c.declare(http)
	if err := c.convertServers(servers(&level{directive: http})); err != nil {
		return err
	}
	c.reportRest(http)
	return nil
}

// httpBlock joins the http block and whatever fragments stand beside it.
func (c *converter) httpBlock(root *directive) *directive {
	http := &directive{name: "http"}
	for _, d := range root.block {
		switch d.name {
		case "http":
			http.block = append(http.block, d.block...)
		case "stream", "mail":
			d.walk(func(inner *directive) {
				if isLimit(inner) {
					c.Gap(inner.Pos, "tidegate limits HTTP requests, not the connections of a %s block", d.name)
				}
			})
		default:
			http.block = append(http.block, d)
		}
	}
	return http
}

func (c *converter) declare(http *directive) {
	http.walk(func(d *directive) {
		if d.name == "map" || d.name == "geo" {
			c.variables[strings.ToLower(strings.TrimPrefix(d.arg(len(d.args)-1), "$"))] = d
		}
	})
	http.walk(func(d *directive) {
		if d.name == "limit_req_zone" || d.name == "limit_conn_zone" {
			c.declareZone(d)
		}
	})
}

func isLimit(d *directive) bool { return d.name == "limit_req" || d.name == "limit_conn" }

var template = regexp.MustCompile(`\{\{|<%|\$\{[A-Z]`)

func isTemplate(text string) bool { return template.MatchString(text) }

func (c *converter) convertServers(all []*server) error {
	if len(all) > maxServers {
		return all[maxServers].Errorf("%w: more than %d servers", source.ErrTooMuch, maxServers)
	}
	// Rules cannot see ports. Where only the port tells servers apart, the one with most limits wins.
	weight := map[*server]int{}
	for _, s := range all {
		s.walk(func(d *directive) {
			if isLimit(d) {
				weight[s]++
			}
		})
	}
	var done []*server
	hosts := map[*server]traffic.Set{}
	for _, s := range slices.SortedStableFunc(slices.Values(all), func(a, b *server) int { return weight[b] - weight[a] }) {
		if weight[s] == 0 && s.inherited("limit_req") == nil && s.inherited("limit_conn") == nil {
			continue
		}
		routes := c.routes(s.level, nil)
		if len(routes) > traffic.MaxRoutes {
			return s.Errorf("%w: more than %d locations, counting a regex once for each prefix with locations in it", source.ErrTooMuch, traffic.MaxRoutes)
		}
		routes = reachable(routes)
		c.reportFallbacks(routes)
		limits := c.limitsOf(routes)
		if len(limits) == 0 {
			continue
		}
		hosts[s] = c.hosts(s, all)
		for _, other := range done {
			if !s.sharesSocket(other) && len(hosts[s].And(hosts[other])) > 0 {
				c.Gap(s.Pos, "only the port tells this server from the one at %s, whose limits apply to the hosts that both serve", other.Pos)
				hosts[s] = hosts[s].And(hosts[other].Not())
			}
		}
		done = append(done, s)
		for _, l := range limits {
			c.addRules(l, s, hosts[s].And(traffic.FirstMatch(routes, func(to *level) bool { return l.levels[to] })))
		}
	}
	return nil
}

// A limit is a use, the first directive to ask for it, and the levels at which it applies.
type limit struct {
	use
	first  *directive
	levels map[*level]bool
}

func (c *converter) limitsOf(routes []route) (limits []*limit) {
	byUse := map[use]*limit{}
	for _, l := range targets(routes) {
		for _, d := range slices.Concat(l.inherited("limit_req"), l.inherited("limit_conn")) {
			u, ok := c.use(d, l)
			if l.answersEarly() {
				continue
			}
			if c.reached[d] = true; !ok {
				continue
			}
			if byUse[u] == nil {
				byUse[u] = &limit{u, d, map[*level]bool{}}
				limits = append(limits, byUse[u])
			}
			if first := byUse[u].first; d.File == first.File && d.Line < first.Line {
				byUse[u].first = d
			}
			byUse[u].levels[l] = true
			c.reportRewrites(l)
		}
	}
	slices.SortStableFunc(limits, func(a, b *limit) int { return a.first.Line - b.first.Line })
	return limits
}

func (c *converter) addRules(l *limit, s *server, requests traffic.Set) {
	for _, key := range l.zone.keys {
		if key.empty() {
			continue
		}
		r := l.rule(l.first, key)
		r.Counter = fmt.Sprintf("%p %s", l.zone, strings.ReplaceAll(key.text, perServer, s.Pos.String()))
		if len(key.parts) > 1 && slices.ContainsFunc(key.parts, func(part string) bool { return strings.Contains(part, ":") }) {
			c.Note(l.zone.Pos, "nginx counted a request that lacks a part of this key by the other parts; here on_missing decides")
		}
		if both := requests.And(key.when); len(both) > 0 {
			c.Add(r, both)
		}
	}
}
