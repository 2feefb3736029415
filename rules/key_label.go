package rules

import (
	"encoding/binary"
	"encoding/hex"
	"hash/crc32"
	"net/netip"
	"regexp"
	"unicode"
	"unicode/utf8"
)

const (
	longestLabel = 80 // bytes of one part
	shortestKey  = 16 // text of this length, where an address belongs, may be an API key
)

var (
	harmlessName = regexp.MustCompile(`(?i)user|tenant|account|org|mail|agent|name|login|customer|client|team|project|model|country|region|domain|addr|^id$|^sub$|plan`)
	secretName   = regexp.MustCompile(`(?i)key|token|secret|auth|sess|pass|pwd|sid|sig|cred|code|cookie|jwt|otp|pin|hash|card`)
)

// mayBeSecret judges a part of a key by its name. What is not known to be harmless is secret.
func (f field) mayBeSecret() bool {
	return f.source == fromCookie || f.name != "" && (!harmlessName.MatchString(f.name) || secretName.MatchString(f.name))
}

// AppendLabel appends a readable name for a key's bytes, with whatever may be a credential masked.
// The name is one line of valid UTF-8. If nothing is masked or cut short, AppendNamed reads it back,
// except for "ip:" and an address, which is the label of what AppendAddress gives.
func (k *Key) AppendLabel(dst, key []byte) []byte {
	if len(key) == 0 {
		return append(dst, "(all)"...)
	}
	if key[0] == tagStandIn {
		dst, key = append(dst, "ip:"...), key[1:]
	}
	for i := 0; len(key) > 0; i++ {
		if i > 0 {
			dst = append(dst, ',')
		}
		tag := key[0]
		part := min(i, len(k.parts)-1)
		var value []byte
		value, key = cutPart(key)
		switch {
		case tag != tagText:
			dst = k.appendNetwork(dst, value)
		case k.masked[part], k.parts[part].source == fromIP && len(value) >= shortestKey:
			dst = appendMasked(dst, value)
		default:
			dst = appendPrintable(dst, value, longestLabel)
		}
	}
	return dst
}

func cutPart(key []byte) (value, rest []byte) {
	start, size := 1, 16
	if key[0] == tagIPv4 {
		size = 4
	} else if key[0] == tagText && len(key) >= textHeader {
		start, size = textHeader, int(binary.BigEndian.Uint32(key[1:]))
	}
	end := min(start+size, len(key))
	return key[start:end], key[end:]
}

func (k *Key) appendNetwork(dst, raw []byte) []byte {
	addr, _ := netip.AddrFromSlice(raw)
	if network := k.network(addr); !network.IsSingleIP() {
		return network.AppendTo(dst)
	}
	return addr.AppendTo(dst)
}

// appendMasked shows the start of a long secret, and enough of a checksum to tell most secrets apart.
func appendMasked(dst, secret []byte) []byte {
	if len(secret) >= shortestKey {
		dst = appendPrintable(dst, secret[:4], 4)
	}
	var sum [2]byte
	binary.BigEndian.PutUint16(sum[:], uint16(crc32.ChecksumIEEE(secret)))
	return hex.AppendEncode(append(dst, "***"...), sum[:])
}

func appendPrintable(dst, text []byte, longest int) []byte {
	for shown := 0; shown < len(text); {
		if shown >= longest {
			return append(dst, "..."...)
		}
		r, size := utf8.DecodeRune(text[shown:])
		if !unicode.IsPrint(r) {
			r = utf8.RuneError
		}
		dst, shown = utf8.AppendRune(dst, r), shown+size
	}
	return dst
}
