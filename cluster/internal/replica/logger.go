package replica

import (
	"context"
	"io"
	"log/slog"

	"github.com/hashicorp/go-hclog"
)

// raftLogger passes Raft's log to slog at debug level: its warnings are the routine of any election.
func raftLogger(log *slog.Logger) hclog.Logger {
	logger := hclog.NewInterceptLogger(&hclog.LoggerOptions{Output: io.Discard, Level: hclog.Off})
	logger.RegisterSink(sink{log})
	return logger
}

type sink struct{ log *slog.Logger }

func (s sink) Accept(_ string, _ hclog.Level, msg string, args ...any) {
	s.log.Log(context.Background(), slog.LevelDebug, "raft: "+msg, args...)
}
