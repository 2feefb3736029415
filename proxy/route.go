package proxy

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"os"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/tidegate/tidegate/proxy/internal/cache"
	"github.com/tidegate/tidegate/proxy/internal/surge"
	"github.com/tidegate/tidegate/proxy/internal/upstream"
	"github.com/tidegate/tidegate/rules"
)

// Auto is the MaxInFlight that is found from the upstream's latency and errors.
const Auto = -1

// Route says where some requests go. Only Upstreams is required, and a zero
// field has its default.
type Route struct {
	Name  string         // in metrics and logs; route-1, route-2 and so on by default
	Match *rules.Matcher // nil matches every request

	Upstreams    []string // URLs such as http://127.0.0.1:8001, taken in turn
	UpstreamHost string   // the Host to send, in place of the client's
	UpstreamCA   string   // a PEM file of authorities to trust, in place of the system's

	Timeout     time.Duration // for an answer to begin; a minute
	IdleTimeout time.Duration // of silence in an answer or a WebSocket; ten minutes

	MaxInFlight int      // 0 for no limit, or Auto
	Queue       *Queue   // for requests beyond MaxInFlight; 1000 of them for a second
	Priority    []string // plans, in the order that the queue serves them

	Health    *Health
	Breaker   *Breaker
	CacheSize int64 // bytes; 0 for no cache
}

// Queue bounds the requests that wait for a place in flight.
type Queue struct {
	Size    int
	MaxWait time.Duration
}

// Health is a check that each upstream must pass to stay in turn.
type Health struct {
	Path     string
	Interval time.Duration
}

// Breaker stops requests to an upstream after so many failures in a row.
type Breaker struct {
	Failures int
	OpenFor  time.Duration
}

var (
	defaultQueue   = Queue{Size: 1000, MaxWait: time.Second}
	defaultHealth  = Health{Path: "/", Interval: 5 * time.Second}
	defaultBreaker = Breaker{Failures: 5, OpenFor: 10 * time.Second}
)

// route is a Route in service.
type route struct {
	name  string
	match *rules.Matcher
	*backend
}

// backend is the part of a route that has state. A reload that leaves its
// settings alone keeps it, with its connections, queue, breakers and cache.
type backend struct {
	settings
	authority string // the first upstream's, for a request that names no host
	pool      *upstream.Pool
	gate      *surge.Gate  // nil without MaxInFlight
	cache     *cache.Cache // nil without CacheSize
	counters  counters
}

type settings struct {
	Route        // without Name and Match, and with defaults
	ca    []byte // the content of UpstreamCA
}

func newSettings(r Route) (s settings, err error) {
	r.Name, r.Match = "", nil
	r.Timeout = cmp.Or(r.Timeout, time.Minute)
	r.IdleTimeout = cmp.Or(r.IdleTimeout, 10*time.Minute)
	s.Route = r
	if r.UpstreamCA != "" {
		s.ca, err = os.ReadFile(r.UpstreamCA)
	}
	return s, err
}

func (b *backend) has(s settings) bool { return reflect.DeepEqual(b.settings, s) }

func (p *Proxy) newBackend(s settings) (*backend, error) {
	config, err := s.poolConfig()
	if err != nil {
		return nil, err
	}
	config.Logger = p.log
	b := &backend{settings: s, authority: config.URLs[0].Host, pool: upstream.NewPool(config)}
	if s.MaxInFlight != 0 {
		queue := cmp.Or(s.Queue, &defaultQueue)
		b.gate = surge.NewGate(surge.Config{
			Limit: max(0, s.MaxInFlight), Priority: s.Priority,
			QueueSize: queue.Size, MaxWait: cmp.Or(queue.MaxWait, defaultQueue.MaxWait),
		})
	}
	if s.CacheSize > 0 {
		b.cache = cache.New(s.CacheSize)
	}
	return b, nil
}

func (s *settings) poolConfig() (upstream.Config, error) {
	config := upstream.Config{HostHeader: s.UpstreamHost}
	if n := len(s.Upstreams); n == 0 || n > upstream.MaxHosts {
		return config, fmt.Errorf("it needs from 1 to %d upstreams, and has %d", upstream.MaxHosts, n)
	}
	for _, text := range s.Upstreams {
		u, err := parseUpstream(text)
		if err != nil {
			return config, err
		}
		config.URLs = append(config.URLs, u)
	}
	if s.UpstreamCA != "" {
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(s.ca) {
			return config, fmt.Errorf("%s holds no PEM certificate", s.UpstreamCA)
		}
	}
	if h := s.Health; h != nil {
		config.HealthPath, config.HealthInterval = cmp.Or(h.Path, defaultHealth.Path), cmp.Or(h.Interval, defaultHealth.Interval)
	}
	if b := s.Breaker; b != nil {
		config.BreakerFailures, config.BreakerOpenFor = cmp.Or(b.Failures, defaultBreaker.Failures), cmp.Or(b.OpenFor, defaultBreaker.OpenFor)
	}
	return config, nil
}

func parseUpstream(text string) (*url.URL, error) {
	if strings.Contains(text, "@") { // not quoted, since it may hold a password
		return nil, errors.New("an upstream's URL cannot hold a user or a password")
	}
	u, err := url.Parse(text)
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "" {
		return nil, fmt.Errorf("upstream %q is not a URL like http://127.0.0.1:8001", text)
	}
	if port, err := strconv.ParseUint(cmp.Or(u.Port(), "80"), 10, 16); err != nil || port == 0 {
		return nil, fmt.Errorf("upstream %q has no such port", text)
	}
	origin := &url.URL{Scheme: u.Scheme, Host: u.Host}
	if (u.Path != "" && u.Path != "/") || u.RawQuery != "" || u.Fragment != "" {
		return nil, fmt.Errorf("upstream %s cannot have a path or a query: requests keep their own", origin)
	}
	return origin, nil
}

func routeName(r Route, index int) string { return cmp.Or(r.Name, "route-"+strconv.Itoa(index+1)) }
