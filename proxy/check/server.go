// Package check serves decisions over HTTP to callers that carry the traffic themselves: programs
// through the check API, and nginx, Caddy and Traefik through forward auth.
package check

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"

	"github.com/valyala/fasthttp"

	"github.com/tidegate/tidegate/node"
	"github.com/tidegate/tidegate/proxy/access"
	"github.com/tidegate/tidegate/proxy/internal/door"
)

// TokenHeader carries the token of a caller. Forward auth has no other way, because Authorization
// there is the client's.
const TokenHeader = "X-Tidegate-Token"

// Config describes a Server. Only Node is required.
type Config struct {
	Node   *node.Node
	Access access.Policy
	Logger *slog.Logger
}

// Server answers /v1/check, /v1/refund, /v1/auth and /readyz.
type Server struct {
	node   *node.Node
	access access.Policy
	http   *door.Server
	calls  sync.Pool
}

// A call is one request to the server. Calls are reused with their buffers.
type call struct {
	*Server
	ctx      *fasthttp.RequestCtx
	req      door.Request
	question question
	decision node.Decision
	answer   []byte
}

// New returns a server that is not listening yet.
func New(config Config) *Server {
	s := &Server{node: config.Node, access: config.Access}
	s.calls.New = func() any { return &call{Server: s} }
	s.http = door.NewServer(door.Config{Handler: s.handle, TLS: config.Access.TLS, Logger: config.Logger})
	return s
}

// Serve takes plain TCP connections from ln until Shutdown, and then returns nil.
func (s *Server) Serve(ln net.Listener) error { return s.http.Serve(ln) }

// Shutdown stops accepting and waits for calls in flight. When ctx ends it cuts off the rest and
// returns ctx's error.
func (s *Server) Shutdown(ctx context.Context) error { return s.http.Shutdown(ctx) }

func (s *Server) handle(ctx *fasthttp.RequestCtx) {
	c := s.calls.Get().(*call)
	defer s.calls.Put(c)
	c.ctx = ctx
	if err := c.req.Load(ctx); err != nil {
		door.BadRequest(ctx, err)
		return
	}
	switch string(c.req.Path) {
	case "/v1/check":
		c.serveAPI(false)
	case "/v1/refund":
		c.serveAPI(true)
	case "/v1/auth":
		c.serveAuth()
	case "/readyz":
		c.serveReadiness()
	default:
		door.Problem(ctx, fasthttp.StatusNotFound, "this port serves /v1/check, /v1/refund, /v1/auth and /readyz")
	}
}

// admits answers a caller that is not let in, and then returns false.
func (c *call) admits(token []byte) bool {
	switch err := c.access.Check(c.req.Addr, token); {
	case err == nil:
		return true
	case errors.Is(err, access.ErrToken):
		door.Problem(c.ctx, fasthttp.StatusUnauthorized, err.Error()+": tidegate looks for it in "+TokenHeader)
		c.ctx.Response.Header.Set("WWW-Authenticate", "Bearer")
	default:
		door.Problem(c.ctx, fasthttp.StatusForbidden, err.Error())
	}
	return false
}

func (c *call) serveReadiness() {
	if c.node.Ready() {
		c.ctx.SuccessString("text/plain", "ok\n")
	} else {
		door.Unavailable(c.ctx, 0, "the node is starting or stopping")
	}
}
