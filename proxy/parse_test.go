package proxy

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"
)

const everyField = `routes:
  - name: api
    upstreams: [http://127.0.0.1:8001, "https://[::1]/"]
    upstream_host: api.internal
    upstream_ca: ca.pem
    timeout: 5s
    idle_timeout: 1h
    max_in_flight: Auto
    queue: {size: 0}
    priority: [pro, free]
    health: {path: /up}
    breaker: {open_for: 3s}
    cache: {size: 1.5 MiB}
`

func TestEveryFieldOfARoute(t *testing.T) {
	want := []Route{{
		Name: "api", Upstreams: []string{"http://127.0.0.1:8001", "https://[::1]/"}, UpstreamHost: "api.internal", UpstreamCA: "etc/ca.pem",
		Timeout: 5 * time.Second, IdleTimeout: time.Hour, MaxInFlight: Auto, Queue: &Queue{0, time.Second}, Priority: []string{"pro", "free"},
		Health: &Health{"/up", 5 * time.Second}, Breaker: &Breaker{5, 3 * time.Second}, CacheSize: 3 << 19,
	}}
	for _, text := range []string{everyField, "\ufeff" + strings.ReplaceAll(everyField, "\n", "\r\n\r\n")} {
		if got, err := ParseRoutes("etc/f.yaml", []byte(text)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, %v", got, err)
		}
	}
}

var badRoutes = map[string]string{
	"http://a":                                        "a route is a map",
	"{name: a}":                                       `no "upstreams"`,
	"{upstream_ca: a.pem}":                            `no "upstreams"`,
	"{upstreams: []}":                                 "upstreams",
	"{upstream: http://a}":                            `did you mean "upstreams"`,
	"{upstreams: a:80}":                               "is not a URL like",
	"{upstreams: http://a:70000}":                     "no such port",
	"{upstreams: http://a/v1}":                        "cannot have a path",
	"{upstreams: 'http://u:hunter2@a'}":               "cannot hold a user",
	"{upstreams: http://a, timeout: 5}":               "is not a duration",
	"{upstreams: http://a, max_in_flight: 0}":         "or auto",
	"{upstreams: http://a, priority: [pro]}":          `do nothing without "max_in_flight"`,
	"{upstreams: http://a, cache: {size: 256}}":       "from 1KiB",
	"{upstreams: http://a, health: {path: up}}":       "a path like",
	"{upstreams: http://a, health: {path: /%zz}}":     "a path like",
	`{upstreams: http://a, upstream_host: "a\nB: c"}`: "a host like",
	"{upstreams: http://a, name: route-1}":            "already named",
}

func TestABadRouteIsNamedByItsLine(t *testing.T) {
	for route, want := range badRoutes {
		_, err := ParseRoutes("f.yaml", []byte("routes:\n  - upstreams: http://a\n  - "+route))
		if text := fmt.Sprint(err); !strings.Contains(text, "f.yaml:3") || !strings.Contains(text, want) || strings.Contains(text, "hunter2") {
			t.Errorf("%s: error %q, want line 3 and %q", route, text, want)
		}
	}
}

// Whatever ParseRoutes accepts can be put in service.
func FuzzParseRoutes(f *testing.F) {
	f.Add(everyField)
	for route := range badRoutes {
		f.Add("routes: [" + route + "]")
	}
	f.Fuzz(func(t *testing.T, text string) {
		parsed, _ := ParseRoutes("f.yaml", []byte(text))
		for _, r := range parsed {
			r.UpstreamCA = ""
			if _, err := (&settings{Route: r}).poolConfig(); err != nil {
				t.Fatal(err)
			}
		}
	})
}
