package door

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/netip"
	"slices"
	"sync/atomic"
	"time"

	"github.com/pires/go-proxyproto"
	"github.com/valyala/fasthttp"

	"github.com/tidegate/tidegate/proxy/internal/sock"
)

// Conn is a client's connection. It keeps its own time-outs (see patience.go),
// so fasthttp sets no deadlines.
type Conn struct {
	net.Conn // the socket, and once opened, whatever is layered on it

	// Held is what a handler leaves for a later step of the same request.
	// If the connection ends with something here, that is closed too.
	Held io.Closer

	server *Server
	socket *sock.Socket
	addr   netip.Addr
	text   []byte // addr, written out
	opened bool

	phase        phase
	waitingSince atomic.Int64 // see patience.go
	progress     int          // bytes of body since waitingSince was cleared
	interrupted  atomic.Bool
	cut          atomic.Bool
	timedOut     bool

	unread bool // the client may still be sending the request
	muted  bool // the handler has answered, so fasthttp's response is not sent

	// fields are header lines that go into fasthttp's response as it is written, which is cheaper than
	// handing them to fasthttp.
	fields []byte
}

// ConnOf returns the connection of a request that a Server handles.
func ConnOf(ctx *fasthttp.RequestCtx) *Conn { return ctx.Conn().(*Conn) }

func newConn(tcp net.Conn, server *Server) *Conn {
	c := &Conn{server: server, socket: sock.New(tcp, server.config.Timeouts.Head/4)}
	c.Conn = c.socket
	c.socket.ReadPatience, c.socket.WritePatience = c.readPatience, c.writePatience
	c.setAddr(tcp.RemoteAddr())
	return c
}

func (c *Conn) setAddr(addr net.Addr) {
	if tcp, ok := addr.(*net.TCPAddr); ok {
		c.addr = tcp.AddrPort().Addr().Unmap().WithZone("")
		c.text = c.addr.AppendTo(nil)
	}
}

// Addr is the peer's address, or the one that its PROXY header named.
func (c *Conn) Addr() netip.Addr { return c.addr }

// AddrText is Addr as text.
func (c *Conn) AddrText() []byte { return c.text }

// Scheme is "http" or "https".
func (c *Conn) Scheme() string {
	if c.server.config.TLS != nil {
		return "https"
	}
	return "http"
}

// open runs on the first read, so that a slow client never holds up Accept.
func (c *Conn) open() error {
	c.opened = true
	if slices.ContainsFunc(c.server.config.ProxyProtocol, func(p netip.Prefix) bool { return p.Contains(c.addr) }) {
		rest := bufio.NewReaderSize(c.socket, 512)
		header, err := proxyproto.Read(rest)
		if err != nil {
			return err
		}
		if header.Command.IsProxy() {
			c.setAddr(header.SourceAddr)
		}
		c.Conn = bufferedConn{c.socket, rest}
	}
	if config := c.server.config.TLS; config != nil {
		c.Conn = tls.Server(c.Conn, config)
	}
	return nil
}

type bufferedConn struct {
	*sock.Socket
	reader *bufio.Reader
}

func (c bufferedConn) Read(p []byte) (int, error) { return c.reader.Read(p) }

func (c *Conn) Read(p []byte) (int, error) {
	if !c.opened {
		if err := c.open(); err != nil {
			return 0, err
		}
	}
	return c.Conn.Read(p)
}

// Write is for fasthttp. A handler uses Send.
func (c *Conn) Write(p []byte) (int, error) {
	switch {
	case c.muted:
		return len(p), nil
	case len(c.fields) == 0:
		return c.Conn.Write(p)
	}
	// Each response is flushed, so the next write begins with a status line.
	lines, status := len(c.fields), bytes.IndexByte(p, '\n')+1
	out := append(append(append(c.fields, p[:status]...), c.fields[:lines]...), p[status:]...)
	c.fields = out[:0]
	if _, err := c.Conn.Write(out[lines:]); err != nil {
		return 0, err
	}
	return len(p), nil
}

