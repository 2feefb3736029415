// Package rls is Envoy's rate limit service, envoy.service.ratelimit.v3.RateLimitService, with gRPC
// health beside it.
package rls

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"runtime/debug"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/tap"

	"github.com/tidegate/tidegate/node"
	"github.com/tidegate/tidegate/proxy/access"
)

const (
	serviceName = "envoy.service.ratelimit.v3.RateLimitService"

	maxMessage = 1 << 20
	maxStreams = 4096 // on one connection
	workers    = 64   // a call that finds none free gets a new goroutine, whose stack has to grow
)

// healthNames are the whole server, the service, and the name under which envoyproxy/ratelimit reports.
var healthNames = []string{"", serviceName, "ratelimit"}

// Config describes a Server. Only Node is required.
type Config struct {
	Node   *node.Node
	Access access.Policy
	Logger *slog.Logger
}

// Server answers Envoy from a node's decisions.
type Server struct {
	node   *node.Node
	access access.Policy
	log    *slog.Logger
	grpc   *grpc.Server
	health *health.Server
	calls  sync.Pool
}

// New returns a server that is not listening yet.
func New(config Config) *Server {
	s := &Server{node: config.Node, access: config.Access, log: cmp.Or(config.Logger, slog.Default()), health: health.NewServer()}
	s.calls.New = func() any { return new(call) }
	s.grpc = grpc.NewServer(s.options()...)
	s.grpc.RegisterService(&grpc.ServiceDesc{
		ServiceName: serviceName,
		Methods:     []grpc.MethodDesc{{MethodName: "ShouldRateLimit", Handler: s.shouldRateLimit}},
	}, nil)
	healthpb.RegisterHealthServer(s.grpc, s.health)
	s.setHealth(healthpb.HealthCheckResponse_NOT_SERVING)
	return s
}

func (s *Server) options() []grpc.ServerOption {
	options := []grpc.ServerOption{
		grpc.ForceServerCodecV2(newCodec()),
		grpc.NumStreamWorkers(workers),
		grpc.MaxRecvMsgSize(maxMessage),
		grpc.MaxHeaderListSize(64 << 10),
		grpc.MaxConcurrentStreams(maxStreams),
		grpc.ConnectionTimeout(10 * time.Second),
		// Fixed windows spare the pings that measure bandwidth, of which a quiet caller draws one a call.
		grpc.StaticStreamWindowSize(maxMessage),
		grpc.StaticConnWindowSize(maxMessage),
		// By default gRPC hangs up on an Envoy that is set to keep its connection alive.
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: time.Second, PermitWithoutStream: true}),
	}
	if s.access.TLS != nil {
		options = append(options, grpc.Creds(credentials.NewTLS(s.access.TLS)))
	}
	if s.access.Token != "" || len(s.access.Networks) > 0 {
		options = append(options, grpc.InTapHandle(s.admit))
	}
	return options
}

// admit turns a caller away before its message is read. Health is open, since probes carry no token.
func (s *Server) admit(ctx context.Context, info *tap.Info) (context.Context, error) {
	if strings.HasPrefix(info.FullMethodName, "/grpc.health.v1.Health/") {
		return ctx, nil
	}
	var caller netip.Addr
	if p, ok := peer.FromContext(ctx); ok {
		if tcp, ok := p.Addr.(*net.TCPAddr); ok {
			caller = tcp.AddrPort().Addr()
		}
	}
	var token []byte
	if values := info.Header["authorization"]; len(values) > 0 {
		token = access.Bearer([]byte(values[0]))
	}
	switch err := s.access.Check(caller, token); {
	case errors.Is(err, access.ErrToken):
		return ctx, status.Error(codes.Unauthenticated, err.Error())
	case err != nil:
		return ctx, status.Error(codes.PermissionDenied, err.Error())
	}
	return ctx, nil
}

func (s *Server) shouldRateLimit(_ any, ctx context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (_ any, err error) {
	defer s.survive(&err)
	c := s.calls.Get().(*call)
	defer s.calls.Put(c)
	if err := decode(&c.message); err != nil {
		return nil, err
	}
	if err := c.decide(ctx, s.node); err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	return c.respond(), nil
}

// survive, when deferred, lets a panic end only its own call.
func (s *Server) survive(err *error) {
	if cause := recover(); cause != nil {
		s.log.Error("a call panicked", "cause", fmt.Sprint(cause), "stack", string(debug.Stack()))
		*err = status.Error(codes.Internal, "tidegate failed on this call")
	}
}

// Serve takes plain TCP connections from ln until Shutdown, and then returns nil. Health turns to
// SERVING once the node is ready.
func (s *Server) Serve(ln net.Listener) error {
	serving, stop := context.WithCancel(context.Background())
	defer stop()
	reportReady := func() {
		if s.node.WaitReady(serving) == nil {
			s.setHealth(healthpb.HealthCheckResponse_SERVING)
		}
	}
	if s.node.Ready() {
		reportReady() // before the first probe
	} else {
		go reportReady()
	}
	if err := s.grpc.Serve(ln); !errors.Is(err, grpc.ErrServerStopped) {
		return err
	}
	return nil
}

func (s *Server) setHealth(state healthpb.HealthCheckResponse_ServingStatus) {
	for _, name := range healthNames {
		s.health.SetServingStatus(name, state)
	}
}

// Drain turns health to NOT_SERVING for good. Calls are still answered.
func (s *Server) Drain() { s.health.Shutdown() }

// Shutdown stops accepting and waits for calls in flight. When ctx ends it cuts off the rest and
// returns ctx's error.
func (s *Server) Shutdown(ctx context.Context) error {
	s.Drain()
	inTime := context.AfterFunc(ctx, s.grpc.Stop)
	if s.grpc.GracefulStop(); !inTime() {
		return ctx.Err()
	}
	return nil
}
