package server

import (
	"context"
	"errors"
	"time"
)

const rulesReloadTimeout = 10 * time.Second

// A reload is one thing that SIGHUP reads again. When it fails, the old state stays in force.
type reload struct {
	what string
	run  func() error
}

func (s *server) onReload(what string, run func() error) {
	s.reloads = append(s.reloads, reload{what, run})
}

// reload goes on after a failure, so that a slip in the routes does not hold up a new secret.
func (s *server) reload() {
	var failed []string
	for _, r := range s.reloads {
		if err := r.run(); err != nil {
			s.log.Error("cannot reload the "+r.what+"; nothing of it has changed", "error", err)
			failed = append(failed, r.what)
		}
	}
	if len(failed) > 0 {
		s.log.Warn("reloaded in part", "failed", failed)
		return
	}
	s.log.Info("reloaded")
}

func (s *server) reloadRules() error {
	ctx, cancel := context.WithTimeout(context.Background(), rulesReloadTimeout)
	defer cancel()
	return s.node.Reload(ctx)
}

func (s *server) reloadSecret() error {
	secret, err := s.options.secret()
	if err != nil {
		return err
	}
	return s.node.Cluster().SetSecret(secret)
}

// reloadConfig replaces the routes, and with them the proxy's certificate.
func (s *server) reloadConfig() error {
	file, routes, err := s.options.readConfig()
	if err != nil {
		return err
	}
	if changed := file.Differences(s.options.file); len(changed) > 0 {
		s.log.Warn("some changed settings take effect only after a restart", "settings", changed)
	}
	switch {
	case s.proxy != nil:
		return s.proxy.Reload(s.options.withUpstream(routes))
	case len(routes) > 0:
		return errors.New("the node started with no route, so it has no traffic port; restart it")
	}
	return nil
}
