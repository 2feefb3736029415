// Package accesslog reads access logs, in the common or combined format or as JSON lines, without
// allocating for a line.
package accesslog

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding/unicode"

	"github.com/tidegate/tidegate/rules"
)

// MaxLine is the length, in bytes, of the longest line that is read.
const MaxLine = 256 << 10

// An Entry is a line of a log. It is valid until the next line is read.
type Entry struct {
	rules.Request
	At     int64 // Unix nanoseconds
	Status int   // 0 if the log does not say
}

// A Fault says why a line is unreadable. The lines after it can still be read.
type Fault string

func (f Fault) Error() string { return string(f) }

const (
	errTooLong Fault = "it is longer than 256 KiB"
	errReturn  Fault = "it holds a carriage return, and only a line feed ends a line"
	errFormat  Fault = "it is neither in the combined format nor JSON"
	errJSON    Fault = "it is not valid JSON"
	errTime    Fault = "it has no readable time between 1990 and 2100"
	errAddress Fault = "it has no client IP address"
	errRequest Fault = "it has no method and path"
)

var byteOrderMark = []byte("\xef\xbb\xbf")

// A Reader reads the entries of a log.
type Reader struct {
	Number int    // of the latest line
	Line   []byte // the latest line

	in    *bufio.Reader
	entry Entry
	clock clock
	json  jsonParser
	names names
}

// NewReader reads a log that may be compressed with gzip, and may be in UTF-16.
func NewReader(source io.Reader) (*Reader, error) {
	in := bufio.NewReaderSize(source, MaxLine)
	if hasPrefix(in, "\x1f\x8b") {
		plain, err := gzip.NewReader(in)
		if err != nil {
			return nil, err
		}
		in = bufio.NewReaderSize(plain, MaxLine)
	}
	for magic, format := range map[string]string{"\x28\xb5\x2f\xfd": "zstd", "\xfd7zXZ": "xz", "BZh9": "bzip2", "PK\x03\x04": "zip"} {
		if hasPrefix(in, magic) {
			return nil, fmt.Errorf("it is compressed with %s; unpack it to standard input", format)
		}
	}
	if hasPrefix(in, "\xff\xfe") || hasPrefix(in, "\xfe\xff") {
		in = bufio.NewReaderSize(unicode.UTF16(unicode.LittleEndian, unicode.ExpectBOM).NewDecoder().Reader(in), MaxLine)
	}
	return &Reader{in: in, names: make(names)}, nil
}

func hasPrefix(in *bufio.Reader, prefix string) bool {
	head, _ := in.Peek(len(prefix))
	return string(head) == prefix
}

// Next returns the next entry. The error is a Fault for an unreadable line, and io.EOF at the end.
func (r *Reader) Next() (*Entry, error) {
	for r.Line = nil; len(r.Line) == 0; {
		if err := r.readLine(); err != nil {
			return nil, err
		}
	}
	r.entry.Reset()
	r.entry.At, r.entry.Status = 0, 0
	if r.Line[0] == '{' {
		return &r.entry, r.parseJSON(r.Line)
	}
	return &r.entry, r.parseCombined(r.Line)
}

func (r *Reader) readLine() error {
	line, err := r.in.ReadSlice('\n')
	tooLong := errors.Is(err, bufio.ErrBufferFull)
	for errors.Is(err, bufio.ErrBufferFull) {
		_, err = r.in.ReadSlice('\n')
	}
	if err != nil && (len(line) == 0 || !errors.Is(err, io.EOF)) {
		return err
	}
	r.Number++
	if tooLong {
		return errTooLong
	}
	r.Line = bytes.TrimSpace(bytes.TrimPrefix(line, byteOrderMark))
	if bytes.IndexByte(r.Line, '\r') >= 0 {
		return errReturn
	}
	return nil
}

func (e *Entry) addHeader(name, value []byte) {
	if stated(value) {
		e.Headers = append(e.Headers, rules.Field{Name: name, Value: value})
	}
}

// stated reports whether a field has a value: logs write a dash for none.
func stated(value []byte) bool { return len(value) > 0 && string(value) != "-" }

// maxNames bounds the names that are kept. Any more are allocated each time.
const maxNames = 1 << 16

// names keeps one copy of each consumer's and plan's name.
type names map[string]string

func (n names) intern(name []byte) string {
	if !stated(name) {
		return ""
	}
	kept, ok := n[string(name)]
	if !ok {
		if kept = string(name); len(n) < maxNames && len(kept) <= rules.MaxName {
			n[kept] = kept
		}
	}
	return kept
}
