package e2e

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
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

// farSocket names the socket at conn's other end as /proc/PID/fd does.
func farSocket(conn net.Conn) string {
	const localField, remoteField, inodeField = 1, 2, 9
	port := func(addr net.Addr) string { return fmt.Sprintf(":%04X", addr.(*net.TCPAddr).Port) }
	far, near := port(conn.RemoteAddr()), port(conn.LocalAddr())
	table, _ := os.ReadFile("/proc/net/tcp")
	for line := range strings.Lines(string(table)) {
		if !strings.Contains(line, far) {
			continue
		}
		fields := strings.Fields(line)
		if strings.HasSuffix(fields[localField], far) && strings.HasSuffix(fields[remoteField], near) {
			return "socket:[" + fields[inodeField] + "]"
		}
	}
	return ""
}
