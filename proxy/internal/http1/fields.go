// Package http1 takes HTTP/1.1 messages apart without copying or rewriting
// them, so that a proxy can pass on the very fields that it received.
package http1

import (
	"bytes"
	"errors"
	"iter"
	"strconv"
)

// Field is one header line. Name and Value are views of the message.
type Field struct {
	Name, Value []byte
	Kind        Kind
}

// Kind marks the fields that a proxy treats specially.
type Kind uint8

// The kinds from ContentLength on describe one connection only.
const (
	Other Kind = iota
	Host
	Expect
	ContentLength
	TransferEncoding
	Connection
	HopByHop // any other field that is not passed on
)

// EndToEnd reports whether the field is passed on as it is.
func (f *Field) EndToEnd() bool { return f.Kind < ContentLength }

// Is compares the field's name, ignoring letter case.
func (f *Field) Is(name string) bool { return EqualFold(f.Name, name) }

// Fields are a message's header lines, in order.
type Fields []Field

// maxFields bounds the work that one message can cause.
const maxFields = 1024

var (
	// ErrTooLarge is a head beyond the limits of size or number of fields.
	ErrTooLarge = errors.New("the headers are too large")

	errField = errors.New("a header line is malformed")
)

// ParseFields appends the lines of block, up to an empty one, to into. It
// refuses folded lines and anything else that two parsers might read apart.
func ParseFields(into Fields, block []byte) (Fields, error) {
	for len(block) > 0 {
		var line []byte
		if line, block = cutLine(block); len(line) == 0 {
			break
		}
		colon := 0
		for colon < len(line) && isToken[line[colon]] {
			colon++
		}
		if colon == 0 || colon == len(line) || line[colon] != ':' || !isText(line[colon:]) {
			return into, errField
		}
		if len(into) == maxFields {
			return into, ErrTooLarge
		}
		into = append(into, Field{Name: line[:colon], Value: trim(line[colon+1:]), Kind: kindOf(line[:colon])})
	}
	return into, nil
}

var kindsByLength = func() (table [20][]namedKind) {
	for name, kind := range map[string]Kind{
		"Host": Host, "Expect": Expect, "Content-Length": ContentLength, "Transfer-Encoding": TransferEncoding,
		"Connection": Connection, "Upgrade": HopByHop, "TE": HopByHop, "Keep-Alive": HopByHop,
		"Proxy-Connection": HopByHop, "Proxy-Authenticate": HopByHop, "Proxy-Authorization": HopByHop,
	} {
		table[len(name)] = append(table[len(name)], namedKind{name, kind})
	}
	return table
}()

type namedKind struct {
	name string
	kind Kind
}

func kindOf(name []byte) Kind {
	if len(name) < len(kindsByLength) {
		for _, known := range kindsByLength[len(name)] {
			if EqualFold(name, known.name) {
				return known.kind
			}
		}
	}
	return Other
}

// Peek returns the value of the first field of that name, or nil.
func (fs Fields) Peek(name string) []byte {
	for i := range fs {
		if fs[i].Is(name) {
			return fs[i].Value
		}
	}
	return nil
}

// Join returns the values of all fields of that name as one list.
func (fs Fields) Join(name string) string {
	var list []byte
	for i := range fs {
		if fs[i].Is(name) {
			if len(list) > 0 {
				list = append(list, ", "...)
			}
			list = append(list, fs[i].Value...)
		}
	}
	return string(list)
}

// Elements yields the non-empty members of a comma-separated list.
func Elements(list []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for rest := list; len(rest) > 0; {
			var element []byte
			element, rest, _ = bytes.Cut(rest, []byte{','})
			if element = trim(element); len(element) > 0 && !yield(element) {
				return
			}
		}
	}
}

// AppendField appends one header line.
func AppendField[N, V ~string | ~[]byte](dst []byte, name N, value V) []byte {
	dst = append(dst, name...)
	dst = append(dst, ':', ' ')
	dst = append(dst, value...)
	return append(dst, '\r', '\n')
}

// AppendNumber appends a header line whose value is a number.
func AppendNumber(dst []byte, name string, n int64) []byte {
	var digits [20]byte
	return AppendField(dst, name, strconv.AppendInt(digits[:0], n, 10))
}

// EqualFold compares ASCII text, ignoring letter case.
func EqualFold[T ~string | ~[]byte](a []byte, b T) bool {
	if len(a) != len(b) {
		return false
	}
	for i, c := range a {
		if c != b[i] && lower(c) != lower(b[i]) {
			return false
		}
	}
	return true
}

// HasPrefixFold reports whether a starts with prefix, ignoring letter case.
func HasPrefixFold(a []byte, prefix string) bool {
	return len(a) >= len(prefix) && EqualFold(a[:len(prefix)], prefix)
}

func lower(c byte) byte {
	if 'A' <= c && c <= 'Z' {
		return c + ('a' - 'A')
	}
	return c
}

var isToken = func() (table [256]bool) {
	for _, c := range "!#$%&'*+-.^_`|~0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ" {
		table[c] = true
	}
	return table
}()

func isText(b []byte) bool {
	for _, c := range b {
		if (c < ' ' && c != '\t') || c == 0x7f {
			return false
		}
	}
	return true
}

func trim(b []byte) []byte {
	for len(b) > 0 && (b[0] == ' ' || b[0] == '\t') {
		b = b[1:]
	}
	for len(b) > 0 && (b[len(b)-1] == ' ' || b[len(b)-1] == '\t') {
		b = b[:len(b)-1]
	}
	return b
}

// cutLine splits off the first line, without its CRLF or LF.
func cutLine(b []byte) (line, rest []byte) {
	line = b
	if end := bytes.IndexByte(b, '\n'); end >= 0 {
		line, rest = b[:end], b[end+1:]
	}
	if n := len(line); n > 0 && line[n-1] == '\r' {
		line = line[:n-1]
	}
	return line, rest
}

// ContainsFold reports whether word is within a, ignoring letter case.
func ContainsFold(a []byte, word string) bool {
	for i := range a {
		if HasPrefixFold(a[i:], word) {
			return true
		}
	}
	return false
}
