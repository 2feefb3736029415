package e2e

import (
	"encoding/binary"
	"fmt"
	"math"
	"net"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

const canPartition = true

// dieWithParent keeps a test that panics or times out from leaving nodes behind.
func dieWithParent(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}

// dialedBy reports whether the process pid holds the other end of an accepted loopback connection.
func dialedBy(conn net.Conn, pid int) bool {
	socket := farSocket(conn)
	dir := fmt.Sprintf("/proc/%d/fd/", pid)
	files, _ := os.ReadDir(dir) // a process that has ended holds nothing
	for _, file := range files {
		if target, err := os.Readlink(dir + file.Name()); err == nil && target == socket {
			return true
		}
	}
	return false
}

// diagRequest is a netlink message that holds Linux's inet_diag_req_v2, described in sock_diag(7).
type diagRequest struct {
	header              unix.NlMsghdr
	family, protocol    uint8
	_                   [2]byte
	states              uint32
	localPort, peerPort [2]byte
	localAddr, peerAddr [16]byte
	_                   uint32
	cookie              uint64
}

// farSocket names the socket at conn's other end as /proc/PID/fd does, or gives "" if it has closed.
// /proc/net/tcp would tell too, but each reading walks every socket of the machine.
func farSocket(conn net.Conn) string {
	const inodeOffset = unix.SizeofNlMsghdr + 68 // in inet_diag_msg
	far, near := conn.RemoteAddr().(*net.TCPAddr), conn.LocalAddr().(*net.TCPAddr)
	request := diagRequest{family: unix.AF_INET, protocol: unix.IPPROTO_TCP, states: math.MaxUint32, cookie: math.MaxUint64}
	request.header = unix.NlMsghdr{Len: uint32(binary.Size(request)), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST}
	binary.BigEndian.PutUint16(request.localPort[:], uint16(far.Port))
	binary.BigEndian.PutUint16(request.peerPort[:], uint16(near.Port))
	copy(request.localAddr[:], far.IP.To4())
	copy(request.peerAddr[:], near.IP.To4())

	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return ""
	}
	kernel := os.NewFile(uintptr(fd), "sock_diag")
	defer kernel.Close()
	answer := make([]byte, 1024)
	if binary.Write(kernel, binary.NativeEndian, request) != nil {
		return ""
	}
	if _, err := kernel.Read(answer); err != nil || binary.NativeEndian.Uint16(answer[4:]) != unix.SOCK_DIAG_BY_FAMILY {
		return ""
	}
	return fmt.Sprintf("socket:[%d]", binary.NativeEndian.Uint32(answer[inodeOffset:]))
}
