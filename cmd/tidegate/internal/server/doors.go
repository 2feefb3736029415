package server

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strings"
	"sync/atomic"

	"github.com/spf13/pflag"

	"github.com/tidegate/tidegate/cmd/tidegate/internal/settings"
	"github.com/tidegate/tidegate/proxy/access"
	"github.com/tidegate/tidegate/proxy/check"
	"github.com/tidegate/tidegate/proxy/rls"
)

const (
	checkTokenVariable = "TIDEGATE_CHECK_TOKEN"
	grpcTokenVariable  = "TIDEGATE_GRPC_TOKEN"

	minTokenLength = 16
)

// A door is a port that believes its callers, and so has to know who they are.
type door struct {
	port
	tokenVariable string
	clientCA      string
	networks      []netip.Prefix
}

func (d *door) declare(flags *pflag.FlagSet, flag, tokenVariable, usage string) {
	d.port.declare(flags, flag, flag+"-", usage)
	d.tokenVariable = tokenVariable
	flags.Var(settings.Path(&d.clientCA, "FILE"), flag+"-client-ca", "callers of --"+flag+" need a certificate from one of these PEM authorities")
	flags.Var(settings.List(&d.networks, "CIDRS", settings.Network), flag+"-allow", "the only networks that may call --"+flag)
}

func (d *door) token() string { return strings.TrimSpace(os.Getenv(d.tokenVariable)) }

func (d *door) check() error {
	switch token := d.token(); {
	case d.addr == "":
		return nil
	case d.clientCA != "" && d.certFile == "":
		return fmt.Errorf("%s needs --%s-tls-cert", settings.Origin(d.flags, d.flag+"-client-ca"), d.flag)
	case token != "" && len(token) < minTokenLength:
		return fmt.Errorf("%s needs %d characters or more; 'openssl rand -hex 16' makes one", d.tokenVariable, minTokenLength)
	case token == "" && d.clientCA == "" && len(d.networks) == 0 && !isLoopback(d.addr):
		return fmt.Errorf("%s is reachable from other machines, and its callers can spend and refund for anyone: "+
			"listen on 127.0.0.1, or give %s, --%[3]s-allow or --%[3]s-client-ca", settings.Origin(d.flags, d.flag), d.tokenVariable, d.flag)
	}
	return d.port.check()
}

func isLoopback(addr string) bool {
	host, _, _ := net.SplitHostPort(addr)
	return host == "localhost" || net.ParseIP(host).IsLoopback()
}

func (s *server) accessPolicy(d *door) (policy access.Policy, err error) {
	policy = access.Policy{Token: d.token(), Networks: d.networks}
	if policy.TLS, err = s.tlsConfig(&d.port); err != nil {
		return policy, err
	}
	if d.clientCA != "" {
		return policy, s.requireCertificates(d, policy.TLS)
	}
	if policy.Token != "" && policy.TLS == nil && !d.loopback() {
		s.log.Warn("--" + d.flag + " is reachable from other machines without TLS, so its token travels in clear; see --" + d.flag + "-tls-cert")
	}
	return policy, nil
}

// requireCertificates makes config ask for a certificate from the door's authorities, which SIGHUP reloads.
func (s *server) requireCertificates(d *door, config *tls.Config) error {
	var current atomic.Pointer[tls.Config]
	base := config.Clone()
	load := func() error {
		next := base.Clone()
		next.ClientAuth, next.ClientCAs = tls.RequireAndVerifyClientCert, x509.NewCertPool()
		pem, err := settings.Read(d.clientCA)
		if err == nil && !next.ClientCAs.AppendCertsFromPEM(pem) {
			err = errors.New("it holds no PEM certificate")
		}
		if err != nil {
			return fmt.Errorf("%s: %w", settings.Origin(d.flags, d.flag+"-client-ca"), err)
		}
		current.Store(next)
		return nil
	}
	config.GetConfigForClient = func(*tls.ClientHelloInfo) (*tls.Config, error) { return current.Load(), nil }
	s.onReload(d.flag+" client authorities", load)
	return load()
}

func (s *server) startCheck() error {
	d := &s.options.checkDoor
	if d.listener == nil {
		return nil
	}
	policy, err := s.accessPolicy(d)
	if err != nil {
		return err
	}
	server := check.New(check.Config{Node: s.node, Access: policy, Logger: s.log})
	s.serve("check", &d.port, func() error { return server.Serve(d.listener) }, server.Shutdown)
	return nil
}

func (s *server) startRLS() error {
	d := &s.options.grpcDoor
	if d.listener == nil {
		return nil
	}
	policy, err := s.accessPolicy(d)
	if err != nil {
		return err
	}
	s.rls = rls.New(rls.Config{Node: s.node, Access: policy, Logger: s.log})
	s.serve("grpc", &d.port, func() error { return s.rls.Serve(d.listener) }, s.rls.Shutdown)
	return nil
}
