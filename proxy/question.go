package proxy

import (
	"cmp"

	"github.com/tidegate/tidegate/node"
	"github.com/tidegate/tidegate/proxy/internal/http1"
)

const (
	forwardedFor   = "X-Forwarded-For"
	forwardedHost  = "X-Forwarded-Host"
	forwardedProto = "X-Forwarded-Proto"
)

// writeHead starts the question: the client's first line and fields, less those
// for this hop, and with tidegate's own.
func (x *exchange) writeHead() {
	req := &x.req
	q := append(append(x.question[:0], req.Method...), ' ')
	q = append(append(q, req.Target...), " HTTP/1.1\r\n"...)
	if host := x.route.UpstreamHost; host != "" || len(req.Host) == 0 {
		q = http1.AppendField(q, "Host", cmp.Or(host, x.route.authority))
	} else {
		q = http1.AppendField(q, "Host", req.Host)
	}
	for i := range req.Head.Fields {
		if f := &req.Head.Fields[i]; x.passesOn(f) {
			q = http1.AppendField(q, f.Name, f.Value)
		}
	}
	q = x.appendForwarded(q)
	if consumer := x.decision.Consumer; consumer != "" {
		q = http1.AppendField(q, node.ConsumerHeader, consumer)
	}
	if plan := x.decision.Plan; plan != "" {
		q = http1.AppendField(q, node.PlanHeader, plan)
	}
	if x.wantsWebSocket() {
		q = append(q, "Connection: Upgrade\r\nUpgrade: websocket\r\n"...)
	}
	x.question = http1.AppendFraming(q, req.Head.Length)
}

func (x *exchange) passesOn(f *http1.Field) bool {
	switch f.Kind {
	case http1.Other:
		// A cost cannot be read from a compressed answer.
		return !isReserved(f.Name) && !(f.Is("Accept-Encoding") && x.decision.ReadsBody())
	case http1.Expect:
		return !http1.EqualFold(f.Value, "100-continue") // which has been met
	}
	return false
}

// isReserved reports whether only tidegate may set a field. Many frameworks
// read X_Forwarded_For as X-Forwarded-For, so any separator counts.
func isReserved(name []byte) bool {
	var dashed [24]byte
	if name[0]|0x20 != 'x' || len(name) > len(dashed) {
		return false
	}
	for i, c := range name {
		if dashed[i] = c; c == '_' || c == '.' {
			dashed[i] = '-'
		}
	}
	for _, reserved := range [...]string{forwardedFor, forwardedHost, forwardedProto, node.ConsumerHeader, node.PlanHeader} {
		if http1.EqualFold(dashed[:len(name)], reserved) {
			return true
		}
	}
	return false
}

// appendForwarded builds on what a trusted proxy said, and replaces what anyone else did.
func (x *exchange) appendForwarded(q []byte) []byte {
	var earlier http1.Fields
	if x.proxy.node.Trusts(x.client.Addr()) {
		earlier = x.req.Head.Fields
	}
	q = append(q, forwardedFor+": "...)
	for i := range earlier {
		if f := &earlier[i]; f.Is(forwardedFor) && len(f.Value) > 0 {
			q = append(append(q, f.Value...), ", "...)
		}
	}
	q = append(append(q, x.client.AddrText()...), "\r\n"...)
	if proto := earlier.Peek(forwardedProto); len(proto) > 0 {
		q = http1.AppendField(q, forwardedProto, proto)
	} else {
		q = http1.AppendField(q, forwardedProto, x.client.Scheme())
	}
	if host := earlier.Peek(forwardedHost); len(host) > 0 {
		q = http1.AppendField(q, forwardedHost, host)
	} else if len(x.req.Host) > 0 {
		q = http1.AppendField(q, forwardedHost, x.req.Host)
	}
	return q
}

// wantsWebSocket allows no other upgrade: one to HTTP/2 would open a tunnel for
// requests that no rule sees.
func (x *exchange) wantsWebSocket() bool {
	head := &x.req.Head
	return head.Upgrade && head.Length <= 0 && head.Length != http1.Chunked &&
		x.ctx.Request.Header.IsHTTP11() && http1.EqualFold(head.Fields.Peek("Upgrade"), "websocket")
}

// endHead ends the question's head, and adds what has been read of the body.
func (x *exchange) endHead() {
	q := append(x.question, "\r\n"...)
	x.question = x.appendRequestBody(q, x.req.Body)
}

// appendRequestBody appends the piece of the body that was read last.
func (x *exchange) appendRequestBody(dst, piece []byte) []byte {
	if x.req.Head.Length != http1.Chunked {
		return append(dst, piece...)
	}
	if dst = http1.AppendChunk(dst, piece); !x.req.BodyEnded() {
		return dst
	}
	received, _ := http1.ParseFields(nil, x.ctx.Request.Header.TrailerHeader()) // a bad line ends them
	var trailer http1.Fields
	for _, f := range received {
		if x.passesOn(&f) {
			trailer = append(trailer, f)
		}
	}
	return http1.AppendLastChunk(dst, trailer)
}
