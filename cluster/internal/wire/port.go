// Package wire is a node's one port. It carries packets, which their sender has encrypted, and
// streams, which it secures with TLS. Both are kept from nodes of another fleet.
package wire

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/go-sockaddr"
)

// version is that of the packet prefix, the greeting and all that follows them.
const version = 1

const socketBuffer = 4 << 20

// Config describes a Port.
type Config struct {
	Listen    string
	Advertise string
	Secrets   []*Secret

	Self func() Node // called for every packet, so it must be quick

	// Admit may refuse a stream, at either end. The peer has the secret and is of no other fleet.
	Admit func(peer Node) error

	// Link, if not nil, says how to hold back what is sent to a node.
	Link func(to Node) Link
}

// A Port is a UDP socket and a TCP listener on one address.
type Port struct {
	Addr netip.AddrPort // where peers reach it

	BytesSent, BytesReceived, Rejected atomic.Uint64

	config Config
	udp    *net.UDPConn
	tcp    net.Listener
	life   context.Context
	stop   context.CancelFunc

	mu      sync.Mutex
	secrets []*Secret
}

// Listen opens a port.
func Listen(config Config) (*Port, error) {
	p := &Port{config: config}
	p.life, p.stop = context.WithCancel(context.Background())
	p.SetSecrets(config.Secrets)
	if err := p.bind(); err != nil {
		p.stop()
		return nil, fmt.Errorf("--cluster: %w", err)
	}
	var err error
	if p.Addr, err = p.advertised(); err != nil {
		return nil, errors.Join(fmt.Errorf("--advertise: %w", err), p.Close())
	}
	_ = p.udp.SetReadBuffer(socketBuffer) // the system's own limit will do otherwise
	return p, nil
}

// bind tries more than once, since a port that the system picks for TCP may be taken for UDP.
func (p *Port) bind() (err error) {
	for range 10 {
		if p.tcp, err = new(net.ListenConfig).Listen(p.life, "tcp", p.config.Listen); err != nil {
			return err
		}
		if p.udp, err = net.ListenUDP("udp", net.UDPAddrFromAddrPort(p.Bound())); err == nil {
			return nil
		}
		_ = p.tcp.Close()
	}
	return err
}

// Bound is the address that the port listens on.
func (p *Port) Bound() netip.AddrPort { return unmap(p.tcp.Addr().(*net.TCPAddr).AddrPort()) }

func (p *Port) advertised() (netip.AddrPort, error) {
	bound, name := p.Bound(), p.config.Advertise
	if name == "" && !bound.Addr().IsUnspecified() {
		return bound, nil
	}
	if name == "" {
		private, err := sockaddr.GetPrivateIP()
		if name = private; name == "" {
			return bound, cmp.Or(err, errors.New("this host has no private address; give the one at which peers reach it"))
		}
	}
	addrs, err := Resolve(p.life, name, bound.Port())
	if err != nil {
		return bound, err
	}
	if addrs[0].Addr().IsUnspecified() {
		return bound, fmt.Errorf("peers cannot reach %s", name)
	}
	return addrs[0], nil
}

// Resolve gives the addresses of a host or host:port, those of IPv4 first. There is at least one.
func Resolve(ctx context.Context, name string, defaultPort uint16) ([]netip.AddrPort, error) {
	host, service, err := net.SplitHostPort(name)
	if err != nil {
		host, service = name, strconv.Itoa(int(defaultPort))
	}
	port, err := strconv.ParseUint(service, 10, 16)
	if err != nil {
		return nil, fmt.Errorf("%q has no valid port", name)
	}
	ips, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	var v4, v6 []netip.AddrPort
	for _, ip := range ips {
		if addr := netip.AddrPortFrom(ip.Unmap(), uint16(port)); addr.Addr().Is4() {
			v4 = append(v4, addr)
		} else {
			v6 = append(v6, addr)
		}
	}
	return append(v4, v6...), err
}

func unmap(a netip.AddrPort) netip.AddrPort { return netip.AddrPortFrom(a.Addr().Unmap(), a.Port()) }

// Close ends the port and all its streams.
func (p *Port) Close() error {
	p.stop()
	return errors.Join(p.tcp.Close(), p.udp.Close())
}
