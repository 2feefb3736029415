//go:build linux && !386

package sock

import (
	"io"
	"net"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// direct makes its own system calls on a socket that Go's poller watches.
// They never block, so they need not tell the scheduler, and recvfrom and
// sendto skip the file layer that read and write pass through.
type direct struct {
	raw   syscall.RawConn
	vigil vigil

	// The callbacks are bound once and take their arguments from here,
	// because a closure for each call would be allocated.
	in, out, question         transfer
	tryRead, tryWrite, tryAsk func(fd uintptr) bool
}

type transfer struct {
	buf   []byte
	done  int
	errno syscall.Errno
}

func newTransport(conn net.Conn) transport {
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return portable{conn}
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return portable{conn}
	}
	d := &direct{raw: raw}
	d.tryRead, d.tryWrite, d.tryAsk = d.in.receive, d.out.send, d.sendThenReceive
	return d
}

func (d *direct) Read(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	d.in = transfer{buf: p}
	return d.received(d.read())
}

func (d *direct) Write(p []byte) (int, error) {
	d.out = transfer{buf: p}
	err := d.raw.Write(d.tryWrite)
	return d.out.result("write", err)
}

func (d *direct) ask(question, answer []byte) (sent, received int, err error) {
	d.question, d.in = transfer{buf: question}, transfer{buf: answer}
	err = d.raw.Read(d.tryAsk)
	if sent, err = d.question.result("write", err); sent < len(question) {
		return sent, 0, err
	}
	received, err = d.received(err)
	return sent, received, err
}

// sendThenReceive writes from inside a read. The poller is listening by then,
// so it cannot miss the answer, and nothing need be read before it says so.
func (d *direct) sendThenReceive(fd uintptr) bool {
	q := &d.question
	if q.done == len(q.buf) {
		return d.in.receive(fd)
	}
	q.send(fd)
	return q.done < len(q.buf)
}

func (d *direct) received(err error) (int, error) {
	n, err := d.in.result("read", err)
	if n == 0 && err == nil {
		return 0, io.EOF
	}
	return n, err
}

func (t *transfer) receive(fd uintptr) (finished bool) {
	return t.call(unix.SYS_RECVFROM, fd, 0)
}

func (t *transfer) send(fd uintptr) (finished bool) {
	for t.done < len(t.buf) && t.errno == 0 {
		if !t.call(unix.SYS_SENDTO, fd, unix.MSG_NOSIGNAL) {
			return false
		}
	}
	return true
}

// call moves what it can of the rest of buf, and is false if that would block.
func (t *transfer) call(trap, fd, flags uintptr) bool {
	rest := t.buf[t.done:]
	for {
		n, _, errno := syscall.RawSyscall6(trap, fd, uintptr(unsafe.Pointer(&rest[0])), uintptr(len(rest)), flags, 0, 0)
		switch errno {
		case 0:
			t.done += int(n)
		case unix.EINTR:
			continue
		case unix.EAGAIN:
			return false
		}
		t.errno = errno
		return true
	}
}

func (t *transfer) result(op string, err error) (int, error) {
	t.buf = nil
	if t.errno != 0 {
		err = os.NewSyscallError(op, t.errno)
	}
	return t.done, err
}

func (d *direct) readable() bool { return d.poll(unix.POLLIN) }
func (d *direct) hungUp() bool   { return d.poll(unix.POLLRDHUP) }

// poll reports whether one of events, an error or a hang-up is pending.
func (d *direct) poll(events int16) bool {
	var pending bool
	err := d.raw.Control(func(fd uintptr) {
		fds := [1]unix.PollFd{{Fd: int32(fd), Events: events}}
		var noWait unix.Timespec
		for errno := unix.EINTR; errno == unix.EINTR; {
			_, _, errno = syscall.RawSyscall6(unix.SYS_PPOLL, uintptr(unsafe.Pointer(&fds)), 1, uintptr(unsafe.Pointer(&noWait)), 0, 0, 0)
		}
		pending = fds[0].Revents != 0
	})
	return pending || err != nil
}

func (d *direct) unacknowledged() (n int) {
	_ = d.raw.Control(func(fd uintptr) { n, _ = unix.IoctlGetInt(int(fd), unix.SIOCOUTQ) })
	return n
}

// OpenFileLimit is how many files and sockets the process may have open.
func OpenFileLimit() int {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) != nil {
		return usualOpenFileLimit
	}
	return int(min(limit.Cur, 1<<20))
}
