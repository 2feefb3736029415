package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"net"
	"net/netip"
	"time"
)

// A packet begins with the version and the sender's fleet.
const (
	prefixSize = 1 + 8
	maxPacket  = 2048
)

// Send sends a packet to an address, at which to is thought to be.
func (p *Port) Send(to Node, addr netip.AddrPort, payload []byte) error {
	packet := append(make([]byte, 0, prefixSize+len(payload)), version)
	packet = append(binary.BigEndian.AppendUint64(packet, p.config.Self().Fleet), payload...)
	p.BytesSent.Add(uint64(len(packet)))
	if p.config.Link == nil {
		_, err := p.udp.WriteToUDPAddrPort(packet, addr)
		return err
	}
	if link := p.config.Link(to); !link.Cut {
		time.AfterFunc(link.Delay, func() { _, _ = p.udp.WriteToUDPAddrPort(packet, addr) })
	}
	return nil
}

// ServePackets passes on each packet, which deliver may keep, until the port is closed.
func (p *Port) ServePackets(deliver func(from netip.AddrPort, payload []byte)) {
	buf := make([]byte, maxPacket)
	for {
		size, from, err := p.udp.ReadFromUDPAddrPort(buf)
		if errors.Is(err, net.ErrClosed) {
			return
		}
		p.BytesReceived.Add(uint64(size))
		if size <= prefixSize || buf[0] != version || foreign(p.config.Self().Fleet, binary.BigEndian.Uint64(buf[1:])) {
			p.Rejected.Add(1)
			continue
		}
		deliver(unmap(from), bytes.Clone(buf[prefixSize:size]))
	}
}
