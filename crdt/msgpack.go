package crdt

import (
	"errors"
	"fmt"

	"github.com/tinylib/msgp/msgp"
)

// A writer is msgpack values, each in its shortest form.
type writer []byte

func (w *writer) uint(n uint64)   { *w = msgp.AppendUint64(*w, n) }
func (w *writer) bool(b bool)     { *w = msgp.AppendBool(*w, b) }
func (w *writer) string(s string) { *w = msgp.AppendString(*w, s) }
func (w *writer) bytes(s string)  { *w = append(msgp.AppendBytesHeader(*w, uint32(len(s))), s...) }
func (w *writer) array(n int)     { *w = msgp.AppendArrayHeader(*w, uint32(n)) }

func (w *writer) int(n int64) {
	if n >= 0 {
		w.uint(uint64(n))
	} else {
		*w = msgp.AppendInt64(*w, n)
	}
}

// A reader takes msgpack values from untrusted bytes. After the first error there is nothing more to
// read, and reads return their least allowed value.
type reader struct {
	rest []byte
	size int
	err  error

	// Names and terms repeat from message to message, and are allocated once.
	interned map[string]string
}

const maxInterned = 4096

func (r *reader) reset(data []byte) { r.rest, r.size, r.err = data, len(data), nil }

func (r *reader) more() bool { return len(r.rest) > 0 }

func (r *reader) fail(err error) {
	if r.err == nil {
		r.err = fmt.Errorf("at byte %d: %w", r.size-len(r.rest), err)
	}
	r.rest = nil
}

func (r *reader) end() error {
	if r.more() {
		r.fail(errors.New("bytes after the end"))
	}
	return r.err
}

// advance goes past a value, unless it could not be read.
func (r *reader) advance(rest []byte, err error) {
	if err != nil {
		r.fail(err)
		return
	}
	r.rest = rest
}

func (r *reader) uint() uint64 {
	n, rest, err := msgp.ReadUint64Bytes(r.rest)
	r.advance(rest, err)
	return n
}

func (r *reader) int(least, most int64) int64 {
	n, rest, err := msgp.ReadInt64Bytes(r.rest)
	r.advance(rest, err)
	return r.within(n, least, most)
}

func (r *reader) within(n, least, most int64) int64 {
	if r.err == nil && (n < least || n > most) {
		r.fail(fmt.Errorf("%d is outside %d to %d", n, least, most))
	}
	if r.err != nil {
		return least
	}
	return n
}

func (r *reader) bool() bool {
	b, rest, err := msgp.ReadBoolBytes(r.rest)
	r.advance(rest, err)
	return b
}

// array returns the length of an array, which is never more than the bytes that remain.
func (r *reader) array(least, most int) int {
	n, rest, err := msgp.ReadArrayHeaderBytes(r.rest)
	r.advance(rest, err)
	return int(r.within(int64(n), int64(least), int64(min(most, len(r.rest)))))
}

func (r *reader) string() string { return r.intern(msgp.ReadStringZC(r.rest)) }

func (r *reader) bytes() string { return r.intern(msgp.ReadBytesZC(r.rest)) }

func (r *reader) intern(b, rest []byte, err error) string {
	r.advance(rest, err)
	s, ok := r.interned[string(b)]
	if !ok {
		if r.interned == nil || len(r.interned) == maxInterned {
			r.interned = map[string]string{}
		}
		s = string(b)
		r.interned[s] = s
	}
	return s
}
