package wire

import (
	"bytes"
	"encoding/hex"
	"net"
	"strings"
	"testing"
)

// Nodes of different releases must derive the same keys, and read each other's greetings and packets.
func TestVersion1(t *testing.T) {
	secrets, err := ParseSecrets("the-secret-of-the-tests")
	if err != nil {
		t.Fatal(err)
	}
	s := secrets[0]
	if got := hex.EncodeToString(s.Gossip) + " " + hex.EncodeToString(s.Hash[:]) + " " + hex.EncodeToString(s.public); got != "656344057693acb613fe9000c78edb02 04d665e2cb656a2b10a6b645ee9fbc8a 3efa526ae8b98e85bf6a79988e07db24f941bfff7e07ad03e950401c13b47ef8" {
		t.Errorf("the keys are %s", got)
	}

	self := Node{Name: "a", Region: "eu", Boot: 7, Lineage: Lineage{Fleet: 9}}
	var text bytes.Buffer
	const want = `{"version":1,"from":{"name":"a","region":"eu","boot":"7","fleet":"9","generation":0},"wants":{"service":"raft"}}`
	if err := (greeting{From: self, Wants: Request{Service: Raft}}).write(&text); err != nil || text.String() != "\x00\x70"+want {
		t.Errorf("the greeting is %q, %v", &text, err)
	}

	port, err := Listen(Config{Listen: "127.0.0.1:0", Secrets: secrets, Self: func() Node { return self }})
	if err != nil {
		t.Fatal(err)
	}
	defer port.Close()
	peer, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer peer.Close()
	if err := port.Send(Node{}, peer.LocalAddr().(*net.UDPAddr).AddrPort(), []byte("x")); err != nil {
		t.Fatal(err)
	}
	packet := make([]byte, 64)
	if size, err := peer.Read(packet); string(packet[:size]) != "\x01\x00\x00\x00\x00\x00\x00\x00\x09x" {
		t.Errorf("the packet is %q, %v", packet[:size], err)
	}

	if err := port.judge(&greeting{Version: 2, From: Node{Name: "b"}}); err == nil || !strings.Contains(err.Error(), "b speaks cluster protocol 2") {
		t.Errorf("a newer peer gave %v", err)
	}
}
