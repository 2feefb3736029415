package door

import (
	"errors"
	"net"
	"time"
)

// listener hands fasthttp a Conn for each connection that there is room for.
type listener struct {
	net.Listener
	server *Server
}

func (l listener) Accept() (net.Conn, error) {
	for {
		tcp, err := l.Listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return nil, err
		}
		if err != nil { // most likely out of files, which passes
			l.server.config.Logger.Warn("cannot accept a connection", "error", err)
			l.server.eachConn(cutIfWaiting(evictionSample))
			time.Sleep(250 * time.Millisecond)
			continue
		}
		c := newConn(tcp, l.server)
		if l.server.admit(c) {
			return c, nil
		}
		c.Cut()
	}
}

// cutIfWaiting cuts up to n of the connections that keep the server waiting.
func cutIfWaiting(n int) func(*Conn) {
	return func(c *Conn) {
		if n > 0 && c.waitingSince.Load() != 0 {
			c.Cut()
			n--
		}
	}
}

// evictionSample is how many connections a full server looks at to make room.
const evictionSample = 64

// admit registers c. A full server gives it the place of the client that has
// kept it waiting longest, so idle and slow clients cannot lock others out.
func (s *Server) admit(c *Conn) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.conns) >= s.config.MaxConnections {
		s.turnedAway.Add(1)
		slowest := s.slowest()
		if slowest == nil {
			return false
		}
		slowest.Cut()
		delete(s.conns, slowest)
	}
	s.conns[c] = struct{}{}
	return true
}

func (s *Server) slowest() (slowest *Conn) {
	var earliest int64
	seen := 0
	for c := range s.conns { // in random order
		if since := c.waitingSince.Load(); since != 0 && (slowest == nil || since < earliest) {
			slowest, earliest = c, since
		}
		if seen++; seen == evictionSample {
			break
		}
	}
	return slowest
}

func (s *Server) forget(c *Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.conns, c)
}
