package accesslog

import (
	"bytes"

	"github.com/valyala/fastjson"
)

// A meaning is what a JSON field holds.
type meaning uint8

const (
	asOther meaning = iota
	asTime
	asStartTime // preferred to asTime, which may be when the line was written
	asPeer
	asClient // preferred to asPeer, which may be a load balancer
	asMethod
	asHost
	asPath
	asTarget // preferred to asPath, which may lack the query
	asQuery
	asRequest
	asStatus
	asConsumer
	asPlan
	asUserAgent
	asReferer
	asForwardedFor
	asHeaders
	meanings
)

// meaningOf knows the names that tidegate, nginx, Caddy, Traefik, Envoy and Kong give their fields,
// in lower case and without separators.
var meaningOf = func() map[string]meaning {
	byName := make(map[string]meaning)
	for m, names := range [meanings][]string{
		asTime:         {"time", "ts", "timestamp", "timelocal", "timeiso8601", "datetime", "date"},
		asStartTime:    {"starttime", "startutc", "startedat", "msec"},
		asPeer:         {"remoteaddr", "remoteip", "remoteaddress", "downstreamremoteaddress", "clientaddr", "addr", "sourceip"},
		asClient:       {"client", "clientip", "clienthost", "ip"},
		asMethod:       {"method", "requestmethod", "httpmethod"},
		asHost:         {"host", "httphost", "requesthost", "authority"},
		asPath:         {"path", "uri", "url"},
		asTarget:       {"target", "requesturi", "requestpath", "requesturl"},
		asQuery:        {"query", "args", "querystring"},
		asRequest:      {"request", "httprequest", "response"},
		asStatus:       {"status", "statuscode", "responsecode", "downstreamstatus"},
		asConsumer:     {"consumer", "remoteuser", "user", "userid", "clientusername"},
		asPlan:         {"plan"},
		asUserAgent:    {"useragent", "agent", "requestuseragent"},
		asReferer:      {"referer", "referrer", "httpreferrer"},
		asForwardedFor: {"xforwardedfor"},
		asHeaders:      {"headers"},
	} {
		for _, name := range names {
			byName[name] = meaning(m)
		}
	}
	return byName
}()

// maxFieldNames bounds the field names whose meaning is remembered.
const maxFieldNames = 1024

type jsonParser struct {
	fastjson.Parser
	values  [meanings][]byte
	numbers []byte
	known   map[string]meaning
}

func (p *jsonParser) meaning(name []byte) meaning {
	m, ok := p.known[string(name)]
	if ok {
		return m
	}
	m = meaningOf[string(bytes.Map(func(r rune) rune {
		if r == '_' || r == '-' || r == '@' {
			return -1
		}
		return r
	}, bytes.ToLower(name)))]
	if p.known == nil || len(p.known) == maxFieldNames {
		p.known = make(map[string]meaning)
	}
	p.known[string(name)] = m
	return m
}

func (r *Reader) parseJSON(line []byte) error {
	p, e := &r.json, &r.entry
	root, err := p.ParseBytes(line)
	if err != nil {
		return errJSON
	}
	p.values, p.numbers = [meanings][]byte{}, p.numbers[:0]
	p.collect(root, e, true)

	v := &p.values
	var ok bool
	if e.At, ok = r.clock.parse(either(v[asStartTime], v[asTime])); !ok {
		return errTime
	}
	if (v[asClient] == nil || !e.setAddress(v[asClient])) && !e.setAddress(v[asPeer]) {
		return errAddress
	}
	e.Host, e.Query = v[asHost], bytes.TrimPrefix(v[asQuery], []byte("?"))
	if !e.setRequestLine(v[asRequest]) {
		e.Method = either(v[asMethod], defaultMethod)
		e.setTarget(either(v[asTarget], either(v[asPath], defaultPath)))
	}
	e.setStatus(v[asStatus])
	e.Consumer, e.Plan = r.names.intern(v[asConsumer]), r.names.intern(v[asPlan])
	e.addHeader(userAgent, v[asUserAgent])
	e.addHeader(referer, v[asReferer])
	e.addHeader(forwardedFor, v[asForwardedFor])
	return nil
}

var defaultMethod, defaultPath = []byte("GET"), []byte("/")

func either(preferred, other []byte) []byte {
	if preferred != nil {
		return preferred
	}
	return other
}

// collect keeps the first value for each meaning, and adds headers to e if withHeaders is set.
func (p *jsonParser) collect(object *fastjson.Value, e *Entry, withHeaders bool) {
	object.GetObject().Visit(func(name []byte, value *fastjson.Value) {
		switch m, nested := p.meaning(name), value.Type() == fastjson.TypeObject; {
		case nested && m == asRequest:
			p.collect(value, e, string(name) != "response")
		case nested && m == asHeaders && withHeaders:
			value.GetObject().Visit(func(name []byte, value *fastjson.Value) { e.addHeader(name, p.text(value)) })
		case m == asOther:
			if header := headerName(name); header != nil {
				e.addHeader(header, p.text(value))
			}
		case p.values[m] == nil:
			if text := p.text(value); stated(text) {
				p.values[m] = text
			}
		}
	})
}

// headerName turns nginx's http_x_api_key and Traefik's request_X-Api-Key into a header's name, in
// place. It returns nil for any other field.
func headerName(field []byte) []byte {
	if name, ok := bytes.CutPrefix(field, []byte("request_")); ok && len(name) > 0 && name[0] <= 'Z' {
		return name
	}
	name, ok := bytes.CutPrefix(field, []byte("http_"))
	if !ok {
		return nil
	}
	for i := range name {
		if name[i] == '_' {
			name[i] = '-'
		}
	}
	return name
}

// text returns a string, a number as it was written, or the first of a list of strings.
func (p *jsonParser) text(value *fastjson.Value) []byte {
	switch value.Type() {
	case fastjson.TypeNumber:
		start := len(p.numbers)
		p.numbers = value.MarshalTo(p.numbers)
		return p.numbers[start:]
	case fastjson.TypeArray:
		return value.GetStringBytes("0")
	default:
		return value.GetStringBytes()
	}
}
