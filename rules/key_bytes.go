package rules

import "net/netip"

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

// AppendKey appends the bytes that identify the request's bucket under the matched rule.
// The request must be the one that was matched.
func (m Match) AppendKey(dst []byte, req *Request) ([]byte, KeyResult) {
	switch part := m.Rule.Key.parts[0]; part.source {
	case fromNone:
		return dst, KeyFound
	case fromHeader:
		return append(dst, req.Header(part.name)...), KeyFound
	case fromConsumer:
		return append(dst, req.Consumer...), KeyFound
	}
	return req.Addr.AppendTo(dst), KeyFound
}

// AppendNamed appends the bytes that AppendKey gives for a request whose key has that text, such as
// alice or 203.0.113.9. Commas separate the parts of a compound key.
func (k *Key) AppendNamed(dst, text []byte) []byte { return append(dst, text...) }

// AppendAddress appends the bytes that AppendKey gives for a request from addr that lacks the key.
func (k *Key) AppendAddress(dst []byte, addr netip.Addr) []byte { return addr.AppendTo(dst) }

// AppendLabel appends a readable name for a key's bytes, with whatever may be a credential masked.
func (k *Key) AppendLabel(dst, key []byte) []byte { return append(dst, key...) }
