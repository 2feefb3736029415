// Package proxy is the reverse proxy: it asks a node about each request, and
// passes those that are admitted to an upstream, unchanged and as they stream.
//
// One exchange follows a request through these steps:
//
//	exchange.go  find the route, and ask the node
//	forward.go   try the cache, wait for a place in flight, ask an upstream
//	relay.go     pass the answer on, and give back what the request held
package proxy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/tidegate/tidegate/node"
	"github.com/tidegate/tidegate/proxy/internal/accesslog"
	"github.com/tidegate/tidegate/proxy/internal/door"
)

// Config describes a Proxy. Only Node is required.
type Config struct {
	Node   *node.Node
	Routes []Route // the first that matches takes the request

	// HealthPath is answered by the proxy itself and never limited: 200 while
	// the node is ready and not draining, or else 503.
	HealthPath string

	// LimitsPath is where the proxy tells a client its own limits; "" for nowhere.
	LimitsPath string

	TLSCert, TLSKey string         // PEM files; see Certificate
	ProxyProtocol   []netip.Prefix // peers that must begin with a PROXY header
	MaxConnections  int            // by default three quarters of the limit on open files
	AccessLog       io.Writer      // gets a line of JSON for each request
	Logger          *slog.Logger
}

// Proxy is a reverse proxy in front of a node's decisions.
type Proxy struct {
	node        *node.Node
	healthPath  string
	limitsPath  string
	log         *slog.Logger
	server      *door.Server
	certificate *Certificate   // nil without TLS
	accessLog   *accesslog.Log // nil without one
	exchanges   sync.Pool

	reloading sync.Mutex
	routes    atomic.Pointer[[]route]
}

// New checks the configuration. It opens no port.
func New(config Config) (*Proxy, error) {
	switch {
	case config.Node == nil:
		return nil, errors.New("the proxy needs a node")
	case config.HealthPath != "" && !strings.HasPrefix(config.HealthPath, "/"):
		return nil, fmt.Errorf("the health path %q does not start with /", config.HealthPath)
	case config.LimitsPath != "" && (config.LimitsPath[0] != '/' || config.LimitsPath == config.HealthPath):
		return nil, fmt.Errorf("the limits path %q must start with / and differ from the health path", config.LimitsPath)
	case config.MaxConnections < 0:
		return nil, errors.New("the most connections cannot be negative")
	}
	p := &Proxy{node: config.Node, healthPath: config.HealthPath, limitsPath: config.LimitsPath, log: cmp.Or(config.Logger, slog.Default())}
	p.exchanges.New = func() any { return newExchange(p) }
	server := door.Config{
		Handler: p.handle, Expect: p.expect, Logger: p.log,
		ProxyProtocol: config.ProxyProtocol, MaxConnections: config.MaxConnections,
	}
	if config.TLSCert != "" || config.TLSKey != "" {
		var err error
		if p.certificate, err = LoadCertificate(config.TLSCert, config.TLSKey, p.log); err != nil {
			return nil, err
		}
		server.TLS = p.certificate.TLSConfig()
		server.TLS.NextProtos = []string{"http/1.1"}
	}
	p.routes.Store(new([]route))
	if err := p.setRoutes(config.Routes); err != nil {
		return nil, err
	}
	if config.AccessLog != nil {
		p.accessLog = accesslog.New(config.AccessLog, p.log)
	}
	p.server = door.NewServer(server)
	return p, nil
}

// Serve takes plain TCP connections from ln until Shutdown, and then returns nil.
func (p *Proxy) Serve(ln net.Listener) error { return p.server.Serve(ln) }

// Reload replaces the routes and reads the certificate again. Whichever of the
// two fails stays as it was. Requests in flight finish on their old route.
func (p *Proxy) Reload(routes []Route) error {
	err := p.setRoutes(routes)
	if p.certificate != nil {
		err = errors.Join(err, p.certificate.Reload())
	}
	return err
}

func (p *Proxy) setRoutes(configured []Route) error {
	p.reloading.Lock()
	defer p.reloading.Unlock()
	old := *p.routes.Load()
	var routes []route
	for i, r := range configured {
		b, err := p.backendFor(r, old, routes)
		if err != nil {
			retire(routes, old)
			return fmt.Errorf("%s: %w", routeName(r, i), err)
		}
		routes = append(routes, route{name: routeName(r, i), match: r.Match, backend: b})
	}
	p.routes.Store(&routes)
	retire(old, routes)
	return nil
}

// backendFor takes over a backend of old that has r's settings and is not taken
// yet, or else makes one.
func (p *Proxy) backendFor(r Route, old, taken []route) (*backend, error) {
	s, err := newSettings(r)
	if err != nil {
		return nil, err
	}
	for _, o := range old {
		if o.has(s) && !uses(taken, o.backend) {
			return o.backend, nil
		}
	}
	return p.newBackend(s)
}

func uses(routes []route, b *backend) bool {
	return slices.ContainsFunc(routes, func(r route) bool { return r.backend == b })
}

// retire closes the backends of routes that kept does not use.
func retire(routes, kept []route) {
	for _, r := range routes {
		if !uses(kept, r.backend) {
			r.pool.Close()
		}
	}
}

// Drain tells load balancers and clients to go elsewhere, while still serving
// them: the health path answers 503, and every answer closes its connection.
func (p *Proxy) Drain() { p.server.Drain() }

// Shutdown stops accepting and waits for requests in flight. When ctx ends it
// cuts off the rest and returns ctx's error. Call it before closing the node.
func (p *Proxy) Shutdown(ctx context.Context) error {
	err := p.server.Shutdown(ctx)
	retire(*p.routes.Load(), nil)
	if p.accessLog != nil {
		p.accessLog.Close()
	}
	return err
}
