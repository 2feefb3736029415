package door

import (
	"bytes"
	"errors"
	"io"
	"slices"

	"github.com/valyala/fasthttp"

	"github.com/tidegate/tidegate/proxy/internal/http1"
	"github.com/tidegate/tidegate/rules"
)

var (
	errMalformed    = errors.New("the request is not valid HTTP/1.1")
	errHeadTooLarge = http1.ErrTooLarge
	errTarget       = errors.New("the request target is not a path with a query")
)

// Request is a fasthttp request as the client wrote it. Its slices are views of
// fasthttp's buffers. Reuse one, and Load does not allocate.
type Request struct {
	rules.Request
	Head   http1.Head
	Target []byte // path and query

	conn   *Conn
	stream io.Reader // the part of the body that is not in Body
	left   int64     // of stream, or http1.Chunked
	buffer []byte
}

// Load takes the head of ctx's request. An error is for BadRequest.
//
// It reads the raw header lines, because fasthttp re-encodes cookies and queries
// that it is asked about, and accepts framing that an upstream may read otherwise.
func (r *Request) Load(ctx *fasthttp.RequestCtx) error {
	header := &ctx.Request.Header
	r.Reset()
	r.conn, r.stream, r.left = ConnOf(ctx), nil, 0
	r.Method, r.Host, r.Addr = header.Method(), header.Host(), r.conn.addr
	r.Target = originForm(header.RequestURI())
	r.SetTarget(r.Target)
	if err := r.Head.Parse(header.RawHeaders()); err != nil {
		return err
	}
	// Servers disagree on where a path with a # ends, so no rule could be sure of it.
	if bytes.IndexByte(r.Target, '#') >= 0 || header.IsConnect() {
		return errTarget
	}
	for i := range r.Head.Fields {
		f := &r.Head.Fields[i]
		r.Headers = append(r.Headers, rules.Field{Name: f.Name, Value: f.Value})
	}
	if r.Head.Length != http1.Unstated {
		r.left = r.Head.Length
	}
	return nil
}

// originForm drops the scheme and host from a target such as http://host/path.
func originForm(target []byte) []byte {
	if target[0] == '/' {
		return target
	}
	_, rest, absolute := bytes.Cut(target, []byte("://"))
	if !absolute {
		return target
	}
	i := bytes.IndexAny(rest, "/?#")
	switch {
	case i < 0:
		return []byte("/")
	case rest[i] != '/':
		return append([]byte("/"), rest[i:]...)
	}
	return rest[i:]
}

// ReadBody reads into Body until it holds limit bytes or the whole body.
func (r *Request) ReadBody(ctx *fasthttp.RequestCtx, limit int) error {
	r.stream = ctx.RequestBodyStream()
	for !r.BodyEnded() && len(r.Body) < limit {
		// The buffer grows with what arrives, not with what was announced.
		body := slices.Grow(r.buffer[:len(r.Body)], 4<<10)
		n, err := r.Read(body[len(body):min(cap(body), limit)])
		r.buffer, r.Body = body, body[:len(body)+n]
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
	}
	return nil
}

// BodyEnded reports whether the whole body has been read.
func (r *Request) BodyEnded() bool { return r.left == 0 }

// Read continues the body where ReadBody left it.
func (r *Request) Read(p []byte) (int, error) {
	if r.left == 0 {
		return 0, io.EOF
	}
	n, err := r.stream.Read(p)
	if r.left > 0 {
		r.left -= int64(n)
	}
	if err == io.EOF { // a wrapped EOF is a broken chunk, not the end
		if r.left > 0 {
			err = io.ErrUnexpectedEOF
		} else {
			r.left = 0
		}
	} else if err != nil && !errors.Is(err, ErrSlowClient) {
		err = errMalformed
	}
	r.conn.receivedBody(n, r.left == 0)
	return n, err
}
