package nginx

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidegate/tidegate/rules/convert/internal/traffic"
)

// A server is a server block and the sockets that it listens on.
type server struct {
	*level
	sockets map[string]bool // true where it is marked as the default
}

// servers returns the server blocks. A fragment without any is one itself.
func servers(http *level) (all []*server) {
	blocks := http.all("server")
	if len(blocks) == 0 || len(http.all("location")) > 0 {
		blocks = append(blocks, &directive{Pos: http.Pos, name: "server", block: http.all("location")})
	}
	for _, d := range blocks {
		s := &server{&level{d, http}, map[string]bool{}}
		for _, listen := range d.all("listen") {
			socket := socketOf(listen.arg(0))
			s.sockets[socket] = s.sockets[socket] || slices.Contains(listen.args, "default_server") || slices.Contains(listen.args, "default")
		}
		if len(s.sockets) == 0 {
			s.sockets["80"] = false
		}
		all = append(all, s)
	}
	return all
}

func socketOf(address string) string {
	for _, everywhere := range []string{"*:", "0.0.0.0:", "[::]:"} {
		address = strings.TrimPrefix(address, everywhere)
	}
	return address
}

func (s *server) sharesSocket(other *server) bool {
	for socket := range s.sockets {
		if _, ok := other.sockets[socket]; ok {
			return true
		}
	}
	return false
}

// isDefault reports whether s gets the requests for unknown hosts on any of its sockets.
func (s *server) isDefault(all []*server) bool {
	for socket := range s.sockets {
		i := slices.IndexFunc(all, func(other *server) bool { return other.sockets[socket] })
		if i < 0 {
			i = slices.IndexFunc(all, func(other *server) bool { _, ok := other.sockets[socket]; return ok })
		}
		if all[i] == s {
			return true
		}
	}
	return false
}

// hosts returns the requests that nginx gives to s, of those that arrive on its sockets.
func (c *converter) hosts(s *server, all []*server) traffic.Set {
	isDefault := s.isDefault(all)
	var routes []traffic.Route[*server]
	for _, rival := range all {
		if !s.sharesSocket(rival) {
			continue
		}
		for _, name := range c.serverNames(rival, rival == s && !isDefault) {
			routes = append(routes, traffic.Route[*server]{When: traffic.Is(traffic.Host, name), To: rival})
		}
	}
	slices.SortStableFunc(routes, func(a, b traffic.Route[*server]) int {
		return compareHosts(a.When.Fields[traffic.Host][0], b.When.Fields[traffic.Host][0])
	})
	if isDefault {
		routes = append(routes, traffic.Route[*server]{To: s})
	}
	return traffic.FirstMatch(routes, func(to *server) bool { return to == s })
}

// compareHosts puts exact names first, then leading and then trailing wildcards, the longest first.
func compareHosts(a, b string) int {
	kind := func(name string) int { return min(strings.Index(name, "*"), 1) }
	if kind(a) < 0 && kind(b) < 0 {
		return 0
	}
	return cmp.Or(kind(a)-kind(b), len(b)-len(a))
}

// serverNames returns the names as patterns. Those that have none are gaps if they are needed.
func (c *converter) serverNames(s *server, needed bool) (patterns []string) {
	for _, d := range s.all("server_name") {
		for _, name := range d.args {
			switch name = strings.ToLower(name); {
			case name == "" || name == "_":
			case strings.HasPrefix(name, "~") || strings.ContainsAny(name, "$<{"):
				if needed {
					c.Gap(d.Pos, "server_name %.100s is no name or wildcard; its requests are taken for the default server's", name)
				}
			case strings.HasPrefix(name, "."):
				patterns = append(patterns, name[1:], "*"+name)
			default:
				patterns = append(patterns, name)
			}
		}
	}
	return patterns
}
