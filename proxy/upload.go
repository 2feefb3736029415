package proxy

import (
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidegate/tidegate/proxy/internal/http1"
)

var uploadBuffers = sync.Pool{New: func() any { return new([32 << 10]byte) }}

// upload sends the client's bytes on in a goroutine of its own, because an
// upstream may answer, even at length, before it has read them all.
type upload struct {
	x        *exchange
	received atomic.Bool  // the client has sent all that it will
	ended    atomic.Int64 // by the clock, or 0
	stopping atomic.Bool
	done     chan struct{}

	// These may be read once done is closed.
	complete  bool
	clientErr error
}

func (x *exchange) startUpload(send func(*upload)) {
	u := &upload{x: x, done: make(chan struct{})}
	x.upload = u
	go func() {
		defer close(u.done)
		defer func() { u.ended.Store(int64(clock())) }()
		defer x.client.Survive()
		send(u)
	}()
}

// sendBody sends the question, and then the rest of the request's body.
func (x *exchange) sendBody(u *upload) {
	buffer := uploadBuffers.Get().(*[32 << 10]byte)
	defer uploadBuffers.Put(buffer)
	for next := x.question; ; {
		// If the upstream has stopped reading, its answer or its silence says why.
		if _, err := x.upstream.Write(next); err != nil || x.req.BodyEnded() {
			u.complete = err == nil
			return
		}
		n, err := x.req.Read(buffer[:])
		if err != nil && !errors.Is(err, io.EOF) {
			if !u.stopping.Load() {
				u.clientErr = err
				x.upstream.Cut()
			}
			return
		}
		u.received.Store(x.req.BodyEnded())
		if next = buffer[:n]; x.req.Head.Length == http1.Chunked {
			x.question = x.appendRequestBody(x.question[:0], next)
			next = x.question
		}
	}
}

// endedFor is how long ago the upload ended, or 0 if it goes on.
func (u *upload) endedFor(now time.Duration) time.Duration {
	if ended := u.ended.Load(); ended != 0 {
		return now - time.Duration(ended)
	}
	return 0
}

// delivered reports whether the upstream was sent the whole body. The goroutine
// gets a moment to see its last write return.
func (u *upload) delivered() bool {
	if !u.received.Load() {
		return false
	}
	select {
	case <-u.done:
		return u.complete
	case <-time.After(100 * time.Millisecond):
		return false
	}
}

// stop ends the upload and the upstream's connection. It may be called again.
func (u *upload) stop() {
	u.stopping.Store(true)
	u.x.upstream.Cut()
	if !u.received.Load() {
		u.x.client.Interrupt()
		u.x.ctx.SetConnectionClose()
	}
	<-u.done
}

// finishUpload lets an upstream that accepted a request early have the rest of it.
func (x *exchange) finishUpload() {
	if !x.upload.received.Load() && x.flush() == nil {
		<-x.upload.done
	}
}
