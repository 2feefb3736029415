// Package server is the process behind `tidegate serve`: a node, its ports and its signals.
package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/tidegate/tidegate/node"
	"github.com/tidegate/tidegate/proxy"
	"github.com/tidegate/tidegate/proxy/rls"
)

type server struct {
	options *Options
	version string
	log     *slog.Logger

	node      *node.Node
	proxy     *proxy.Proxy // nil when there is no traffic port
	rls       *rls.Server  // nil without --grpc
	accessLog *logFile
	services  []service
	reloads   []reload
	failed    chan error
}

// A service is what answers on a port.
type service struct {
	name, url string
	shutdown  func(context.Context) error
}

// Run serves until ctx ends or something fails, and then stops in good order.
func Run(ctx context.Context, options *Options, version string) error {
	hangup := make(chan os.Signal, 1)
	signal.Notify(hangup, syscall.SIGHUP)
	defer signal.Stop(hangup)
	signal.Ignore(syscall.SIGPIPE) // a log reader that goes away must not take the node with it

	s := &server{options: options, version: version, log: options.logger(), failed: make(chan error, 1)}
	// Ports come first, so that a node that cannot have them never shows up in the fleet.
	for _, p := range options.ports() {
		if err := p.open(); err != nil {
			return err
		}
		defer p.close()
	}
	if err := s.startNode(); err != nil {
		return err
	}
	err := s.startServices()
	if err == nil {
		s.announce()
		go s.announceReady(ctx)
		err = s.attend(ctx, hangup)
		defer s.log.Info("stopped")
	}
	return errors.Join(err, s.stop())
}

func (s *server) startNode() (err error) {
	config := s.options.node
	config.Logger = s.log
	if config.Cluster.Secret, err = s.options.secret(); err != nil {
		return err
	}
	if s.node, err = node.New(config); err != nil {
		return err
	}
	s.onReload("rules", s.reloadRules)
	if config.Cluster.Listen != "" {
		s.onReload("secret", s.reloadSecret)
	}
	return nil
}

// serve runs a service in the background. If it ends before it is shut down, so does the node.
func (s *server) serve(name string, p *port, run func() error, shutdown func(context.Context) error) {
	s.services = append(s.services, service{name, p.url(), shutdown})
	go func() {
		err := run()
		select {
		case s.failed <- fmt.Errorf("the %s port failed: %w", name, err):
		default:
		}
	}()
}

// attend handles signals until it is time to stop.
func (s *server) attend(ctx context.Context, hangup <-chan os.Signal) error {
	for {
		select {
		case <-hangup:
			s.reload()
		case err := <-s.failed:
			return err
		case err := <-s.node.Cluster().Refused():
			return err
		case <-ctx.Done():
			s.drain()
			return nil
		}
	}
}

// drain fails the health checks, and gives load balancers time to notice.
func (s *server) drain() {
	s.log.Info("stopping; a second signal ends the node at once")
	s.node.Drain()
	if s.proxy != nil {
		s.proxy.Drain()
	}
	if s.rls != nil {
		s.rls.Drain()
	}
	time.Sleep(s.options.drainDelay)
}

// stop closes the node last, so that what the final requests spend is handed over too.
func (s *server) stop() error {
	ctx, cancel := context.WithTimeout(context.Background(), s.options.drainTimeout)
	defer cancel()
	var stopping sync.WaitGroup
	for _, service := range s.services {
		stopping.Go(func() {
			if err := service.shutdown(ctx); err != nil {
				s.log.Warn("requests were cut short; --drain-timeout gives them longer", "port", service.name, "error", err)
			}
		})
	}
	stopping.Wait()
	return errors.Join(s.accessLog.Close(), s.node.Close())
}
