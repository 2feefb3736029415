package server

import (
	"errors"
	"fmt"
	"os"

	"github.com/tidegate/tidegate/node/admin"
	"github.com/tidegate/tidegate/proxy"
	"github.com/tidegate/tidegate/proxy/metrics"
)

func (o *Options) ports() []*port {
	return []*port{&o.traffic, &o.checkDoor.port, &o.grpcDoor.port, &o.admin}
}

func (s *server) startServices() error {
	for _, start := range []func() error{s.startProxy, s.startCheck, s.startRLS, s.startAdmin} {
		if err := start(); err != nil {
			return err
		}
	}
	return nil
}

func (s *server) startProxy() (err error) {
	o := s.options
	s.onReload("config", s.reloadConfig)
	if o.traffic.listener == nil {
		return nil
	}
	config := proxy.Config{
		Node:           s.node,
		Routes:         o.routes,
		HealthPath:     o.healthPath,
		LimitsPath:     o.limitsPath,
		TLSCert:        o.traffic.certFile,
		TLSKey:         o.traffic.keyFile,
		ProxyProtocol:  o.proxyProtocol,
		MaxConnections: o.maxConnections,
		Logger:         s.log,
	}
	if config.AccessLog, err = s.openAccessLog(); err != nil {
		return fmt.Errorf("the access log: %w", err)
	}
	if s.proxy, err = proxy.New(config); err != nil {
		return err
	}
	s.serve("proxy", &o.traffic, func() error { return s.proxy.Serve(o.traffic.listener) }, s.proxy.Shutdown)
	return nil
}

func (s *server) startAdmin() error {
	tokens, err := admin.LoadTokens(s.options.node.DataDir, os.Getenv(tokenVariable), os.Getenv(readTokenVariable))
	if errors.Is(err, admin.ErrUnsaved) {
		s.log.Warn(err.Error()) // a full disk must not stop decisions
	} else if err != nil {
		return err
	}
	api := admin.New(admin.Config{Node: s.node, Tokens: tokens, Version: s.version, Log: s.log})
	api.Handle("GET /metrics", admin.Open, metrics.Handler(s.version, s.node, s.proxy))
	if s.proxy != nil {
		api.Handle("POST /v1/cache/purge", admin.Write, s.proxy.PurgeHandler())
	}
	return s.serveHTTP("admin", &s.options.admin, api)
}
