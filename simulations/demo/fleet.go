// Package demo runs a small world on one machine: real nodes in three regions with distance
// between them, an app behind them, and a client that asks for more than its limit.
package demo

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidegate/tidegate/cluster"
	"github.com/tidegate/tidegate/cluster/store"
	"github.com/tidegate/tidegate/node/admin"
	"github.com/tidegate/tidegate/region"
)

// Rules are what the fleet starts with.
const Rules = `rules:
  - name: api               # the demo's own traffic
    match: {path: /api/*}
    key: header:X-Client
    limit: 100/s
  - name: try               # yours
    match: {path: /try}
    limit: 3/minute
` + crowdRules

const (
	trafficRule    = "api"
	nodesPerRegion = 2
	loopback       = "127.0.0.1:0"
)

// regions lists the world, with the requests a second that each part of it starts with.
var regions = []struct {
	name string
	rate int
}{{"us", 150}, {"eu", 100}, {"ap", 50}}

var distances = region.Latencies{
	"us": {"eu": 40 * time.Millisecond, "ap": 75 * time.Millisecond},
	"eu": {"ap": 110 * time.Millisecond},
}

// Config holds the optional parts of a demo.
type Config struct {
	Version string       // shown by the admin API
	Logger  *slog.Logger // for the nodes; nil for none
}

// A Fleet is a running demo. It is safe for concurrent use.
type Fleet struct {
	// Token opens the admin API of every node.
	Token string

	config   Config
	dir      string
	secret   string
	shaper   cluster.Shaper
	app      *http.Server
	appAddr  string
	sites    []*site
	traffic  sync.WaitGroup
	quiet    context.CancelFunc
	extra    atomic.Int64 // latency
	controls sync.Mutex   // held for the whole of a change to the world, and guards closed
	closed   bool
}

// Start founds the fleet, waits until it is ready or ctx ends, and starts the traffic.
func Start(ctx context.Context, config Config) (*Fleet, error) {
	if config.Logger == nil {
		config.Logger = slog.New(slog.DiscardHandler)
	}
	dir, err := os.MkdirTemp("", "tidegate-demo-")
	if err != nil {
		return nil, err
	}
	running, quiet := context.WithCancel(context.Background())
	f := &Fleet{Token: admin.NewToken(), config: config, dir: dir, secret: rand.Text(), quiet: quiet}
	for _, r := range regions {
		f.sites = append(f.sites, newSite(f, r.name, r.rate))
	}
	if err := f.found(ctx); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	f.shape()
	for _, s := range f.sites {
		f.traffic.Go(func() { s.offer(running) })
		for _, b := range crowd {
			f.traffic.Go(func() { b.visit(running, s) })
		}
	}
	return f, nil
}

// found starts the nodes with no distance between them yet, which makes for a quick start.
func (f *Fleet) found(ctx context.Context) error {
	if err := f.startApp(); err != nil {
		return err
	}
	for _, m := range f.members() {
		if err := m.start(); err != nil {
			return fmt.Errorf("starting %s: %w", m.name, err)
		}
	}
	for _, m := range f.members() {
		if err := m.life.Load().node.WaitReady(ctx); err != nil {
			return fmt.Errorf("waiting for %s: %w", m.name, err)
		}
	}
	// As initial rules, they would have every node warn of a stale file after a visitor's edit.
	// Proposing through each node waits until that one enforces them; only the first makes a version.
	for _, m := range f.members() {
		if _, err := m.life.Load().node.Propose(ctx, "demo", store.SetRules{Source: []byte(Rules), Note: "the demo's rules"}); err != nil {
			return fmt.Errorf("storing the rules through %s: %w", m.name, err)
		}
	}
	return nil
}

// startApp starts the upstream, which greets whoever gets through.
func (f *Fleet) startApp() error {
	f.appAddr = loopback
	listener, err := listen(&f.appAddr)
	if err != nil {
		return err
	}
	f.app = serveHTTP(listener, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, "Hello from the app behind tidegate.")
	}))
	return nil
}

func (f *Fleet) members() (all []*member) {
	for _, s := range f.sites {
		all = append(all, s.members...)
	}
	return all
}

// Close stops everything and removes the nodes' files.
func (f *Fleet) Close() error {
	f.controls.Lock()
	defer f.controls.Unlock()
	f.closed = true
	f.quiet()
	f.traffic.Wait()

	// Goodbyes are quick when nothing is in their way.
	f.shaper.SetDelay(nil)
	f.shaper.Heal()
	var stopping sync.WaitGroup
	for _, m := range f.members() {
		stopping.Go(func() {
			m.stop()
			m.stopping.Wait()
		})
	}
	stopping.Wait()
	if f.app != nil {
		f.app.Close()
	}
	return os.RemoveAll(f.dir)
}
