//go:build linux && !386

package sock

import (
	"iter"
	"net"
	"sync"
)

// A vigil saves the read that finds nothing, which otherwise follows each answer to a client.
//
// Go makes that read because every call forgets what the poller has reported before it. So a vigil
// stays within one call from request to request, in a coroutine, and no report is lost.
type vigil struct {
	lull   bool // nothing is likely to have arrived since the last read
	pauses int

	mu     sync.Mutex // held to enter the coroutine
	resume func() (error, bool)
	stop   func()
	closed bool
}

// vigilAfter spares short connections the coroutine. It also keeps the vigil from clients that send one
// request and close their side, since an end that comes together with data is seen only at the next tick.
const vigilAfter = 4

func (d *direct) expectPause() { d.vigil.lull = true }

// read fills d.in.
func (d *direct) read() error {
	v := &d.vigil
	if v.lull && v.pauses < vigilAfter {
		v.pauses, v.lull = v.pauses+1, false
	}
	if v.pauses < vigilAfter {
		return d.raw.Read(d.tryRead)
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.closed {
		return net.ErrClosed
	}
	if v.resume == nil {
		v.resume, v.stop = iter.Pull(d.reads)
	}
	err, _ := v.resume()
	v.lull = false
	return err
}

// reads yields each time that it has filled d.in, or has failed to.
func (d *direct) reads(yield func(error) bool) {
	wanted := true
	attempt := func(fd uintptr) (finished bool) {
		if !d.in.receive(fd) {
			return false
		}
		drained := 0 < d.in.done && d.in.done < len(d.in.buf)
		wanted = yield(nil)
		return !wanted || !drained || !d.vigil.lull
	}
	for wanted {
		if err := d.raw.Read(attempt); err != nil {
			wanted = yield(err)
		}
	}
}

// release lets go of the socket, as a Close waits for it to.
func (d *direct) release() {
	v := &d.vigil
	end := func() {
		defer v.mu.Unlock()
		if v.closed = true; v.stop != nil {
			v.stop()
		}
	}
	if v.mu.TryLock() {
		end()
		return
	}
	go func() { // a read is under way, and it is that Close which ends it
		v.mu.Lock()
		end()
	}()
}
