package upstream

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net/netip"
	"time"

	"github.com/tidegate/tidegate/proxy/internal/http1"
	"github.com/tidegate/tidegate/proxy/internal/sock"
)

// How often a wait consults its patience. A node may hold thousands of quiet
// streams, so those wake less often.
const (
	tick       = 200 * time.Millisecond
	streamTick = time.Second
)

// Conn is a connection to an upstream, on loan until Release or Close.
// Responses are read through the embedded Reader.
type Conn struct {
	http1.Reader

	host    *host
	addrs   *[]netip.Addr // what the name meant when this was dialled
	socket  *sock.Socket
	secure  *tls.Conn
	verdict func(error) // for the breaker

	reused    bool
	idleSince time.Duration // after epoch
	mayTrail  bool          // the last answer had no body, and a careless upstream may yet send one

	question []byte // to be written by the next read
	sent     int    // how much of it went out
	answered bool   // something was read since
}

func (c *Conn) dial() (err error) {
	h := c.host
	defer func() { h.unreachable.Store(err != nil) }()
	ctx, cancel := context.WithTimeout(context.Background(), connectTimeout)
	defer cancel()
	tcp, err := h.dial(ctx)
	if err != nil {
		return err
	}
	*c = Conn{host: h, addrs: h.addrs.Load(), socket: sock.New(tcp, tick), verdict: c.verdict}
	c.Source = c
	if h.tls == nil {
		return nil
	}
	untilTimeout := func(time.Duration) error { return ctx.Err() }
	c.SetPatience(untilTimeout, untilTimeout)
	c.secure = tls.Client(c.socket, h.tls)
	if err = c.secure.Handshake(); err != nil {
		_ = tcp.Close()
	}
	return err
}

// SetPatience says who judges the waits. It must be called before any use.
func (c *Conn) SetPatience(read, write sock.Patience) {
	c.socket.ReadPatience, c.socket.WritePatience = read, write
}

// Ask sends a whole request and reads the head of the first response.
//
// An upstream may close a kept connection at the moment that it is used. The
// request then goes once more, on a new connection, if that can do no harm.
func (c *Conn) Ask(request []byte, stakes Stakes, into *http1.Response) error {
	err := c.ask(request, into)
	if err == nil || !c.closedUnasked(err, stakes) {
		return err
	}
	read, write := c.socket.ReadPatience, c.socket.WritePatience
	_ = c.socket.Close()
	if err := c.dial(); err != nil {
		return err
	}
	c.SetPatience(read, write)
	return c.ask(request, into)
}

func (c *Conn) ask(request []byte, into *http1.Response) error {
	c.question, c.sent, c.answered = request, 0, false
	return c.ReadHead(into)
}

func (c *Conn) closedUnasked(err error, stakes Stakes) bool {
	if !c.reused || c.answered || errors.Is(err, ErrTimeout) || errors.Is(err, ErrAbandoned) {
		return false
	}
	// A FIN acknowledges all that its sender had received. If this one acknowledges
	// none of the request, the upstream had closed before the request arrived.
	return stakes == Repeatable || c.sent == 0 || (errors.Is(err, io.EOF) && c.socket.Unacknowledged() >= c.sent)
}

// These are what a patience ends a wait with.
var (
	ErrTimeout   = errors.New("the upstream did not answer in time")
	ErrAbandoned = errors.New("the client has gone")
)

// Read reads raw bytes, after any that are Buffered have been dealt with.
func (c *Conn) Read(p []byte) (n int, err error) {
	question := c.question
	c.question = nil
	switch {
	case c.secure != nil:
		if question != nil {
			before := c.socket.Written()
			_, err = c.secure.Write(question)
			c.sent = c.socket.Written() - before
		}
		if err == nil {
			n, err = c.secure.Read(p)
		}
	case question != nil:
		c.sent, n, err = c.socket.Ask(question, p)
	default:
		n, err = c.socket.Read(p)
	}
	c.answered = c.answered || n > 0
	return n, err
}

// Write may be called while another goroutine reads.
func (c *Conn) Write(p []byte) (int, error) {
	if c.secure != nil {
		return c.secure.Write(p)
	}
	return c.socket.Write(p)
}

// CloseWrite tells the upstream that nothing more will be sent.
func (c *Conn) CloseWrite() {
	if c.secure != nil {
		_ = c.secure.CloseWrite()
	}
	_ = c.socket.CloseWrite()
}

// Streaming says that long waits are to be expected from now on.
func (c *Conn) Streaming() { c.socket.SetTick(streamTick) }

// Report tells the breaker how the upstream did: nil for well.
func (c *Conn) Report(failure error) {
	if failure != nil {
		c.host.failed(failure)
	}
	c.conclude(failure)
}

func (c *Conn) conclude(err error) {
	if c.verdict != nil {
		c.verdict(err)
		c.verdict = nil
	}
}

// StartBody prepares Next for a body of that length.
func (c *Conn) StartBody(length int64) {
	c.mayTrail = length == 0
	c.Reader.StartBody(length)
}

// Release keeps the connection for another request. The response has been read.
func (c *Conn) Release() {
	if len(c.Buffered()) > 0 { // more than was asked for: the two ends are out of step
		c.Close()
		return
	}
	c.reused, c.idleSince = true, time.Since(epoch)
	c.Shrink()
	c.socket.SetTick(tick)
	if !c.host.idle.put(c) {
		c.Close()
	}
}

// Cut ends every wait on the connection. Any goroutine may call it.
func (c *Conn) Cut() { _ = c.socket.Close() }

// Close ends the loan and the connection.
func (c *Conn) Close() {
	c.conclude(errNoVerdict)
	c.Cut()
}
