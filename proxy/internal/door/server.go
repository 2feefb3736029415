// Package door is what every HTTP entrance to a node shares: a fasthttp server
// that is safe to expose, the request as rules see it, and the refusal as
// clients see it.
package door

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net"
	"net/netip"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/tidegate/tidegate/proxy/internal/sock"
)

// MaxHead is the limit on a request's first line and headers together.
const MaxHead = 40 << 10

// Config describes a Server. Only Handler is required.
type Config struct {
	Handler fasthttp.RequestHandler

	// Expect is called before Handler for a client that waits for 100 Continue.
	// To refuse the body it prepares the response and returns false, and Handler
	// is then not called.
	Expect func(*fasthttp.RequestCtx) bool

	TLS            *tls.Config
	ProxyProtocol  []netip.Prefix // these peers must begin with a PROXY header
	MaxConnections int
	Timeouts       Timeouts
	Logger         *slog.Logger
}

// Timeouts bound how long a client may keep the server waiting. Each may run
// over by half of Head.
type Timeouts struct {
	Head  time.Duration // for a request's whole head, and for a new connection's first byte
	Stall time.Duration // without a byte of a body being sent or taken
	Idle  time.Duration // between requests
}

// Server serves HTTP/1.1 on any number of listeners.
type Server struct {
	config Config
	http   fasthttp.Server

	draining   atomic.Bool // answers ask the client to close
	closing    atomic.Bool // idle connections are closed
	panics     atomic.Uint64
	turnedAway atomic.Uint64

	mu        sync.Mutex
	listeners []net.Listener
	conns     map[*Conn]struct{}
}

// NewServer returns a server that is not listening yet.
func NewServer(config Config) *Server {
	config.Logger = cmp.Or(config.Logger, slog.Default())
	// The other files are for upstreams, peers and the store.
	config.MaxConnections = cmp.Or(config.MaxConnections, min(sock.OpenFileLimit()*3/4, 100_000))
	config.Timeouts = Timeouts{
		Head:  cmp.Or(config.Timeouts.Head, 10*time.Second),
		Stall: cmp.Or(config.Timeouts.Stall, time.Minute),
		Idle:  cmp.Or(config.Timeouts.Idle, 11*time.Minute), // longer than cloud load balancers keep theirs
	}
	s := &Server{config: config, conns: map[*Conn]struct{}{}}
	s.http = fasthttp.Server{
		Handler:        s.handle,
		ErrorHandler:   refuseUnreadable,
		ConnState:      func(conn net.Conn, state fasthttp.ConnState) { conn.(*Conn).enter(state) },
		Logger:         log.New(io.Discard, "", 0), // any client can provoke its messages, and they quote requests
		Concurrency:    2 * config.MaxConnections,  // the listener enforces the real limit
		ReadBufferSize: MaxHead,

		// With these, a body is streamed from its second byte on, however long it is.
		StreamRequestBody:            true,
		MaxRequestBodySize:           1,
		DisablePreParseMultipartForm: true,

		NoDefaultServerHeader: true,
		NoDefaultContentType:  true,
		LazyRequestTime:       true,
	}
	if config.Expect != nil {
		s.http.ExpectHandler = s.expect
	}
	return s
}

// Serve accepts TCP connections until Shutdown, and then returns nil.
func (s *Server) Serve(ln net.Listener) error {
	s.mu.Lock()
	s.listeners = append(s.listeners, ln)
	s.mu.Unlock()
	if s.closing.Load() {
		_ = ln.Close() // Shutdown came first
	}
	return s.http.Serve(listener{ln, s})
}

func (s *Server) handle(ctx *fasthttp.RequestCtx) {
	ConnOf(ctx).begin(ctx)
	defer s.survive(ctx)
	s.config.Handler(ctx)
	if s.draining.Load() {
		ctx.SetConnectionClose()
	}
}

func (s *Server) expect(ctx *fasthttp.RequestCtx) int {
	ConnOf(ctx).begin(ctx)
	if s.wantsBody(ctx) {
		return fasthttp.StatusContinue
	}
	return ctx.Response.StatusCode()
}

func (s *Server) wantsBody(ctx *fasthttp.RequestCtx) bool {
	defer s.survive(ctx)
	return s.config.Expect(ctx)
}

// survive, when deferred, lets a panic end only its own request.
func (s *Server) survive(ctx *fasthttp.RequestCtx) {
	if cause := recover(); cause != nil {
		s.panicked(cause)
		ctx.Response.ResetBody()
		Problem(ctx, fasthttp.StatusInternalServerError, "tidegate failed on this request")
		ctx.SetConnectionClose()
	}
}

func (s *Server) panicked(cause any) {
	s.panics.Add(1)
	s.config.Logger.Error("a request panicked", "cause", fmt.Sprint(cause), "stack", string(debug.Stack()))
}

// Drain makes every answer from now on ask its client to close the connection.
func (s *Server) Drain() { s.draining.Store(true) }

// Draining reports whether Drain or Shutdown has been called.
func (s *Server) Draining() bool { return s.draining.Load() }

// idleGrace is how long Shutdown leaves idle connections open. A busy client
// uses it to send one more request and learn of the close from the answer,
// where closing at once would cut off a request already on its way.
const idleGrace = 500 * time.Millisecond

// Shutdown stops accepting and waits for requests in flight. When ctx ends it
// cuts off the rest and returns ctx's error.
func (s *Server) Shutdown(ctx context.Context) error {
	s.Drain()
	s.closeListeners()
	grace, cancel := context.WithTimeout(ctx, idleGrace)
	defer cancel()
	s.waitUntilEmpty(grace)

	s.closing.Store(true)
	s.closeListeners()
	s.eachConn(func(c *Conn) { c.socket.Nudge() })
	if s.waitUntilEmpty(ctx) {
		return nil
	}
	s.eachConn((*Conn).Cut)
	// Handlers notice within a tick, and give back what they hold.
	unwinding, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	s.waitUntilEmpty(unwinding)
	return ctx.Err()
}

func (s *Server) closeListeners() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, ln := range s.listeners {
		_ = ln.Close() // closing twice is the only failure
	}
}

func (s *Server) eachConn(do func(*Conn)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for c := range s.conns {
		do(c)
	}
}

func (s *Server) waitUntilEmpty(ctx context.Context) bool {
	for s.Stats().Connections > 0 {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(5 * time.Millisecond):
		}
	}
	return true
}

// Stats are a server's counters.
type Stats struct {
	Connections int    // open now
	TurnedAway  uint64 // closed because the server was full
	Panics      uint64
}

// Stats returns the present values.
func (s *Server) Stats() Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	return Stats{Connections: len(s.conns), TurnedAway: s.turnedAway.Load(), Panics: s.panics.Load()}
}

// refuseUnreadable answers what fasthttp could not parse.
func refuseUnreadable(ctx *fasthttp.RequestCtx, err error) {
	ConnOf(ctx).unread = true
	if _, tooLarge := errors.AsType[*fasthttp.ErrSmallBuffer](err); tooLarge {
		err = errHeadTooLarge
	} else if ConnOf(ctx).timedOut {
		err = ErrSlowClient
	} else {
		err = errMalformed // fasthttp's own text can quote credentials
	}
	BadRequest(ctx, err)
}
