package nginx

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tidegate/tidegate/rules/convert/internal/traffic"
)

const (
	maxKeyCases   = 64
	maxKeyLookups = 10_000
)

// A keyCase is what a key is made of for some requests.
type keyCase struct {
	when  traffic.Set
	parts []string
	text  string // the constants in it, which tell cases apart
}

func (k keyCase) empty() bool { return len(k.parts) == 0 && k.text == "" }

var variable = regexp.MustCompile(`\$(?:\{(\w+)\}|(\w+))`)

// keyParts are the variables that a rule's key has a part for.
var keyParts = map[string]string{
	"binary_remote_addr": "ip", "remote_addr": "ip", "realip_remote_addr": "ip",
	"uri": "path", "document_uri": "path", "request_uri": "path",
	"host": "host", "http_host": "host", "request_method": "method",
}

// keyPart keeps the spelling of a parameter or cookie, which is likely to be that of the requests.
func keyPart(name string) (string, bool) {
	if part, ok := keyParts[strings.ToLower(name)]; ok {
		return part, true
	}
	kind, rest, _ := strings.Cut(name, "_")
	switch kind = strings.ToLower(kind); {
	case rest == "":
	case kind == "http":
		return "header:" + strings.ReplaceAll(strings.ToLower(rest), "_", "-"), true
	case kind == "arg":
		return "query:" + rest, true
	case kind == "cookie":
		return "cookie:" + rest, true
	}
	return "", false
}

// resolve works out a value that may hold variables, following them through map and geo.
func (c *converter) resolve(at *directive, value string) []keyCase {
	cases := []keyCase{{when: traffic.All(), text: variable.ReplaceAllString(value, "")}}
	for _, m := range variable.FindAllStringSubmatch(value, maxKeyCases) {
		var joined []keyCase
		for _, next := range c.resolveVariable(at, m[1]+m[2]) {
			for _, k := range cases {
				if when := k.when.And(next.when); len(when) > 0 {
					joined = append(joined, keyCase{when, slices.Concat(k.parts, next.parts), k.text + next.text})
				}
			}
		}
		if cases = joined; len(cases) > maxKeyCases {
			return c.unknownKey(at, value, "has too many cases")
		}
	}
	return cases
}

func (c *converter) resolveVariable(at *directive, written string) []keyCase {
	name := strings.ToLower(written)
	definition := c.variables[name]
	if c.lookups++; c.lookups > maxKeyLookups || slices.Contains(c.resolving, name) || len(c.resolving) > 8 {
		return c.unknownKey(at, "$"+name, "is defined in a circle or through too many others")
	}
	c.resolving = append(c.resolving, name)
	defer func() { c.resolving = c.resolving[:len(c.resolving)-1] }()

	part, known := keyPart(written)
	switch {
	case definition != nil && definition.name == "geo":
		return c.geo(definition)
	case definition != nil:
		return c.mapped(definition)
	case name == "server_name":
		return []keyCase{{when: traffic.All(), text: perServer}}
	case !known:
		return c.unknownKey(at, "$"+name, "has no equivalent")
	case name == "request_uri":
		c.Gap(at.Pos, "$request_uri is counted by its path alone, without the query")
	}
	return []keyCase{{when: traffic.All(), parts: []string{part}}}
}

// perServer stands for $server_name in the text of a key.
const perServer = "\x00server"

func (c *converter) unknownKey(at *directive, value, why string) []keyCase {
	c.Gap(at.Pos, "%.60s %s; the client's address is counted in its place", value, why)
	return []keyCase{{when: traffic.All(), parts: []string{"ip"}}}
}

// geo resolves a geo block, in which the narrowest network wins.
func (c *converter) geo(d *directive) (cases []keyCase) {
	if len(d.args) > 1 && keyParts[strings.TrimPrefix(d.arg(0), "$")] != "ip" {
		c.Gap(d.Pos, "geo looks at the client's address, not at %.60s; see --trusted-proxies", d.arg(0))
	}
	var routes []traffic.Route[string]
	fallback, bits := "", map[string]int{}
	for _, entry := range d.block {
		if strings.Contains(entry.arg(0), "$") {
			c.Note(entry.Pos, "geo does not expand variables, so all these clients share one count, in nginx and here; you may have meant a map")
		}
		network, ok := traffic.Network(entry.name)
		switch {
		case entry.name == "default":
			fallback = entry.arg(0)
		case !ok || len(routes) == traffic.MaxRoutes:
			c.Gap(entry.Pos, "%.60q is left out: of a geo block, %d addresses and CIDRs are imported", entry.name, traffic.MaxRoutes)
		default:
			bits[network.String()] = network.Bits()
			routes = append(routes, traffic.Route[string]{When: traffic.Is(traffic.IP, network.String()), To: entry.arg(0)})
		}
	}
	slices.SortStableFunc(routes, func(a, b traffic.Route[string]) int {
		return bits[b.When.Fields[traffic.IP][0]] - bits[a.When.Fields[traffic.IP][0]]
	})
	routes = append(routes, traffic.Route[string]{To: fallback})
	for _, value := range targets(routes) {
		cases = append(cases, keyCase{when: leadingTo(routes, value), text: value})
	}
	return cases
}

// targets returns the different targets of routes, in order.
func targets[T comparable](routes []traffic.Route[T]) (all []T) {
	seen := map[T]bool{}
	for _, r := range routes {
		if !seen[r.To] {
			seen[r.To], all = true, append(all, r.To)
		}
	}
	return all
}

func leadingTo[T comparable](routes []traffic.Route[T], target T) traffic.Set {
	return traffic.FirstMatch(routes, func(to T) bool { return to == target })
}
