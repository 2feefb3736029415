// Package upstream keeps connections to a route's upstreams and chooses
// between them, by their health and their circuit breakers.
package upstream

import (
	"cmp"
	"context"
	"crypto/x509"
	"log/slog"
	"net"
	"net/netip"
	"net/url"
	"sync/atomic"
	"time"
)

// MaxHosts is the most upstreams that one pool can have.
const MaxHosts = 256

// Config describes a Pool.
type Config struct {
	URLs       []*url.URL     // http or https, at most MaxHosts
	RootCAs    *x509.CertPool // nil for the system's
	HostHeader string         // for health checks and TLS, in place of the URL's

	HealthPath     string // "" for no requests of the pool's own
	HealthInterval time.Duration

	BreakerFailures int // 0 for no breaker
	BreakerOpenFor  time.Duration

	Logger *slog.Logger

	// These have defaults.
	Lookup       func(ctx context.Context, network, host string) ([]netip.Addr, error)
	ResolveEvery time.Duration
}

// Pool is the upstreams of one route.
type Pool struct {
	hosts []*host
	turn  atomic.Uint32
	stop  context.CancelFunc
}

// NewPool starts looking after the upstreams, until Close.
func NewPool(config Config) *Pool {
	if config.Lookup == nil {
		config.Lookup = net.DefaultResolver.LookupNetIP
	}
	config.ResolveEvery = cmp.Or(config.ResolveEvery, 10*time.Second)
	ctx, stop := context.WithCancel(context.Background())
	p := &Pool{stop: stop}
	for _, u := range config.URLs {
		h := newHost(u, &config)
		h.watch(ctx)
		p.hosts = append(p.hosts, h)
	}
	return p
}

// Close closes the idle connections. Those in use work on, and so does Connect.
func (p *Pool) Close() {
	p.stop()
	for _, h := range p.hosts {
		h.idle.close()
	}
}

// Stakes say what it would cost if a kept connection turned out to be closed.
type Stakes uint8

// The higher the stakes, the surer Connect makes of a connection.
const (
	Repeatable Stakes = iota // the request can be sent again
	OnlyOnce                 // it can be sent again only if it was not received
	Streamed                 // it cannot be sent again at all
)

// Connect returns a connection to the next upstream that takes one. Unhealthy
// ones come last: trying them is better than failing for certain. If every
// breaker is open the error is an *OpenError.
func (p *Pool) Connect(stakes Stakes) (*Conn, error) {
	if len(p.hosts) == 1 {
		return p.hosts[0].connect(stakes)
	}
	var tried [MaxHosts]bool
	var failure error
	first := p.turn.Add(1)
	for _, anyHealth := range [...]bool{false, true} {
		for skipped := range uint32(len(p.hosts)) {
			i := (first + skipped) % uint32(len(p.hosts))
			if tried[i] || (!anyHealth && !p.hosts[i].healthy()) {
				continue
			}
			tried[i] = true
			c, err := p.hosts[i].connect(stakes)
			if err == nil {
				if skipped > 0 { // or this host would get the skipped one's share too
					p.turn.Add(skipped)
				}
				return c, nil
			}
			failure = moreTelling(failure, err)
		}
	}
	return nil, failure
}

// Stats describe one upstream.
type Stats struct {
	URL     string
	Healthy bool
	Breaker string // closed, half-open or open; "" without a breaker
	Idle    int    // connections
	Errors  uint64 // connection errors, time-outs, and answers of 502, 503 and 504
}

// Stats returns the present values for each upstream.
func (p *Pool) Stats() []Stats {
	stats := make([]Stats, len(p.hosts))
	for i, h := range p.hosts {
		stats[i] = Stats{URL: h.url.String(), Healthy: h.healthy(), Idle: h.idle.len(), Errors: h.errors.Load()}
		if h.breaker != nil {
			stats[i].Breaker = h.breaker.State().String()
		}
	}
	return stats
}
