package e2e

import (
	"net"
	"os"
	"testing"
)

// Without this a partition would cut every stream, and not only those that cross it.
func TestRelayKnowsWhoDialed(t *testing.T) {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	dialed, err := net.Dial("tcp4", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	accepted, _ := listener.Accept()
	defer accepted.Close()
	if !dialedBy(accepted, os.Getpid()) {
		t.Error("the connection is not traced to this process")
	}
	dialed.Close()
	if dialedBy(accepted, os.Getpid()) {
		t.Error("the connection is traced to a process that holds only the accepted end")
	}
}
