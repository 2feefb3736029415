package door

import (
	"errors"
	"io"
	"net"
	"time"
)

// ErrSlowClient is a client that ran into one of the Timeouts.
var ErrSlowClient = errors.New("the request arrived too slowly")

// phase is what a connection's reads are waiting for.
type phase uint8

const (
	beforeFirstRequest phase = iota
	inHead
	inRequest
	betweenRequests
	inTunnel
	lingering
)

// bodyProgress is how much of a body shows that its sender is not stalling.
const bodyProgress = 16 << 10

var epoch = time.Now()

func (c *Conn) setPhase(p phase) {
	c.phase = p
	c.stopWaiting()
}

// waiting notes that the client is keeping the server waiting, and returns for
// how long it has since it last made progress. That is noted only at a tick, so
// a brisk client costs no reading of the clock.
func (c *Conn) waiting() time.Duration {
	now := int64(time.Since(epoch))
	if since := c.waitingSince.Load(); since != 0 {
		return time.Duration(now - since)
	}
	c.waitingSince.Store(now)
	return 0
}

func (c *Conn) stopWaiting() {
	if c.waitingSince.Load() != 0 {
		c.waitingSince.Store(0)
	}
}

func (c *Conn) receivedBody(n int, ended bool) {
	if c.progress += n; ended || c.progress >= bodyProgress {
		c.progress = 0
		c.stopWaiting()
	}
	c.unread = !ended
}

func (c *Conn) readPatience(waited time.Duration) error {
	if c.interrupted.Load() && c.phase != lingering {
		return net.ErrClosed
	}
	if c.phase == inTunnel {
		return nil
	}
	limits, closing, total := c.server.config.Timeouts, c.server.closing.Load(), c.waiting()
	switch c.phase {
	case beforeFirstRequest:
		return failIf(closing || total >= limits.Head, io.EOF)
	case betweenRequests:
		return failIf(closing || total >= limits.Idle, io.EOF)
	case lingering:
		return failIf(closing || total >= limits.Head/2, io.EOF)
	case inHead:
		c.timedOut = total >= limits.Head
	default:
		c.timedOut = waited >= limits.Stall
	}
	return failIf(c.timedOut, ErrSlowClient)
}

func (c *Conn) writePatience(waited time.Duration) error {
	if waited > 0 {
		c.waiting()
	}
	return failIf(waited >= c.server.config.Timeouts.Stall, ErrSlowClient)
}

func failIf(condition bool, err error) error {
	if condition {
		return err
	}
	return nil
}
