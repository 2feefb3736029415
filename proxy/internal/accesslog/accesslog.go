// Package accesslog writes a line of JSON for each request. A slow disk costs
// lines, never a request's time.
package accesslog

import (
	"io"
	"log/slog"
	"net/netip"
	"strconv"
	"sync"
	"time"
	"unicode/utf8"
)

const (
	flushEvery = 200 * time.Millisecond
	flushAt    = 64 << 10
	maxBacklog = 8 << 20
	maxText    = 2 << 10 // of any one value
)

// Entry is one request. It has no place for a query or a credential.
type Entry struct {
	Duration                      time.Duration // it ended just now
	Client                        netip.Addr
	Method, Host, Path, UserAgent []byte
	Status                        int
	Bytes                         int64 // of the answer's body
	Route, Consumer, Plan         string
}

// Log gathers lines and writes them in the background.
type Log struct {
	out    io.Writer
	logger *slog.Logger
	wake   chan struct{}
	done   chan struct{}

	mu      sync.Mutex
	backlog []byte
	dropped uint64
	closed  bool
}

// New starts a log, which runs until Close. Failures to write go to logger.
func New(out io.Writer, logger *slog.Logger) *Log {
	l := &Log{out: out, logger: logger, wake: make(chan struct{}, 1), done: make(chan struct{})}
	go l.run()
	return l
}

// Add logs a request.
func (l *Log) Add(e *Entry) {
	var room [512]byte
	line := e.append(room[:0])
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.backlog) >= maxBacklog {
		l.dropped++
		return
	}
	if l.backlog = append(l.backlog, line...); len(l.backlog) >= flushAt {
		l.flushSoon()
	}
}

func (l *Log) flushSoon() {
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

// Dropped counts the lines for which there was no room.
func (l *Log) Dropped() uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.dropped
}

// Close writes what is left, unless that takes more than a few seconds.
func (l *Log) Close() {
	l.mu.Lock()
	l.closed = true
	l.mu.Unlock()
	l.flushSoon()
	select {
	case <-l.done:
	case <-time.After(3 * time.Second):
	}
}

func (l *Log) run() {
	defer close(l.done)
	ticker := time.NewTicker(flushEvery)
	defer ticker.Stop()
	var lines []byte
	for closed, failing := false, false; !closed; {
		select {
		case <-ticker.C:
		case <-l.wake:
		}
		l.mu.Lock()
		lines, l.backlog, closed = l.backlog, lines[:0], l.closed
		l.mu.Unlock()
		if len(lines) == 0 {
			continue
		}
		_, err := l.out.Write(lines)
		if err != nil && !failing {
			l.logger.Error("cannot write the access log", "error", err)
		}
		failing = err != nil
	}
}

func (e *Entry) append(b []byte) []byte {
	b = time.Now().Add(-e.Duration).UTC().AppendFormat(append(b, `{"time":"`...), time.RFC3339Nano)
	b = e.Client.AppendTo(append(b, `","ip":"`...))
	b = appendText(append(b, '"'), "method", e.Method)
	b = appendText(b, "host", e.Host)
	b = appendText(b, "path", e.Path)
	b = strconv.AppendInt(append(b, `,"status":`...), int64(e.Status), 10)
	b = strconv.AppendInt(append(b, `,"bytes":`...), e.Bytes, 10)
	b = strconv.AppendFloat(append(b, `,"duration_ms":`...), float64(e.Duration.Microseconds())/1000, 'f', -1, 64)
	b = appendText(b, "route", e.Route)
	b = appendText(b, "consumer", e.Consumer)
	b = appendText(b, "plan", e.Plan)
	b = appendText(b, "user_agent", e.UserAgent)
	return append(b, "}\n"...)
}

// appendText appends a member, unless its value is empty.
func appendText[T string | []byte](b []byte, name string, value T) []byte {
	if len(value) == 0 {
		return b
	}
	b = append(append(append(b, `,"`...), name...), `":"`...)
	for _, r := range string(value[:min(len(value), maxText)]) {
		const hex = "0123456789abcdef"
		switch {
		case r == '"' || r == '\\':
			b = append(b, '\\', byte(r))
		case r < ' ' || (r >= 0x7f && r < 0xa0): // what a terminal might obey
			b = append(b, '\\', 'u', '0', '0', hex[r>>4], hex[r&15])
		default:
			b = utf8.AppendRune(b, r)
		}
	}
	return append(b, '"')
}
