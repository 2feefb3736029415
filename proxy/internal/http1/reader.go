package http1

import (
	"bytes"
	"errors"
	"io"
	"strconv"
)

const (
	smallBuffer = 4 << 10
	// MaxHead is the limit on a response's head, and on its trailer.
	MaxHead = 64 << 10
)

var errChunk = errors.New("a chunk is malformed")

// Reader reads responses from a connection. Its buffer grows for large ones.
//
// Only ReadHead and Fill wait for the connection, so a caller can pass on all
// that has arrived before it waits for more.
type Reader struct {
	Source io.Reader

	buf        []byte
	start, end int
	wasFull    bool // the last read used all the room there was

	state   bodyState
	left    int64 // of the body or the chunk
	trailer Fields
}

type bodyState uint8

const (
	ended bodyState = iota
	inFixedBody
	inOpenBody
	atChunkSize
	inChunk
	atChunkEnd
	atTrailer
)

// Buffered returns what has arrived and is not yet consumed.
func (r *Reader) Buffered() []byte { return r.buf[r.start:r.end] }

// Shrink lets go of a large buffer, for a connection about to be idle.
func (r *Reader) Shrink() {
	if len(r.buf) > smallBuffer {
		*r = Reader{Source: r.Source}
	}
}

// Fill waits for more bytes. It invalidates what Next and Trailer returned.
func (r *Reader) Fill() error {
	unread := r.Buffered()
	if len(unread) == MaxHead {
		return ErrTooLarge
	}
	if r.buf == nil || (r.wasFull && len(r.buf) < MaxHead) {
		r.buf = make([]byte, max(smallBuffer, 4*len(r.buf)))
	}
	r.start, r.end = 0, copy(r.buf, unread)
	n, err := r.Source.Read(r.buf[r.end:])
	r.end += n
	r.wasFull = r.end == len(r.buf)
	switch {
	case n > 0:
		return nil
	case errors.Is(err, io.EOF) && r.state == inOpenBody:
		r.state = ended
		return nil
	}
	return err
}

// ReadHead reads the head of the next response.
func (r *Reader) ReadHead(into *Response) error {
	for searched := 0; ; {
		if n := headLength(r.Buffered(), searched); n > 0 {
			return into.Parse(r.take(n))
		}
		searched = len(r.Buffered())
		if err := r.Fill(); err != nil {
			return err
		}
	}
}

// StartBody prepares Next for a body of that length.
func (r *Reader) StartBody(length int64) {
	r.left, r.trailer = length, r.trailer[:0]
	switch length {
	case 0:
		r.state = ended
	case Chunked:
		r.state = atChunkSize
	case Unstated:
		r.state = inOpenBody
	default:
		r.state = inFixedBody
	}
}

// Ended reports whether Next has returned the whole body.
func (r *Reader) Ended() bool { return r.state == ended }

// Trailer returns the fields that followed a chunked body.
func (r *Reader) Trailer() Fields { return r.trailer }

// Next returns the next piece of the body that has arrived. When it is empty,
// the body has Ended or it is time to Fill.
func (r *Reader) Next() ([]byte, error) {
	for {
		switch r.state {
		case ended:
			return nil, nil
		case inOpenBody:
			return r.take(len(r.Buffered())), nil
		case inFixedBody:
			return r.takeCounted(ended), nil
		case inChunk:
			return r.takeCounted(atChunkEnd), nil
		}
		if advanced, err := r.readFraming(); !advanced || err != nil {
			return nil, err
		}
	}
}

func (r *Reader) take(n int) []byte {
	r.start += n
	return r.buf[r.start-n : r.start]
}

func (r *Reader) takeCounted(then bodyState) []byte {
	n := min(r.left, int64(len(r.Buffered())))
	if r.left -= n; r.left == 0 {
		r.state = then
	}
	return r.take(int(n))
}

// readFraming consumes what stands between chunks, if it has all arrived.
func (r *Reader) readFraming() (advanced bool, err error) {
	if r.state == atTrailer {
		n := headLength(r.Buffered(), 0)
		if n == 0 {
			return false, nil
		}
		if r.trailer, err = ParseFields(r.trailer, r.take(n)); err == nil {
			r.state = ended
		}
		return true, err
	}
	end := bytes.IndexByte(r.Buffered(), '\n')
	if end < 0 {
		return false, nil
	}
	line, crlf := bytes.CutSuffix(r.take(end+1), []byte("\r\n"))
	if !crlf || (r.state == atChunkEnd && len(line) > 0) {
		return false, errChunk
	}
	if r.state == atChunkEnd {
		r.state = atChunkSize
		return true, nil
	}
	digits, _, _ := bytes.Cut(line, []byte{';'})
	size, err := strconv.ParseUint(string(bytes.TrimRight(digits, " \t")), 16, 63)
	if err != nil {
		return false, errChunk
	}
	if r.left, r.state = int64(size), inChunk; size == 0 {
		r.state = atTrailer
	}
	return true, nil
}

// AppendChunk appends a piece of a chunked body, unless it is empty.
func AppendChunk(dst, piece []byte) []byte {
	if len(piece) == 0 {
		return dst
	}
	dst = append(strconv.AppendInt(dst, int64(len(piece)), 16), '\r', '\n')
	return append(append(dst, piece...), '\r', '\n')
}

// AppendLastChunk ends a chunked body.
func AppendLastChunk(dst []byte, trailer Fields) []byte {
	dst = append(dst, "0\r\n"...)
	for i := range trailer {
		if f := &trailer[i]; f.Kind == Other {
			dst = AppendField(dst, f.Name, f.Value)
		}
	}
	return append(dst, '\r', '\n')
}
