package crdt

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

// A writer appends msgpack values to a buffer, which cannot fail.
type writer struct {
	buf *bytes.Buffer
	enc *msgpack.Encoder
}

func newWriter() writer {
	buf := new(bytes.Buffer)
	return writer{buf, msgpack.NewEncoder(buf)}
}

func (w writer) int(n int64)     { _ = w.enc.EncodeInt(n) }
func (w writer) uint(n uint64)   { _ = w.enc.EncodeUint(n) }
func (w writer) bool(b bool)     { _ = w.enc.EncodeBool(b) }
func (w writer) string(s string) { _ = w.enc.EncodeString(s) }
func (w writer) array(n int)     { _ = w.enc.EncodeArrayLen(n) }

func (w writer) bytes(b []byte) {
	_ = w.enc.EncodeBytesLen(len(b))
	w.buf.Write(b)
}

// A reader takes msgpack values from untrusted bytes. The library alone would read nil as 0 and -1
// as a huge number, and would believe any length. After the first error, reads return their least
// allowed value.
type reader struct {
	data []byte
	src  bytes.Reader
	dec  *msgpack.Decoder
	err  error

	// Names and terms repeat from message to message, and are allocated once.
	interned map[string]string
}

const maxInterned = 4096

func (r *reader) reset(data []byte) {
	if r.dec == nil {
		r.dec, r.interned = msgpack.NewDecoder(&r.src), map[string]string{}
	}
	r.data, r.err = data, nil
	r.src.Reset(data)
}

func (r *reader) more() bool { return r.err == nil && r.src.Len() > 0 }

func (r *reader) offset() int { return len(r.data) - r.src.Len() }

func (r *reader) fail(err error) {
	if r.err == nil && err != nil {
		r.err = fmt.Errorf("at byte %d: %w", r.offset(), err)
	}
}

func (r *reader) end() error {
	if r.more() {
		r.fail(errors.New("bytes after the end"))
	}
	return r.err
}

// peek returns the code of the next value, and false if there is none to read.
func (r *reader) peek() (byte, bool) {
	if !r.more() {
		r.fail(errors.New("cut short"))
		return 0, false
	}
	code := r.data[r.offset()]
	if code == msgpcode.Nil {
		r.fail(errors.New("nil in place of a value"))
	}
	return code, r.err == nil
}

func (r *reader) uint() uint64 {
	code, ok := r.peek()
	if !ok {
		return 0
	}
	if code > msgpcode.PosFixedNumHigh && (code < msgpcode.Uint8 || code > msgpcode.Uint64) {
		r.fail(errors.New("not an unsigned number"))
		return 0
	}
	n, err := r.dec.DecodeUint64()
	r.fail(err)
	return n
}

func (r *reader) int(least, most int64) int64 {
	code, ok := r.peek()
	if !ok {
		return least
	}
	n, err := r.dec.DecodeInt64()
	if code == msgpcode.Uint64 && n < 0 {
		err = errors.New("a number too large")
	}
	return r.within(n, least, most, err)
}

func (r *reader) within(n, least, most int64, err error) int64 {
	if err == nil && (n < least || n > most) {
		err = fmt.Errorf("%d is outside %d to %d", n, least, most)
	}
	if r.fail(err); err != nil {
		return least
	}
	return n
}

func (r *reader) bool() bool {
	if _, ok := r.peek(); !ok {
		return false
	}
	b, err := r.dec.DecodeBool()
	r.fail(err)
	return b
}

// array returns the length of an array, which is never more than the bytes that remain.
func (r *reader) array(least, most int) int {
	if _, ok := r.peek(); !ok {
		return 0
	}
	n, err := r.dec.DecodeArrayLen()
	return int(r.within(int64(n), int64(least), int64(min(most, r.src.Len())), err))
}

// bytes returns a part of the data, not a copy.
func (r *reader) bytes() []byte {
	if _, ok := r.peek(); !ok {
		return nil
	}
	n, err := r.dec.DecodeBytesLen()
	rest := r.data[r.offset():]
	n = int(r.within(int64(n), 0, int64(len(rest)), err))
	r.src.Reset(rest[n:])
	return rest[:n]
}

func (r *reader) string() string {
	b := r.bytes()
	s, ok := r.interned[string(b)]
	if !ok {
		if len(r.interned) == maxInterned {
			clear(r.interned)
		}
		s = string(b)
		r.interned[s] = s
	}
	return s
}
