// Package forwarded finds a client's address behind trusted proxies.
package forwarded

import (
	"bytes"
	"net/netip"
	"unsafe"

	"github.com/gaissmai/bart"

	"github.com/tidegate/tidegate/cluster/store"
	"github.com/tidegate/tidegate/rules"
)

// maxHops bounds the work for one request. No real chain of proxies is as long.
const maxHops = 32

var header = []byte("X-Forwarded-For")

// Proxies is a set of trusted networks. The nil value trusts nobody.
type Proxies struct{ networks bart.Lite }

// Trust returns the set of those networks.
func Trust(networks []netip.Prefix) *Proxies {
	if len(networks) == 0 {
		return nil
	}
	p := new(Proxies)
	for _, network := range networks {
		p.networks.Insert(store.NetworkTarget(network).Network)
	}
	return p
}

// Contains reports whether addr is a trusted proxy.
func (p *Proxies) Contains(addr netip.Addr) bool { return p != nil && p.networks.Contains(Plain(addr)) }

// Plain gives an address its one spelling: IPv4 as IPv4, and no zone.
func Plain(addr netip.Addr) netip.Addr { return addr.Unmap().WithZone("") }

// Client reads X-Forwarded-For from the right, starting at the trusted proxy that sent the headers,
// and returns the first hop that is not trusted. Whatever stands left of that hop, or of one that is
// no address, the client may have written itself.
func (p *Proxies) Client(proxy netip.Addr, headers []rules.Field) netip.Addr {
	client, hops := proxy, 0
	for i := len(headers) - 1; i >= 0; i-- {
		if len(headers[i].Name) != len(header) || !bytes.EqualFold(headers[i].Name, header) {
			continue
		}
		for list := headers[i].Value; len(list) > 0; hops++ {
			comma := bytes.LastIndexByte(list, ',')
			hop := bytes.TrimSpace(list[comma+1:])
			list = list[:max(comma, 0)]
			if hops == maxHops {
				return client
			}
			if len(hop) == 0 {
				continue
			}
			addr, ok := parseHop(hop)
			if !ok {
				return client
			}
			if client = addr; !p.Contains(addr) {
				return client
			}
		}
	}
	return client
}

// parseHop accepts the ports and brackets that some load balancers add.
func parseHop(hop []byte) (netip.Addr, bool) {
	if inner, bracketed := bytes.CutPrefix(hop, []byte("[")); bracketed {
		hop, _, _ = bytes.Cut(inner, []byte("]"))
	} else if host, port, _ := bytes.Cut(hop, []byte(":")); bytes.IndexByte(port, ':') < 0 {
		hop = host
	}
	hop, _, _ = bytes.Cut(hop, []byte("%"))
	// Without a zone, nothing of the text outlives the call, and a copy would be an allocation.
	addr, err := netip.ParseAddr(unsafe.String(unsafe.SliceData(hop), len(hop)))
	return addr.Unmap(), err == nil
}
