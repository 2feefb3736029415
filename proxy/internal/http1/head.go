package http1

import (
	"bytes"
	"errors"
	"net/http"
	"strconv"
)

// A body's length is a number of bytes or one of these.
const (
	Chunked  = -1
	Unstated = -2 // a request has no body; a response's ends with the connection
)

var (
	errFraming    = errors.New("the length of the body is ambiguous")
	errStatusLine = errors.New("the status line is malformed")
)

// Head is what requests and responses have in common: the fields, and what
// they say about the body and the connection.
type Head struct {
	Fields    Fields
	Length    int64
	Close     bool // Connection: close
	KeepAlive bool // Connection: keep-alive
	Upgrade   bool // Connection: upgrade, with an Upgrade field
}

// Parse reads header lines. It marks those that Connection names as HopByHop.
func (h *Head) Parse(block []byte) (err error) {
	*h = Head{Fields: h.Fields[:0], Length: Unstated}
	if h.Fields, err = ParseFields(h.Fields, block); err != nil {
		return err
	}
	options := 0
	for i := range h.Fields {
		switch f := &h.Fields[i]; f.Kind {
		case ContentLength, TransferEncoding:
			err = h.frame(f)
		case Connection:
			for option := range Elements(f.Value) {
				if options++; options > maxConnectionOptions {
					return ErrTooLarge
				}
				h.connectionOption(option)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

const maxConnectionOptions = 32

func (h *Head) frame(f *Field) error {
	if f.Kind == TransferEncoding {
		if h.Length != Unstated || !EqualFold(f.Value, "chunked") {
			return errFraming
		}
		h.Length = Chunked
		return nil
	}
	n, err := strconv.ParseUint(string(f.Value), 10, 63)
	if err != nil || (h.Length != Unstated && h.Length != int64(n)) {
		return errFraming
	}
	h.Length = int64(n)
	return nil
}

func (h *Head) connectionOption(option []byte) {
	switch {
	case EqualFold(option, "keep-alive"):
		h.KeepAlive = true
	case EqualFold(option, "close"):
		h.Close = true
	case EqualFold(option, "upgrade"):
		h.Upgrade = len(h.Fields.Peek("Upgrade")) > 0
	default:
		for i := range h.Fields {
			if f := &h.Fields[i]; f.Kind == Other && EqualFold(f.Name, option) {
				f.Kind = HopByHop
			}
		}
	}
}

// AppendFraming appends the field that announces a body of that length.
func AppendFraming(dst []byte, length int64) []byte {
	switch length {
	case Unstated:
		return dst
	case Chunked:
		return append(dst, "Transfer-Encoding: chunked\r\n"...)
	}
	return AppendNumber(dst, "Content-Length", length)
}

// Safe reports whether a method asks for nothing to be changed.
func Safe[M ~string | ~[]byte](method M) bool {
	switch string(method) {
	case http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace:
		return true
	}
	return false
}

// Response is the head of an answer.
type Response struct {
	Head
	Status     int
	StatusText []byte // the code and the reason, such as "200 OK"

	text []byte
}

// Parse reads a whole head and keeps a copy of it.
func (r *Response) Parse(head []byte) error {
	r.text = append(r.text[:0], head...)
	line, block := cutLine(r.text)
	const version = len("HTTP/1.1 ")
	old := bytes.HasPrefix(line, []byte("HTTP/1.0 "))
	if len(line) < version+3 || !isText(line) || (!old && !bytes.HasPrefix(line, []byte("HTTP/1.1 "))) {
		return errStatusLine
	}
	r.StatusText = line[version:]
	status, err := strconv.ParseUint(string(r.StatusText[:3]), 10, 16)
	if err != nil || status < 100 || (len(r.StatusText) > 3 && r.StatusText[3] != ' ') {
		return errStatusLine
	}
	r.Status = int(status)
	if err := r.Head.Parse(block); err != nil {
		return err
	}
	if old && r.Length == Chunked {
		return errFraming
	}
	r.Close = r.Close || (old && !r.KeepAlive)
	return nil
}

// AppendStatusLine appends the first line, as HTTP/1.1.
func (r *Response) AppendStatusLine(dst []byte) []byte {
	dst = append(append(dst, "HTTP/1.1 "...), r.StatusText...)
	if len(r.StatusText) == 3 {
		dst = append(dst, ' ')
	}
	return append(dst, '\r', '\n')
}

// Bodiless reports whether the status rules out a body, whatever the fields say.
func (r *Response) Bodiless() bool { return r.Status < 200 || r.Status == 204 || r.Status == 304 }

// headLength is the length of the lines up to and with the first empty one, or
// 0 if b holds none yet. The search starts at from.
func headLength(b []byte, from int) int {
	for {
		i := bytes.IndexByte(b[from:], '\n')
		if i < 0 {
			return 0
		}
		from += i + 1
		if before := b[:from-1]; len(before) == 0 || before[len(before)-1] == '\n' ||
			(before[len(before)-1] == '\r' && (len(before) == 1 || before[len(before)-2] == '\n')) {
			return from
		}
	}
}
