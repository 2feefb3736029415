//go:build !linux

package e2e

import (
	"net"
	"os/exec"
)

// Only Linux tells the relay which process a connection comes from.
const canPartition = false

func dieWithParent(*exec.Cmd) {}

func dialedBy(net.Conn, int) bool { return false }
