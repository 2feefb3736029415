package accesslog

import (
	"bytes"
	"net/netip"
	"unsafe"
)

var (
	space        = []byte(" ")
	referer      = []byte("Referer")
	userAgent    = []byte("User-Agent")
	forwardedFor = []byte("X-Forwarded-For")

	// quotedHeaders follow the size: two in the combined format, and a third in nginx's "main".
	quotedHeaders = [][]byte{referer, userAgent, forwardedFor}
)

// parseCombined reads: [host:port] address ident user [time] "request" status size "referer" "agent"
func (r *Reader) parseCombined(line []byte) error {
	e := &r.entry
	who, rest, _ := bytes.Cut(line, []byte(" ["))
	stamp, rest, ok := bytes.Cut(rest, []byte("]"))
	if !ok {
		return errFormat
	}
	first, who, _ := bytes.Cut(who, space)
	if bytes.Count(who, space) > 1 {
		if second, others, _ := bytes.Cut(who, space); e.setAddress(second) {
			e.Host, who = first, others
		}
	}
	if e.Host == nil && !e.setAddress(first) {
		return errAddress
	}
	_, user, _ := bytes.Cut(who, space)
	e.Consumer = r.names.intern(user)
	if e.At, ok = r.clock.parse(stamp); !ok {
		return errTime
	}
	request, rest := nextQuoted(rest)
	if !e.setRequestLine(request) {
		return errRequest
	}
	status, _, _ := bytes.Cut(bytes.TrimLeft(rest, " "), space)
	e.setStatus(status)
	for _, name := range quotedHeaders {
		var value []byte
		value, rest = nextQuoted(rest)
		e.addHeader(name, value)
	}
	return nil
}

// nextQuoted returns the next quoted field, which ends with the line if that was cut short.
func nextQuoted(text []byte) (field, rest []byte) {
	_, text, _ = bytes.Cut(text, []byte(`"`))
	for end := 0; ; end++ {
		quote := bytes.IndexByte(text[end:], '"')
		if quote < 0 {
			return text, nil
		}
		end += quote
		if backslashes := end - len(bytes.TrimRight(text[:end], `\`)); backslashes%2 == 0 {
			return text[:end], text[end+1:]
		}
	}
}

func (e *Entry) setRequestLine(line []byte) bool {
	method, target, _ := bytes.Cut(line, space)
	if end := bytes.LastIndex(target, []byte(" HTTP/")); end >= 0 {
		target = target[:end]
	}
	e.Method = method
	e.setTarget(target)
	return len(e.Path) > 0
}

// setTarget also takes a whole URL.
func (e *Entry) setTarget(target []byte) {
	if len(target) > 0 && target[0] != '/' {
		if _, rest, ok := bytes.Cut(target, []byte("://")); ok {
			if slash := bytes.IndexByte(rest, '/'); slash >= 0 {
				e.Host, target = rest[:slash], rest[slash:]
			} else {
				e.Host, target = rest, []byte("/")
			}
		}
	}
	query := e.Query
	if e.SetTarget(target); e.Query == nil {
		e.Query = query // from a field of its own
	}
}

// setAddress takes an address with or without a port.
func (e *Entry) setAddress(text []byte) bool {
	if port := bytes.LastIndexByte(text, ':'); port > 0 && (text[port-1] == ']' || bytes.IndexByte(text, ':') == port) {
		text = bytes.Trim(text[:port], "[]")
	}
	text, _, _ = bytes.Cut(text, []byte("%"))
	addr, err := netip.ParseAddr(view(text))
	if err == nil {
		e.Addr = addr.Unmap()
	}
	return err == nil
}

func (e *Entry) setStatus(digits []byte) {
	if status, ok := whole(digits); ok && len(digits) == 3 {
		e.Status = int(status)
	}
}

// view lends text to a function that takes a string and does not keep it.
func view(text []byte) string { return unsafe.String(unsafe.SliceData(text), len(text)) }
