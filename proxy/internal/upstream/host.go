package upstream

import (
	"cmp"
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"sync/atomic"
	"time"
)

// connectTimeout covers the name, the connection and the TLS handshake.
const connectTimeout = 5 * time.Second

// host is one upstream URL. Its name may stand for several addresses.
type host struct {
	url     *url.URL
	config  *Config
	tls     *tls.Config
	log     *slog.Logger
	breaker *breaker
	idle    idleList

	addrs    atomic.Pointer[[]netip.Addr] // replaced only when they change
	nextAddr atomic.Uint32

	unreachable   atomic.Bool // the last attempt to connect failed
	failingChecks atomic.Bool
	errors        atomic.Uint64
	lastLogged    atomic.Int64 // Unix seconds
}

func newHost(u *url.URL, config *Config) *host {
	h := &host{url: u, config: config, log: config.Logger.With("upstream", u.String())}
	if u.Scheme == "https" {
		name := (&url.URL{Host: cmp.Or(config.HostHeader, u.Host)}).Hostname()
		h.tls = &tls.Config{ServerName: name, RootCAs: config.RootCAs, ClientSessionCache: tls.NewLRUClientSessionCache(4)}
	}
	if config.BreakerFailures > 0 {
		h.breaker = newBreaker(config.BreakerFailures, config.BreakerOpenFor, h.log)
	}
	return h
}

func (h *host) healthy() bool { return !h.unreachable.Load() && !h.failingChecks.Load() }

func (h *host) connect(stakes Stakes) (c *Conn, err error) {
	var verdict func(error)
	if h.breaker != nil {
		if verdict, err = h.breaker.allow(); err != nil {
			return nil, err
		}
	}
	if c = h.reuse(stakes); c != nil {
		c.verdict = verdict
		return c, nil
	}
	c = &Conn{host: h, verdict: verdict}
	if err := c.dial(); err != nil {
		c.Report(err)
		return nil, err
	}
	return c, nil
}

// reuse returns a kept connection that is as sure to be open as stakes demand.
func (h *host) reuse(stakes Stakes) *Conn {
	for {
		c := h.idle.take()
		if c == nil {
			return nil
		}
		switch idle := time.Since(epoch) - c.idleSince; {
		case c.addrs != h.addrs.Load():
		case stakes == Repeatable && idle < justUsed && !c.mayTrail:
			return c
		case stakes == Streamed && idle > maxIdleForStreams: // the upstream's idle time-out may be about to strike
		case !c.socket.Stale():
			return c
		}
		c.Close()
	}
}

// dial connects to the next of the host's addresses that answers.
func (h *host) dial(ctx context.Context) (conn net.Conn, err error) {
	if h.addrs.Load() == nil {
		if err := h.resolve(ctx); err != nil {
			return nil, err
		}
	}
	addrs, first := *h.addrs.Load(), h.nextAddr.Add(1)
	dialer := net.Dialer{Timeout: connectTimeout / time.Duration(min(len(addrs), 3))}
	port := cmp.Or(h.url.Port(), h.url.Scheme)
	for i := range uint32(len(addrs)) {
		addr := addrs[(first+i)%uint32(len(addrs))]
		if conn, err = dialer.DialContext(ctx, "tcp", net.JoinHostPort(addr.String(), port)); err == nil {
			break
		}
	}
	return conn, err
}

// resolve looks the name up. If that fails, the last addresses stay in use.
func (h *host) resolve(ctx context.Context) error {
	addrs, err := h.config.Lookup(ctx, "ip", h.url.Hostname())
	if err != nil {
		return err
	}
	for i, addr := range addrs {
		addrs[i] = addr.Unmap()
	}
	slices.SortFunc(addrs, netip.Addr.Compare)
	if known := h.addrs.Load(); known == nil || !slices.Equal(*known, addrs) {
		h.addrs.CompareAndSwap(known, &addrs)
	}
	return nil
}

// failed counts a failure, and logs at most one a second.
func (h *host) failed(err error) {
	h.errors.Add(1)
	if now := time.Now().Unix(); h.lastLogged.Swap(now) != now {
		h.log.Warn("upstream failed", "error", err)
	}
}
