package wire

import (
	"bytes"
	"context"
	"net"
	"time"
)

const (
	writesInFlight = 1024
	cutRecheck     = 20 * time.Millisecond
)

// A Link is an artificial distance to a node.
type Link struct {
	Delay time.Duration
	Cut   bool // packets vanish and streams hang
}

// A delayedConn holds back what is written to it.
type delayedConn struct {
	net.Conn
	link   func() Link
	writes chan delayedWrite
	open   context.Context
	close  context.CancelFunc
}

type delayedWrite struct {
	due  time.Time
	data []byte
}

func delay(ctx context.Context, conn net.Conn, link func() Link) net.Conn {
	c := &delayedConn{Conn: conn, link: link, writes: make(chan delayedWrite, writesInFlight)}
	c.open, c.close = context.WithCancel(ctx)
	go c.deliver()
	return c
}

func (c *delayedConn) Write(b []byte) (int, error) {
	if c.open.Err() == nil {
		select {
		case c.writes <- delayedWrite{time.Now().Add(c.link().Delay), bytes.Clone(b)}:
			return len(b), nil
		case <-c.open.Done():
		}
	}
	return 0, net.ErrClosed
}

// Close lets what is in flight arrive.
func (c *delayedConn) Close() error {
	c.close()
	return nil
}

func (c *delayedConn) deliver() {
	defer c.Conn.Close()
	defer c.close()
	for c.open.Err() == nil || len(c.writes) > 0 {
		select {
		case w := <-c.writes:
			if !c.arrive(w) {
				return
			}
		case <-c.open.Done():
		}
	}
}

func (c *delayedConn) arrive(w delayedWrite) bool {
	for time.Sleep(time.Until(w.due)); c.link().Cut; time.Sleep(cutRecheck) {
		if c.open.Err() != nil {
			return false
		}
	}
	_, err := c.Conn.Write(w.data)
	return err == nil
}
