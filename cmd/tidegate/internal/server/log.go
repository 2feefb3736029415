package server

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/tidegate/tidegate/cmd/tidegate/internal/settings"
)

// stillWaiting is how often a node that is not ready says so.
const stillWaiting = 10 * time.Second

var logLevels = map[string]slog.Level{
	"debug": slog.LevelDebug, "info": slog.LevelInfo, "warn": slog.LevelWarn, "error": slog.LevelError,
}

func (o *Options) logger() *slog.Logger {
	options := &slog.HandlerOptions{Level: logLevels[o.logLevel]}
	if o.logFormat == "json" {
		return slog.New(slog.NewJSONHandler(os.Stderr, options))
	}
	return slog.New(slog.NewTextHandler(os.Stderr, options))
}

// announce says where the node listens, and what is likely not meant.
func (s *server) announce() {
	o := s.options
	attrs := []any{"version", s.version, "node", s.node.Name(), "region", s.node.Region()}
	for _, service := range s.services {
		attrs = append(attrs, service.name, service.url)
	}
	if o.node.Cluster.Listen != "" {
		attrs = append(attrs, "cluster", s.node.Cluster().ListenAddr(), "advertise", s.node.Cluster().Addr())
	}
	s.log.Info("started", append(attrs, "data_dir", o.node.DataDir)...)

	for _, slip := range settings.Slips(o.flags, secretVariable, tokenVariable, readTokenVariable, checkTokenVariable, grpcTokenVariable) {
		s.log.Warn(slip)
	}
	if len(o.routes) == 0 && o.checkDoor.addr == "" && o.grpcDoor.addr == "" {
		s.log.Warn("there is no --upstream and no route, so this node forwards nothing")
	}
	if o.node.Shadow {
		s.log.Warn("--shadow is on, so this node refuses nothing")
	}
	if !o.admin.loopback() && o.admin.certFile == "" {
		s.log.Warn("the admin port is reachable from other machines without TLS, so its token travels in clear; see --admin-tls-cert")
	}
}

func (s *server) announceReady(ctx context.Context) {
	for {
		attempt, cancel := context.WithTimeout(ctx, stillWaiting)
		err := s.node.WaitReady(attempt)
		cancel()
		if err == nil {
			s.announceRules()
		}
		if !errors.Is(err, context.DeadlineExceeded) {
			return
		}
		s.log.Warn("not ready yet; requests are decided from what this node knows", "warnings", s.node.Status().Warnings)
	}
}

func (s *server) announceRules() {
	set, version := s.node.Rules()
	if len(set.Rules) == 0 {
		s.log.Warn("there are no rules, so nothing is limited; give --limit or --rules, or run 'tidegate rules apply'")
	}
	s.log.Info("ready", "rules", len(set.Rules), "rules_version", version)
}

// openAccessLog returns nil if there is to be none.
func (s *server) openAccessLog() (io.Writer, error) {
	switch s.options.accessLog {
	case "":
		return nil, nil
	case "-":
		return os.Stdout, nil
	}
	s.accessLog = &logFile{path: s.options.accessLog}
	s.onReload("access log", s.accessLog.reopen)
	return s.accessLog, s.accessLog.reopen()
}

// A logFile can be opened anew after a log rotator has moved it away.
type logFile struct {
	path string
	mu   sync.Mutex
	file *os.File
}

func (l *logFile) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.file.Write(p)
}

func (l *logFile) reopen() error {
	file, err := os.OpenFile(l.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o640)
	if err != nil {
		return err
	}
	return l.replace(file)
}

// Close may be called on a nil logFile.
func (l *logFile) Close() error {
	if l == nil {
		return nil
	}
	return l.replace(nil)
}

func (l *logFile) replace(file *os.File) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	old := l.file
	l.file = file
	if old == nil {
		return nil
	}
	return old.Close()
}
