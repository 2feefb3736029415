package proxy

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/tidegate/tidegate/rules"
	"github.com/tidegate/tidegate/rules/yamlfile"
)

const (
	maxRoutes = 1000
	maxCount  = 1_000_000
)

// ParseRoutes reads the routes section of a configuration file, and leaves the
// rest of it alone. It reports every fault at once, each with file and line.
func ParseRoutes(file string, src []byte) ([]Route, error) {
	root, err := yamlfile.Parse(file, src)
	if err != nil {
		return nil, err
	}
	list := root.Get("routes")
	if list == nil || list.Kind == yamlfile.Null || (list.Kind == yamlfile.List && len(list.Items) == 0) {
		return nil, nil
	}
	d := &yamlfile.Decoder{File: file}
	if len(list.Items) > maxRoutes {
		d.FailAt(list.Line, "there are %d routes, and the most is %d", len(list.Items), maxRoutes)
		return nil, d.Err()
	}
	var routes []Route
	named := map[string]int{}
	d.Each(list, func(n *yamlfile.Node) {
		r := decodeRoute(d, n)
		if r.UpstreamCA != "" && !filepath.IsAbs(r.UpstreamCA) {
			r.UpstreamCA = filepath.Join(filepath.Dir(file), r.UpstreamCA)
		}
		name := routeName(r, len(routes))
		if line, taken := named[name]; taken {
			d.FailAt(n.Line, "the route on line %d is already named %s", line, yamlfile.Quote(name))
		}
		named[name], routes = n.Line, append(routes, r)
	})
	if err := d.Err(); err != nil {
		return nil, err
	}
	return routes, nil
}

func decodeRoute(d *yamlfile.Decoder, n *yamlfile.Node) (r Route) {
	if n.Kind != yamlfile.Map {
		d.FailAt(n.Line, "a route is a map like {upstreams: [http://127.0.0.1:8001]}")
		return r
	}
	d.Object(n, yamlfile.Fields{
		"name":          yamlfile.Into(d, &r.Name, yamlfile.Text),
		"match":         func(n *yamlfile.Node) { r.Match = rules.DecodeMatcher(d, n) },
		"upstreams":     yamlfile.ListInto(d, &r.Upstreams, upstreamURL),
		"upstream_host": yamlfile.Into(d, &r.UpstreamHost, matching(hostPattern, "a host like api.example.com")),
		"upstream_ca":   yamlfile.Into(d, &r.UpstreamCA, yamlfile.Text),
		"timeout":       yamlfile.Into(d, &r.Timeout, duration),
		"idle_timeout":  yamlfile.Into(d, &r.IdleTimeout, duration),
		"max_in_flight": yamlfile.Into(d, &r.MaxInFlight, maxInFlight),
		"priority":      yamlfile.ListInto(d, &r.Priority, yamlfile.Text),
		"queue":         func(n *yamlfile.Node) { r.Queue = decodeQueue(d, n) },
		"health":        func(n *yamlfile.Node) { r.Health = decodeHealth(d, n) },
		"breaker":       func(n *yamlfile.Node) { r.Breaker = decodeBreaker(d, n) },
		"cache": func(n *yamlfile.Node) {
			r.CacheSize = 64 << 20
			d.Object(n, yamlfile.Fields{"size": yamlfile.Into(d, &r.CacheSize, byteSize)})
		},
	})
	if !n.Mentions("upstreams") {
		d.FailAt(n.Line, `the route has no "upstreams"`)
	}
	if n.Stated("queue", "priority") > 0 && !n.Mentions("max_in_flight") {
		d.FailAt(n.Line, `"queue" and "priority" do nothing without "max_in_flight"`)
	}
	return r
}

func decodeQueue(d *yamlfile.Decoder, n *yamlfile.Node) *Queue {
	q := defaultQueue
	d.Object(n, yamlfile.Fields{
		"size":     yamlfile.Into(d, &q.Size, yamlfile.Between(0, maxCount)),
		"max_wait": yamlfile.Into(d, &q.MaxWait, duration),
	})
	return &q
}

func decodeHealth(d *yamlfile.Decoder, n *yamlfile.Node) *Health {
	h := defaultHealth
	d.Object(n, yamlfile.Fields{
		"path":     yamlfile.Into(d, &h.Path, matching(pathPattern, "a path like /healthz")),
		"interval": yamlfile.Into(d, &h.Interval, duration),
	})
	return &h
}

func decodeBreaker(d *yamlfile.Decoder, n *yamlfile.Node) *Breaker {
	b := defaultBreaker
	d.Object(n, yamlfile.Fields{
		"failures": yamlfile.Into(d, &b.Failures, yamlfile.Between(1, maxCount)),
		"open_for": yamlfile.Into(d, &b.OpenFor, duration),
	})
	return &b
}

var (
	hostPattern = regexp.MustCompile(`^[\w.:\[\]-]+$`)
	pathPattern = regexp.MustCompile(`^/(?:[!-$&-~]|%[[:xdigit:]]{2})*$`)
	sizePattern = regexp.MustCompile(`^(?i)(\d+(?:\.\d+)?) ?(?:([kmg])(i?))?b?$`)
)

func matching(pattern *regexp.Regexp, what string) func(string) (string, error) {
	return func(text string) (string, error) {
		if !pattern.MatchString(text) {
			return "", fmt.Errorf("%s is not %s", yamlfile.Quote(text), what)
		}
		return text, nil
	}
}

func upstreamURL(text string) (string, error) {
	_, err := parseUpstream(text)
	return text, err
}

func duration(text string) (time.Duration, error) {
	d, err := time.ParseDuration(text)
	if err != nil || d < time.Millisecond {
		return 0, fmt.Errorf("%s is not a duration of 1ms or more, like 500ms or 10s", yamlfile.Quote(text))
	}
	return d, nil
}

func maxInFlight(text string) (int, error) {
	if strings.EqualFold(text, "auto") {
		return Auto, nil
	}
	n, err := yamlfile.Between(1, maxCount)(text)
	if err != nil {
		return 0, fmt.Errorf("%w, or auto", err)
	}
	return n, nil
}

func byteSize(text string) (int64, error) {
	parts := sizePattern.FindStringSubmatch(text)
	if parts == nil {
		return 0, fmt.Errorf("%s is not a size like 256MiB", yamlfile.Quote(text))
	}
	size, _ := strconv.ParseFloat(parts[1], 64) // too many digits give infinity
	step := 1000.0
	if parts[3] != "" {
		step = 1024
	}
	for range map[string]int{"k": 1, "m": 2, "g": 3}[strings.ToLower(parts[2])] {
		size *= step
	}
	if size < 1<<10 || size > 1<<40 {
		return 0, errors.New("it must be from 1KiB to 1024GiB")
	}
	return int64(size), nil
}
