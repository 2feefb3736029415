package nginx

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tidegate/tidegate/rules/convert/internal/traffic"
)

// reportFallbacks names each try_files that leads from a location without a limit_req to one that
// has one. nginx counts such a request there, while rules see only the path that the client sent.
func (c *converter) reportFallbacks(routes []route) {
	leadsToLimit := map[string]bool{}
	for _, l := range targets(routes) {
		for _, d := range l.all("try_files") {
			path, _, _ := strings.Cut(d.arg(len(d.args)-1), "?")
			path, _, _ = strings.Cut(path, "$")
			if !strings.HasPrefix(path, "/") || l.inherited("limit_req") != nil {
				continue
			}
			if _, known := leadsToLimit[path]; !known {
				i := slices.IndexFunc(routes, func(r route) bool { return fitsPath(r.When, path) })
				leadsToLimit[path] = i >= 0 && routes[i].To.inherited("limit_req") != nil
			}
			if leadsToLimit[path] {
				c.Gap(d.Pos, "nginx limited the requests that try_files sends on to %.60s; to do so here, widen the match of that location's rule", path)
			}
		}
	}
}

func fitsPath(s traffic.Selector, path string) bool {
	return s.Overlaps(traffic.ExactPath(path)) && !slices.ContainsFunc(s.Fields[traffic.Regex], func(expr string) bool {
		found, _ := regexp.MatchString(expr, path) // a selector's expressions compile
		return !found
	})
}

// reportRewrites names what can take a request away from a level before it is counted.
func (c *converter) reportRewrites(l *level) {
	for at := l; at.parent != nil; at = at.parent {
		if at != l && at.name == "location" {
			continue
		}
		for _, d := range at.block {
			diverts := d.name == "if" && len(d.all("return"))+len(d.all("rewrite")) > 0
			if diverts || d.name == "rewrite" && (d.arg(2) != "break" || at.name == "server") {
				c.Gap(d.Pos, "requests that this %q answers or sends elsewhere are counted as they arrived", d.name)
			}
		}
	}
}

// reportRest names the directives that bear on limits and have led to no rule.
func (c *converter) reportRest(http *directive) {
	http.walk(func(d *directive) {
		switch d.name {
		case "limit_req", "limit_conn":
			if !c.reached[d] {
				c.Gap(d.Pos, "no rule comes of %.100s: it is overridden, follows a return, or is in a location that is named, internal or left out", d)
			}
		case "limit_rate", "limit_rate_after", "proxy_limit_rate":
			c.Gap(d.Pos, "tidegate has no limit on bandwidth like %s", d.name)
		case "access_by_lua_block", "access_by_lua_file", "access_by_lua":
			c.Gap(d.Pos, "Lua is not read, so any limits in it are missing")
		case "set_real_ip_from":
			if strings.HasSuffix(d.arg(0), "/0") {
				c.Note(d.Pos, "trusting %.60s would let any client choose its address; give --trusted-proxies only your proxies' networks", d.arg(0))
			} else {
				c.Note(d.Pos, "to find clients behind this proxy, run tidegate serve with --trusted-proxies %.60s", d.arg(0))
			}
		case "real_ip_header":
			if !strings.EqualFold(d.arg(0), "X-Forwarded-For") {
				c.Gap(d.Pos, "tidegate takes the client's address from X-Forwarded-For, not from %.60s", d.arg(0))
			}
		}
	})
	for _, z := range c.zones {
		if !z.used {
			c.Gap(z.Pos, "nothing in these files uses zone %.60s, so it has no rule", z.name)
		}
	}
}
