//go:build linux

package main

import (
	"context"
	"net"

	rls "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"github.com/valyala/fasthttp"
	"google.golang.org/grpc"
)

// serveFloor runs a library with no limiter in it, to show what the library alone costs.
func serveFloor(kind, addr, upstream string) error {
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return err
	}
	if kind == "grpc" {
		server := grpc.NewServer(grpc.NumStreamWorkers(inFlight))
		rls.RegisterRateLimitServiceServer(server, admitAll{})
		return server.Serve(listener)
	}
	client := &fasthttp.HostClient{Addr: upstream}
	return fasthttp.Serve(listener, map[string]fasthttp.RequestHandler{
		"app":    func(ctx *fasthttp.RequestCtx) { ctx.SetBodyString("ok") },
		"refuse": func(ctx *fasthttp.RequestCtx) { ctx.Error("Too Many Requests", fasthttp.StatusTooManyRequests) },
		"forward": func(ctx *fasthttp.RequestCtx) {
			if err := client.Do(&ctx.Request, &ctx.Response); err != nil {
				ctx.Error(err.Error(), fasthttp.StatusBadGateway)
			}
		},
	}[kind])
}

type admitAll struct {
	rls.UnimplementedRateLimitServiceServer
}

func (admitAll) ShouldRateLimit(context.Context, *rls.RateLimitRequest) (*rls.RateLimitResponse, error) {
	return &rls.RateLimitResponse{OverallCode: rls.RateLimitResponse_OK}, nil
}
