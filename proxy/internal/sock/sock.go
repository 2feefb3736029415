// Package sock reads and writes TCP connections at the least cost per request.
//
// Setting a deadline for every read and write costs a clock reading and a timer
// update. A Socket instead lets one deadline lapse every tick, and only then
// asks its owner whether to go on. That is where time-outs are judged and where
// a vanished client is noticed.
package sock

import (
	"errors"
	"net"
	"os"
	"sync/atomic"
	"time"
)

const usualOpenFileLimit = 16 << 10

// Patience is asked about once a tick whether a read or write may go on. waited
// is how long that call has been blocked, short by up to one tick. An error
// ends the call.
type Patience func(waited time.Duration) error

// Socket is a connection whose time-outs are decided by its Patience. One
// goroutine may read while another writes.
type Socket struct {
	net.Conn
	ReadPatience, WritePatience Patience

	tick    atomic.Int64 // a time.Duration
	io      transport
	written int
}

// transport is the part of a Socket that depends on the operating system.
type transport interface {
	Read(p []byte) (int, error)
	Write(p []byte) (int, error)
	// ask writes the start of question and, if that was all of it, reads.
	ask(question, answer []byte) (sent, received int, err error)
	expectPause()
	release()
	readable() bool
	hungUp() bool
	unacknowledged() int
}

// New wraps conn. The caller sets both kinds of patience before using it.
func New(conn net.Conn, tick time.Duration) *Socket {
	s := &Socket{Conn: conn, io: newTransport(conn)}
	s.SetTick(tick)
	return s
}

// SetTick sets how often patience is consulted.
func (s *Socket) SetTick(tick time.Duration) {
	if s.tick.Swap(int64(tick)) != int64(tick) {
		_ = s.SetDeadline(time.Now().Add(tick)) // a closed connection fails its next use
	}
}

func (s *Socket) Read(p []byte) (int, error) {
	var since time.Time
	for {
		n, err := s.io.Read(p)
		if !lapsed(err) {
			return n, err
		}
		if err := s.renew(s.SetReadDeadline, s.ReadPatience, &since); err != nil {
			return 0, err
		}
	}
}

func (s *Socket) Write(p []byte) (int, error) {
	var since time.Time
	for written := 0; ; {
		n, err := s.io.Write(p[written:])
		written += n
		s.written += n
		if !lapsed(err) {
			return written, err
		}
		if n > 0 {
			since = time.Time{}
		}
		if err := s.renew(s.SetWriteDeadline, s.WritePatience, &since); err != nil {
			return written, err
		}
	}
}

// Written counts the bytes that Write has sent, for a caller that writes through TLS.
func (s *Socket) Written() int { return s.written }

// Ask writes question and reads the start of the answer. The peer must say
// nothing until it is asked; Ask then saves the read that would find nothing.
func (s *Socket) Ask(question, answer []byte) (sent, received int, err error) {
	sent, received, err = s.io.ask(question, answer)
	if received > 0 || (err != nil && !lapsed(err)) {
		return sent, received, err
	}
	if sent < len(question) {
		n, err := s.Write(question[sent:])
		if sent += n; err != nil {
			return sent, 0, err
		}
	}
	received, err = s.Read(answer)
	return sent, received, err
}

// ExpectPause says that the next Read will most likely have to wait, as after an answer to a client. It
// then waits first, which saves a system call. A socket that uses this cannot Ask.
func (s *Socket) ExpectPause() { s.io.expectPause() }

// Close closes the connection. Any goroutine may call it.
func (s *Socket) Close() error {
	s.io.release()
	return s.Conn.Close()
}

// Nudge makes a blocked Read consult its patience now. Any goroutine may call it.
func (s *Socket) Nudge() { _ = s.SetReadDeadline(time.Now()) }

// Stale reports whether the peer of an idle connection has closed it or sent
// something unasked.
func (s *Socket) Stale() bool { return s.io.readable() }

// HungUp reports whether the peer is known to have closed its end. It consumes
// nothing, and any goroutine may call it.
func (s *Socket) HungUp() bool { return s.io.hungUp() }

// Unacknowledged is how many of the bytes written are known not to have been
// acknowledged by the peer.
func (s *Socket) Unacknowledged() int { return s.io.unacknowledged() }

// CloseWrite tells the peer that nothing more will be written.
func (s *Socket) CloseWrite() error {
	if conn, ok := s.Conn.(interface{ CloseWrite() error }); ok {
		return conn.CloseWrite()
	}
	return s.Close()
}

func (s *Socket) renew(setDeadline func(time.Time) error, patience Patience, since *time.Time) error {
	now := time.Now()
	if since.IsZero() {
		*since = now
	}
	// The deadline moves first, so that a Nudge from here on is not overwritten.
	if err := setDeadline(now.Add(time.Duration(s.tick.Load()))); err != nil {
		return err
	}
	return patience(now.Sub(*since))
}

func lapsed(err error) bool { return err != nil && errors.Is(err, os.ErrDeadlineExceeded) }

// portable is the transport for any net.Conn on any system.
type portable struct{ net.Conn }

func (portable) ask(_, _ []byte) (int, int, error) { return 0, 0, nil }
func (portable) expectPause()                      {}
func (portable) release()                          {}
func (portable) hungUp() bool                      { return false }
func (portable) unacknowledged() int               { return 0 }

func (c portable) readable() bool {
	_ = c.SetReadDeadline(time.Now().Add(200 * time.Microsecond))
	_, err := c.Read(make([]byte, 1))
	return !lapsed(err)
}
