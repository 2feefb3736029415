package gossip

import (
	"context"
	"net"
	"net/netip"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/tidegate/tidegate/cluster/internal/wire"
)

// transport is the node's port as a memberlist.NodeAwareTransport.
type transport struct {
	list    *List
	port    *wire.Port
	packets chan *memberlist.Packet
	streams *wire.Queue
}

func newTransport(l *List) *transport {
	return &transport{list: l, port: l.config.Port, packets: make(chan *memberlist.Packet, 256), streams: wire.NewQueue(l.life)}
}

func (t *transport) deliver(from netip.AddrPort, payload []byte) {
	select {
	case t.packets <- &memberlist.Packet{Buf: payload, From: net.UDPAddrFromAddrPort(from), Timestamp: time.Now()}:
	case <-t.list.life.Done():
	}
}

func (t *transport) FinalAdvertiseAddr(string, int) (net.IP, int, error) {
	return t.port.Addr.Addr().AsSlice(), int(t.port.Addr.Port()), nil
}

func (t *transport) WriteToAddress(packet []byte, to memberlist.Address) (time.Time, error) {
	addr, err := netip.ParseAddrPort(to.Addr)
	if err == nil {
		m, _ := t.list.Find(to.Name)
		err = t.port.Send(wire.Node{Name: to.Name, Region: m.Region}, addr, packet)
	}
	return time.Now(), err
}

func (t *transport) DialAddressTimeout(to memberlist.Address, timeout time.Duration) (net.Conn, error) {
	addr, err := netip.ParseAddrPort(to.Addr)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(t.list.life, timeout)
	defer cancel()
	stream, err := t.port.Dial(ctx, addr, wire.Request{Service: wire.Gossip, Name: to.Name})
	if err != nil {
		return nil, err
	}
	return wire.CloseWith(t.list.life, stream), nil
}

func (t *transport) WriteTo(packet []byte, addr string) (time.Time, error) {
	return t.WriteToAddress(packet, memberlist.Address{Addr: addr})
}

func (t *transport) DialTimeout(addr string, timeout time.Duration) (net.Conn, error) {
	return t.DialAddressTimeout(memberlist.Address{Addr: addr}, timeout)
}

func (t *transport) PacketCh() <-chan *memberlist.Packet { return t.packets }
func (t *transport) StreamCh() <-chan net.Conn           { return t.streams.Conns() }
func (*transport) Shutdown() error                       { return nil } // the port is not memberlist's alone
