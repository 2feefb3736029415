package rules

import (
	"bytes"
	"net/netip"

	"github.com/tidegate/tidegate/rules/internal/scan"
)

// MaxBody is how much of a request's body is read for a key.
const MaxBody = 64 << 10

// A Request is what rules see of a request, whichever door it came through. Its slices may point
// into the door's buffers: nothing keeps or changes them.
//
// It also holds working memory. Reuse one, through Reset, and matching does not allocate.
type Request struct {
	Method  []byte
	Host    []byte // as sent, with or without a port
	Path    []byte // as sent: still escaped, and without the query
	Query   []byte // as sent, without the question mark
	Headers []Field
	Attrs   []Field
	Addr    netip.Addr // the client's, once trusted proxies are accounted for

	// Body is needed only if a matching rule has NeedsBody. One that is longer than MaxBody
	// yields no key, so there is no use in reading more than MaxBody+1 bytes.
	Body []byte

	// The node fills in the rest.
	Region   string
	Consumer string
	Plan     string
	Claims   map[string]string // of a verified JWT; nested names are joined by dots

	work workspace
}

// A Field is a header or an attribute. A name may come more than once.
type Field struct{ Name, Value []byte }

// is compares header names.
func (f *Field) is(name string) bool {
	return len(f.Name) == len(name) && scan.AnyCase(f.Name, name)
}

// Reset empties the request and keeps its memory.
func (r *Request) Reset() {
	*r = Request{Headers: r.Headers[:0], Attrs: r.Attrs[:0], work: r.work}
}

var rootPath = []byte("/")

// SetTarget sets Path and Query from a request target such as /search?q=tide.
// A whole URL also sets Host, since it outranks the Host header.
func (r *Request) SetTarget(target []byte) {
	r.Path, r.Query = scan.Cut(target, '?')
	if len(r.Path) == 0 || r.Path[0] == '/' {
		return
	}
	if _, rest, isURL := bytes.Cut(r.Path, []byte("://")); isURL {
		r.Host, r.Path = rest, rootPath
		if slash := bytes.IndexByte(rest, '/'); slash >= 0 {
			r.Host, r.Path = rest[:slash], rest[slash:]
		}
		r.Host = r.Host[bytes.LastIndexByte(r.Host, '@')+1:]
	}
}

// Header returns the first value of a header, whatever the case of its name, or nil.
func (r *Request) Header(name string) []byte {
	for i := range r.Headers {
		if r.Headers[i].is(name) {
			return r.Headers[i].Value
		}
	}
	return nil
}

// Attr returns the first value of an attribute, or nil.
func (r *Request) Attr(name string) []byte {
	for _, attr := range r.Attrs {
		if string(attr.Name) == name {
			return attr.Value
		}
	}
	return nil
}
