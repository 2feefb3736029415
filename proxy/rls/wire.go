package rls

import (
	"errors"
	"slices"

	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
)

// A message is in protobuf's wire form. The service reads and writes that itself: generated types
// allocate for every string and nested message, and refuse a call for one header that is not UTF-8,
// which Envoy then lets in.
type message []byte

// codec passes a message as it is, and leaves the health service's to the usual codec.
type codec struct{ encoding.CodecV2 }

func newCodec() codec { return codec{encoding.GetCodecV2(proto.Name)} }

func (c codec) Marshal(v any) (mem.BufferSlice, error) {
	if wire, ok := v.(mem.SliceBuffer); ok {
		return mem.BufferSlice{wire}, nil
	}
	return c.CodecV2.Marshal(v)
}

func (c codec) Unmarshal(data mem.BufferSlice, v any) error {
	m, ok := v.(*message)
	if !ok {
		return c.CodecV2.Unmarshal(data, v)
	}
	*m = slices.Grow((*m)[:0], data.Len())[:data.Len()]
	data.CopyTo(*m)
	return nil
}

var errMalformed = errors.New("the message is not valid protobuf")

// A tag is a field's number and wire type. A field of another type than expected is an unknown one.
type tag uint64

const (
	varint    = tag(protowire.VarintType)
	delimited = tag(protowire.BytesType)
)

// A field has a number or bytes, by its type.
type field struct {
	tag    tag
	number uint64
	bytes  []byte
}

// A reader remembers whether any message that it has read was malformed.
type reader struct{ malformed bool }

// next takes the first field off m.
func (r *reader) next(m *message, f *field) bool {
	if len(*m) == 0 || r.malformed {
		return false
	}
	number, kind, head := protowire.ConsumeTag(*m)
	size := head
	if head > 0 {
		switch rest := (*m)[head:]; kind {
		case protowire.VarintType:
			f.number, size = protowire.ConsumeVarint(rest)
		case protowire.BytesType:
			f.bytes, size = protowire.ConsumeBytes(rest)
		default:
			size = protowire.ConsumeFieldValue(number, kind, rest)
		}
	}
	if r.malformed = size < 0; r.malformed {
		return false
	}
	f.tag, *m = tag(protowire.EncodeTag(number, kind)), (*m)[head+size:]
	return true
}

// unwrap reads a google.protobuf.UInt32Value or UInt64Value.
func (r *reader) unwrap(m message, value uint64) uint64 {
	for f := (field{}); r.next(&m, &f); {
		if f.tag == wrapperValue {
			value = f.number
		}
	}
	return value
}

// Every tag that is written fits one byte.

func (m *message) addNumber(t tag, n uint64) {
	if n != 0 {
		*m = protowire.AppendVarint(append(*m, byte(t)), n)
	}
}

func (m *message) addBytes(t tag, b []byte) { *m = protowire.AppendBytes(append(*m, byte(t)), b) }

func (m *message) addString(t tag, s string) { *m = protowire.AppendString(append(*m, byte(t)), s) }

// open begins a nested message, with one byte for its length. Its result is for close.
func (m *message) open(t tag) (start int) {
	*m = append(*m, byte(t), 0)
	return len(*m)
}

func (m *message) close(start int) {
	size := len(*m) - start
	if size < 0x80 {
		(*m)[start-1] = byte(size)
		return
	}
	var room [10]byte
	*m = slices.Replace(*m, start-1, start, protowire.AppendVarint(room[:0], uint64(size))...)
}
