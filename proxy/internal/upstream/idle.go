package upstream

import (
	"slices"
	"sync"
	"time"
)

const (
	maxIdle       = 4096
	sweepEvery    = 500 * time.Millisecond
	maxIdleSweeps = 60
)

// idleList holds a host's kept connections, the last used on top. It tells
// their age in sweeps, which spares requests a reading of the clock.
type idleList struct {
	mu     sync.Mutex
	conns  []*Conn
	sweeps int
	closed bool
}

// take returns the freshest connection, and how many sweeps it has been idle.
func (l *idleList) take() (c *Conn, sweeps int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	last := len(l.conns) - 1
	if last < 0 {
		return nil, 0
	}
	c, l.conns[last], l.conns = l.conns[last], nil, l.conns[:last]
	return c, l.sweeps - c.idleSince
}

func (l *idleList) put(c *Conn) (kept bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed || len(l.conns) == maxIdle {
		return false
	}
	c.idleSince = l.sweeps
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
	l.sweeps++
	n := 0
	for n < len(l.conns) && (l.closed || l.sweeps-l.conns[n].idleSince > maxIdleSweeps) {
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
