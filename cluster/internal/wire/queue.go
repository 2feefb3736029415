package wire

import (
	"context"
	"net"
)

// A Queue is a [net.Listener] for connections that were accepted elsewhere.
type Queue struct {
	conns  chan net.Conn
	closed <-chan struct{}
	close  context.CancelFunc
}

// NewQueue returns a queue that closes when ctx ends, if not before.
func NewQueue(ctx context.Context) *Queue {
	ctx, cancel := context.WithCancel(ctx)
	return &Queue{conns: make(chan net.Conn), closed: ctx.Done(), close: cancel}
}

// Offer hands conn to Accept, or closes it if the queue is closed.
func (q *Queue) Offer(conn net.Conn) {
	select {
	case q.conns <- conn:
	case <-q.closed:
		_ = conn.Close()
	}
}

// Conns yields what Accept would.
func (q *Queue) Conns() <-chan net.Conn { return q.conns }

// Accept waits for the next connection.
func (q *Queue) Accept() (net.Conn, error) {
	select {
	case conn := <-q.conns:
		return conn, nil
	case <-q.closed:
		return nil, net.ErrClosed
	}
}

// Close makes Accept fail.
func (q *Queue) Close() error {
	q.close()
	return nil
}

// Addr means nothing: a queue has no socket.
func (*Queue) Addr() net.Addr { return new(net.TCPAddr) }

// CloseWith returns conn, arranged to close when ctx ends.
func CloseWith(ctx context.Context, conn net.Conn) net.Conn {
	return ownedConn{conn, context.AfterFunc(ctx, func() { _ = conn.Close() })}
}

type ownedConn struct {
	net.Conn
	release func() bool
}

func (c ownedConn) Close() error {
	c.release()
	return c.Conn.Close()
}
