package rules

import (
	"bytes"
	"encoding/binary"
	"net/netip"

	"github.com/tidegate/tidegate/rules/internal/scan"
	"github.com/tidegate/tidegate/rules/internal/urlpath"
)

// A KeyResult says what came of reading a request's key.
type KeyResult uint8

// The results. Only the first two come with a key.
const (
	KeyFound     KeyResult = iota
	KeyByAddress           // the key is missing, so the client's address stands in
	KeySkipped             // the key is missing, so the rule does not apply
	KeyRequired            // the key is missing, so the answer is 401
	KeyAmbiguous           // the request gives different values for the key, so the answer is 400
)

// A key's bytes are its parts in order, each behind a tag that fixes its length, so no two keys share
// their bytes. Stored counts are filed under a hash of them, so their form must not change.
const (
	tagText    = 't' // then a length of four bytes
	tagIPv4    = '4'
	tagIPv6    = '6'
	tagStandIn = '?' // then the address that stands in for a missing key

	textHeader = 5
)

// AppendKey appends the bytes that identify the request's bucket under the matched rule.
// The request must be the one that was matched.
func (m Match) AppendKey(dst []byte, req *Request) ([]byte, KeyResult) {
	k, start := &m.Rule.Key, len(dst)
	missing, hidden := false, false
	for _, part := range k.parts {
		switch part.source {
		case fromNone:
		case fromIP:
			dst, missing = k.appendAddr(dst, req.Addr), missing || !req.Addr.IsValid()
		default:
			values, at := m.keyed(req, part), len(dst)
			var agree bool
			dst, agree = k.appendValues(dst, part, values.All)
			// A browser sends a cookie twice when two paths have set it, and must not be locked out for that.
			if !agree && part.source != fromCookie {
				return dst[:start], KeyAmbiguous
			}
			hidden = hidden || values.Unreadable || !agree
			missing = missing || len(dst) <= at+textHeader
		}
	}
	switch {
	case !missing && !hidden:
		return dst, KeyFound
	case m.Rule.OnMissing == MissingReject:
		return dst[:start], KeyRequired
	case m.Rule.OnMissing == MissingSkip && !hidden, !req.Addr.IsValid():
		return dst[:start], KeySkipped
	}
	return k.AppendAddress(dst[:start], req.Addr), KeyByAddress
}

// appendValues appends a part's value, and reports whether all of its values agree.
// Attributes come from a trusted caller, so all of theirs make up the key.
func (k *Key) appendValues(dst []byte, part field, values [][]byte) (_ []byte, agree bool) {
	start := len(dst)
	for i, value := range values {
		end := len(dst)
		dst = k.appendText(dst, part, value)
		if i > 0 && part.source != fromAttr {
			if !bytes.Equal(dst[start:end], dst[end:]) {
				return dst, false
			}
			dst = dst[:end]
		}
	}
	return dst, true
}

// appendText appends a value in the one spelling of all those that a server takes for the same.
func (k *Key) appendText(dst []byte, part field, value []byte) []byte {
	start := len(dst)
	dst = append(dst, tagText, 0, 0, 0, 0)
	if k.ignoreCase || part.source == fromHeader {
		value = bytes.TrimSpace(value)
	}
	if part.source == fromHeader && scan.AnyCase(scan.Bytes(part.name), "authorization") {
		if scheme, credential := scan.Cut(value, ' '); credential != nil {
			dst, value = append(scan.AppendFolded(dst, scheme), ' '), bytes.TrimSpace(credential)
		}
	}
	switch {
	case len(value) == 0:
	case part.source == fromPath:
		dst = urlpath.AppendNormal(dst, value)
	case k.ignoreCase, part.source == fromParam, part.source == fromHost, part.source == fromMethod:
		dst = scan.AppendFolded(dst, value)
	default:
		dst = append(dst, value...)
	}
	binary.BigEndian.PutUint32(dst[start+1:], uint32(len(dst)-start-textHeader))
	return dst
}

func (k *Key) appendAddr(dst []byte, addr netip.Addr) []byte {
	network := k.network(addr).Addr()
	raw := network.As16()
	if network.Is4() {
		return append(append(dst, tagIPv4), raw[12:]...)
	}
	return append(append(dst, tagIPv6), raw[:]...)
}

// network returns the addresses that count together with addr.
func (k *Key) network(addr netip.Addr) netip.Prefix {
	if addr = plainAddr(addr); addr.Is4() {
		return netip.PrefixFrom(addr, k.ipv4Prefix).Masked()
	}
	return netip.PrefixFrom(addr, k.ipv6Prefix).Masked()
}

// AppendAddress appends the bytes that AppendKey gives for a request from addr that lacks the key.
func (k *Key) AppendAddress(dst []byte, addr netip.Addr) []byte {
	return k.appendAddr(append(dst, tagStandIn), addr)
}

// AppendNamed appends the bytes that AppendKey gives for a request whose key has that text, such as
// alice or 203.0.113.9. Commas separate the parts of a compound key. Text that no request could have
// as its key, such as a name where an address belongs, names a bucket of its own.
func (k *Key) AppendNamed(dst, text []byte) []byte {
	for i, part := range k.parts {
		value := text
		if i < len(k.parts)-1 {
			value, text = scan.Cut(text, ',')
		}
		switch part.source {
		case fromNone:
			continue
		case fromHost:
			value = hostName(value)
		case fromIP:
			if addr, ok := k.namedAddr(value); ok {
				dst = k.appendAddr(dst, addr)
				continue
			}
		}
		dst = k.appendText(dst, part, value)
	}
	return dst
}

// namedAddr reads an address, or the network that a label shows for it.
func (k *Key) namedAddr(text []byte) (netip.Addr, bool) {
	// The parsers allocate their errors, so spare them what is plainly a name.
	if !bytes.ContainsAny(text, ".:") || len(bytes.Trim(text, "0123456789abcdefABCDEF.:/")) > 0 {
		return netip.Addr{}, false
	}
	if bytes.IndexByte(text, '/') >= 0 {
		network, err := netip.ParsePrefix(scan.String(text))
		return network.Addr(), err == nil && network.Masked() == k.network(network.Addr())
	}
	addr, err := netip.ParseAddr(scan.String(text))
	return addr, err == nil
}
