package rules

import (
	"bytes"

	"github.com/tidegate/tidegate/rules/internal/scan"
	"github.com/tidegate/tidegate/rules/internal/urlpath"
)

// A workspace is the memory that matching one request needs.
type workspace struct {
	readings urlpath.Readings
	pathRead bool
	values   scan.Values

	key        []byte
	candidates []int32
	nodes      []int32
	closed     []int // groups whose rule is found
}

// paths returns the readings of the path, which are worked out once for each match.
func (r *Request) paths() *urlpath.Readings {
	if !r.work.pathRead {
		r.work.readings.Read(r.Path)
		r.work.pathRead = true
	}
	return &r.work.readings
}

// tested returns the values that a condition on a field sees, valid until the next call.
// For a header, query or attr with no name, it returns the names that the request has.
func (r *Request) tested(f field) [][]byte {
	v := &r.work.values
	v.Reset()
	switch f.source {
	case fromHeader:
		for _, header := range r.Headers {
			if f.name == "" {
				v.AddFolded(header.Name)
			} else if header.is(f.name) {
				v.AddFolded(bytes.TrimSpace(header.Value))
			}
		}
	case fromQuery:
		r.addQuery(f.name, scan.Exact)
	case fromAttr:
		r.addAttrs(f.name)
	default:
		if value := r.single(f.source); len(value) > 0 && f.source.ignoresCase() {
			v.AddFolded(value)
		} else if len(value) > 0 {
			v.Add(value)
		}
	}
	return v.All
}

// keyed returns the values that the request gives for a part of a key, valid until the next call.
func (m Match) keyed(r *Request, f field) *scan.Values {
	v := &r.work.values
	v.Reset()
	switch f.source {
	case fromHeader:
		for _, header := range r.Headers {
			if header.is(f.name) {
				v.Add(header.Value)
			}
		}
	case fromCookie:
		for _, header := range r.Headers {
			if header.is("cookie") {
				v.AddCookies(header.Value, f.name)
			}
		}
	case fromQuery:
		r.addQuery(f.name, scan.AnyCase)
	case fromAttr:
		r.addAttrs(f.name)
	case fromJWT:
		v.Add(scan.Bytes(r.Claims[f.name]))
	case fromParam:
		v.Add(m.by.param(r, f.name))
		v.Unreadable = r.paths().Obscure
	case fromJSON, fromForm:
		r.addBody(f)
	default:
		v.Add(r.single(f.source))
	}
	return v
}

// single returns a value of which a request has at most one.
func (r *Request) single(s source) []byte {
	switch s {
	case fromConsumer:
		return scan.Bytes(r.Consumer)
	case fromPlan:
		return scan.Bytes(r.Plan)
	case fromMethod:
		return r.Method
	case fromHost:
		return hostName(r.Host)
	case fromPath:
		return r.Path
	}
	return nil
}

// hostName drops the port, the brackets of an IPv6 address and the dot of the DNS root.
func hostName(host []byte) []byte {
	if len(host) > 0 && host[0] == '[' {
		host, _ = scan.Cut(host[1:], ']')
	} else if name, port := scan.Cut(host, ':'); bytes.IndexByte(port, ':') < 0 {
		host = name
	}
	return bytes.TrimRight(host, ".")
}

func (r *Request) addQuery(name string, same scan.SameName) {
	r.work.values.AddQuery(r.Query, name, same)
	// No client should send a fragment. Some servers cut it off and some do not.
	if query, _, found := bytes.Cut(r.Query, []byte("#")); found {
		r.work.values.AddQuery(query, name, same)
	}
}

func (r *Request) addAttrs(name string) {
	for _, attr := range r.Attrs {
		if name == "" {
			r.work.values.Add(attr.Name)
		} else if string(attr.Name) == name {
			r.work.values.Add(attr.Value)
		}
	}
}

func (r *Request) addBody(f field) {
	v := &r.work.values
	switch encoding := r.Header("content-encoding"); {
	case len(r.Body) > MaxBody, len(encoding) > 0 && !scan.AnyCase(encoding, "identity"):
		v.Unreadable = true
	case f.source == fromJSON:
		v.AddJSON(r.Body, f.name)
	default:
		v.AddForm(r.Body, r.Header("content-type"), f.name)
	}
}
