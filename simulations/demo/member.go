package demo

import (
	"context"
	"errors"
	"net"
	"net/http"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidegate/tidegate/cluster"
	"github.com/tidegate/tidegate/node"
	"github.com/tidegate/tidegate/node/admin"
	"github.com/tidegate/tidegate/proxy"
	"github.com/tidegate/tidegate/proxy/metrics"
)

// A member is a node's place in the fleet. Its addresses and its disk outlast a kill.
type member struct {
	fleet        *Fleet
	name, region string

	// Each is fixed by the first start.
	proxyAddr, adminAddr, clusterAddr string

	life     atomic.Pointer[life] // nil while the node is down
	stopping sync.WaitGroup
}

// A life is one run of a node.
type life struct {
	node  *node.Node
	proxy *proxy.Proxy
	admin *http.Server
}

func (m *member) start() error {
	traffic, err := listen(&m.proxyAddr)
	if err != nil {
		return err
	}
	control, err := listen(&m.adminAddr)
	if err != nil {
		return errors.Join(err, traffic.Close())
	}
	l, err := m.boot()
	if err != nil {
		return errors.Join(err, traffic.Close(), control.Close())
	}

	config := m.fleet.config
	api := admin.New(admin.Config{Node: l.node, Tokens: admin.Tokens{Admin: m.fleet.Token}, Version: config.Version, Demo: true, Log: config.Logger})
	m.fleet.mountControls(api)
	api.Handle("GET /metrics", admin.Open, metrics.Handler(config.Version, l.node, l.proxy))
	l.admin = serveHTTP(control, api)
	go l.proxy.Serve(traffic) //nolint:errcheck // a failure shows as failed requests
	m.life.Store(l)
	return nil
}

func (m *member) boot() (*life, error) {
	f := m.fleet
	log := f.config.Logger.With("node", m.name)
	n, err := node.New(node.Config{
		Name:    m.name,
		Region:  m.region,
		DataDir: filepath.Join(f.dir, m.name),
		Logger:  log,
		Cluster: cluster.Config{
			Listen: m.clusterAddr,
			Join:   f.seeds(),
			Expect: len(f.members()),
			Secret: f.secret,
			Shaper: &f.shaper,
		},
	})
	if err != nil {
		return nil, err
	}
	if m.clusterAddr == loopback {
		m.clusterAddr = n.Cluster().Addr()
	}
	p, err := proxy.New(proxy.Config{Node: n, Routes: []proxy.Route{{Upstreams: []string{"http://" + f.appAddr}}}, Logger: log})
	if err != nil {
		return nil, errors.Join(err, n.Close())
	}
	return &life{node: n, proxy: p}, nil
}

// seeds lists the nodes whose address is known.
func (f *Fleet) seeds() (addrs []string) {
	for _, m := range f.members() {
		if m.clusterAddr != loopback {
			addrs = append(addrs, m.clusterAddr)
		}
	}
	return addrs
}

// stop closes the node's doors at once, and the node itself in the background.
func (m *member) stop() {
	l := m.life.Swap(nil)
	if l == nil {
		return
	}
	now, cancel := context.WithCancel(context.Background())
	cancel()
	_ = l.proxy.Shutdown(now) // cutting requests short is the point
	l.admin.Close()
	m.stopping.Go(func() {
		if err := l.node.Close(); err != nil {
			m.fleet.config.Logger.Warn("closing a node", "node", m.name, "error", err)
		}
	})
}

// listen opens *addr, and replaces a port 0 in it with the port that it got.
func listen(addr *string) (net.Listener, error) {
	listener, err := net.Listen("tcp", *addr)
	if err == nil && *addr == loopback {
		*addr = listener.Addr().String()
	}
	return listener, err
}

func serveHTTP(listener net.Listener, handler http.Handler) *http.Server {
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second}
	go server.Serve(listener) //nolint:errcheck // it ends with Close
	return server
}
