package server

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"syscall"
	"time"

	"github.com/spf13/pflag"

	"github.com/tidegate/tidegate/cmd/tidegate/internal/settings"
	"github.com/tidegate/tidegate/proxy"
)

// A port is an address to listen on, and the certificate to show there.
type port struct {
	addr, certFile, keyFile string

	flags           *pflag.FlagSet
	flag, tlsPrefix string
	listener        net.Listener // nil until open, and for a port that is off
}

// declare adds the flags --FLAG, --PREFIXtls-cert and --PREFIXtls-key.
func (p *port) declare(flags *pflag.FlagSet, flag, tlsPrefix, usage string) {
	p.flags, p.flag, p.tlsPrefix = flags, flag, tlsPrefix
	flags.Var(settings.Value(&p.addr, "ADDR", settings.Address), flag, usage)
	flags.Var(settings.Path(&p.certFile, "FILE"), tlsPrefix+"tls-cert", "serve --"+flag+" over TLS, with this PEM certificate chain")
	flags.Var(settings.Path(&p.keyFile, "FILE"), tlsPrefix+"tls-key", "the PEM key of --"+tlsPrefix+"tls-cert")
}

func (p *port) check() error {
	if (p.certFile == "") != (p.keyFile == "") {
		return fmt.Errorf("--%[1]stls-cert and --%[1]stls-key go together", p.tlsPrefix)
	}
	return nil
}

func (p *port) open() (err error) {
	if p.addr == "" {
		return nil
	}
	p.listener, err = net.Listen("tcp", p.addr)
	if errors.Is(err, syscall.EADDRINUSE) {
		return fmt.Errorf("%s is in use; stop what listens there, or give --%s another address", p.addr, p.flag)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", settings.Origin(p.flags, p.flag), err)
	}
	return nil
}

func (p *port) close() {
	if p.listener != nil {
		p.listener.Close()
	}
}

func (p *port) url() string {
	if p.certFile != "" {
		return "https://" + p.listener.Addr().String()
	}
	return "http://" + p.listener.Addr().String()
}

func (p *port) loopback() bool { return p.listener.Addr().(*net.TCPAddr).IP.IsLoopback() }

// tlsConfig loads a port's certificate, which SIGHUP then reloads. It is nil for a plain port.
func (s *server) tlsConfig(p *port) (*tls.Config, error) {
	if p.certFile == "" {
		return nil, nil
	}
	certificate, err := proxy.LoadCertificate(p.certFile, p.keyFile, s.log)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", settings.Origin(p.flags, p.tlsPrefix+"tls-cert"), err)
	}
	s.onReload(p.flag+" certificate", certificate.Reload)
	return certificate.TLSConfig(), nil
}

// serveHTTP serves handler on a port. There is no time limit on a body: imports and backups stream.
func (s *server) serveHTTP(name string, p *port, handler http.Handler) error {
	config, err := s.tlsConfig(p)
	if err != nil {
		return err
	}
	listener := p.listener
	if config != nil {
		listener = tls.NewListener(listener, config)
	}
	web := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(s.log.Handler(), slog.LevelDebug),
	}
	s.serve(name, p, func() error { return web.Serve(listener) }, web.Shutdown)
	return nil
}
