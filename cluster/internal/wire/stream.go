package wire

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/netip"
	"time"
)

const (
	greetingTimeout = 4 * time.Second
	maxGreetings    = 512 // accepted connections that have yet to prove the secret
)

// A Stream is a connection to a node that has the secret.
type Stream struct {
	net.Conn
	Peer Node
}

// Dial opens a stream.
func (p *Port) Dial(ctx context.Context, addr netip.AddrPort, wants Request) (*Stream, error) {
	ctx, cancel := context.WithTimeout(ctx, greetingTimeout)
	defer cancel()
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", addr.String())
	if err != nil {
		return nil, err
	}
	return p.open(ctx, socket, tls.Client, func(conn net.Conn, answer *greeting) error {
		if err := (greeting{From: p.config.Self(), Wants: wants}).write(conn); err != nil {
			return err
		}
		if err := answer.read(conn); err != nil {
			return err
		}
		return p.judge(answer)
	})
}

// ServeStreams passes each stream to serve, on a goroutine of its own, until the port is closed.
func (p *Port) ServeStreams(serve func(*Stream, Request)) {
	slots := make(chan struct{}, maxGreetings)
	for p.life.Err() == nil {
		slots <- struct{}{}
		socket, err := p.tcp.Accept()
		if err != nil {
			<-slots
			time.Sleep(10 * time.Millisecond) // out of descriptors, or closed
			continue
		}
		go func() {
			stream, wants, err := p.accept(socket)
			<-slots
			if err != nil {
				p.Rejected.Add(1)
				return
			}
			serve(stream, wants)
		}()
	}
}

func (p *Port) accept(socket net.Conn) (stream *Stream, wants Request, err error) {
	ctx, cancel := context.WithTimeout(p.life, greetingTimeout)
	defer cancel()
	stream, err = p.open(ctx, socket, tls.Server, func(conn net.Conn, g *greeting) error {
		if err := g.read(conn); err != nil {
			return err
		}
		refusal := p.judge(g)
		answer := greeting{From: p.config.Self()}
		if wants = g.Wants; refusal != nil {
			answer.Refusal = refusal.Error()
		}
		return errors.Join(refusal, answer.write(conn))
	})
	return stream, wants, err
}

// open secures a socket and has greet exchange the greetings, all before ctx ends.
func (p *Port) open(ctx context.Context, socket net.Conn, secure func(net.Conn, *tls.Config) *tls.Conn,
	greet func(conn net.Conn, theirs *greeting) error,
) (*Stream, error) {
	var proved *Secret
	var theirs greeting
	conn := secure(meteredConn{socket, p}, p.tlsConfig(&proved))
	inTime := context.AfterFunc(ctx, func() { _ = socket.Close() })
	err := greet(conn, &theirs)
	if !inTime() {
		err = ctx.Err()
	}
	if err != nil {
		_ = socket.Close()
		return nil, err
	}
	stream := &Stream{Conn: CloseWith(proved.life, conn), Peer: theirs.From}
	if p.config.Link != nil {
		stream.Conn = delay(proved.life, stream.Conn, func() Link { return p.config.Link(theirs.From) })
	}
	return stream, nil
}

type meteredConn struct {
	net.Conn
	port *Port
}

func (c meteredConn) Read(b []byte) (int, error) {
	n, err := c.Conn.Read(b)
	c.port.BytesReceived.Add(uint64(n))
	return n, err
}

func (c meteredConn) Write(b []byte) (int, error) {
	c.port.BytesSent.Add(uint64(len(b)))
	return c.Conn.Write(b)
}
