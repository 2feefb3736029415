package upstream

import (
	"slices"
	"sync"
	"time"
)

const (
	maxIdle    = 4096
	sweepEvery = 5 * time.Second

	justUsed          = 10 * time.Millisecond // too soon for an upstream to time it out, so not worth a system call
	maxIdleForStreams = 900 * time.Millisecond
	maxIdleTime       = 30 * time.Second
)

var epoch = time.Now()

// idleList holds a host's kept connections, the last used on top.
type idleList struct {
	mu     sync.Mutex
	conns  []*Conn
	closed bool
}

// take returns the freshest connection, or nil.
func (l *idleList) take() (c *Conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	last := len(l.conns) - 1
	if last < 0 {
		return nil
	}
	c, l.conns[last], l.conns = l.conns[last], nil, l.conns[:last]
	return c
}

func (l *idleList) put(c *Conn) (kept bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed || len(l.conns) == maxIdle {
		return false
	}
	l.conns = append(l.conns, c)
	return true
}

func (l *idleList) len() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.conns)
}

// sweep closes the connections that have been idle for too long.
func (l *idleList) sweep() {
	l.mu.Lock()
	n := 0
	for n < len(l.conns) && (l.closed || time.Since(epoch)-l.conns[n].idleSince > maxIdleTime) {
		n++
	}
	expired := slices.Clone(l.conns[:n])
	l.conns = slices.Delete(l.conns, 0, n)
	l.mu.Unlock()
	for _, c := range expired {
		c.Close()
	}
}

func (l *idleList) close() {
	l.mu.Lock()
	l.closed = true
	l.mu.Unlock()
	l.sweep()
}