// Send writes straight to the client. An answer sent this way keeps the order
// and spelling of its headers and streams as it comes, which fasthttp's
// Response cannot promise. Call Answered before the final answer's first byte.
func (c *Conn) Send(p []byte) error {
	_, err := c.Conn.Write(p)
	c.stopWaiting()
	return err
}

// Answered says that fasthttp's response to this request is not to be sent.
func (c *Conn) Answered() { c.muted = true }

// Muted reports whether Answered was called for this request.
func (c *Conn) Muted() bool { return c.muted }

// SetReadDeadline does nothing: the connection keeps its own time-outs.
func (*Conn) SetReadDeadline(time.Time) error { return nil }

// SetWriteDeadline does nothing.
func (*Conn) SetWriteDeadline(time.Time) error { return nil }

// SetDeadline does nothing.
func (*Conn) SetDeadline(time.Time) error { return nil }

func (c *Conn) enter(state fasthttp.ConnState) {
	switch state {
	case fasthttp.StateActive:
		c.setPhase(inHead)
	case fasthttp.StateIdle:
		c.setPhase(betweenRequests)
		c.unread, c.muted, c.fields = false, false, c.fields[:0]
		c.socket.ExpectPause()
	}
}

func (c *Conn) begin(ctx *fasthttp.RequestCtx) {
	c.setPhase(inRequest)
	length := ctx.Request.Header.ContentLength()
	c.unread = length > 0 || length == -1
	// After this call fasthttp flushes its response even if more requests are
	// waiting, so the answers that it writes and those of Send stay in order.
	_ = ctx.SetWriteDeadline(time.Time{})
}

// Hijack gives the connection to tunnel once the handler has returned. Reads
// from client begin with what fasthttp had buffered, and never time out.
func (c *Conn) Hijack(ctx *fasthttp.RequestCtx, tunnel func(client io.Reader)) {
	ctx.HijackSetNoResponse(true)
	ctx.Hijack(func(client net.Conn) {
		defer c.Survive()
		c.setPhase(inTunnel)
		c.unread = true
		tunnel(client)
	})
}

// Survive, when deferred by a goroutine that serves this connection, lets a
// panic end only the connection.
func (c *Conn) Survive() {
	if cause := recover(); cause != nil {
		c.server.panicked(cause)
		c.Cut()
	}
}

// Gone reports whether the client has hung up or was cut off.
func (c *Conn) Gone() bool { return c.cut.Load() || c.socket.HungUp() }

// WhileConnected returns a context that ends soon after the client has gone.
func (c *Conn) WhileConnected() (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.Background())
	var check func()
	later := func() { time.AfterFunc(200*time.Millisecond, check) }
	check = func() {
		if ctx.Err() != nil || c.Gone() {
			cancel()
		} else {
			later()
		}
	}
	later()
	return ctx, cancel
}

// Interrupt ends a blocked read, and with it the connection's use for further
// requests. Any goroutine may call it.
func (c *Conn) Interrupt() {
	c.interrupted.Store(true)
	c.socket.Nudge()
}

// Cut closes the connection under whoever is using it. Any goroutine may call it.
func (c *Conn) Cut() {
	c.cut.Store(true)
	_ = c.socket.Close()
}

// CloseWrite tells the client that nothing more will be sent.
func (c *Conn) CloseWrite() {
	if secure, ok := c.Conn.(*tls.Conn); ok {
		_ = secure.CloseWrite()
	}
	_ = c.socket.CloseWrite()
}

// Close is called by fasthttp when it has finished with the connection.
func (c *Conn) Close() error {
	defer c.server.forget(c)
	if held := c.Held; held != nil {
		c.Held = nil
		_ = held.Close()
	}
	if c.unread && !c.timedOut {
		// Closing with unread bytes sends a reset, which can destroy the answer
		// before the client has read it.
		c.CloseWrite()
		c.setPhase(lingering)
		_, _ = io.Copy(io.Discard, c.socket)
	}
	return c.Conn.Close()
}
