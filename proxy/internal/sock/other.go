//go:build !linux || 386

package sock

import "net"

func newTransport(conn net.Conn) transport { return portable{conn} }

// OpenFileLimit is how many files and sockets the process is taken to be allowed.
func OpenFileLimit() int { return usualOpenFileLimit }
