package rules

import (
	"bytes"
	"net/netip"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func keyed(t failer, fields string) *Set {
	t.Helper()
	return mustParse(t, file("name: r, limit: 1/s, "+fields))
}

func keyOf(s *Set, req *Request) ([]byte, KeyResult) { return s.Match(req, nil)[0].AppendKey(nil, req) }

func post(body string, details ...string) *Request {
	return request("POST /", append(details, "body: "+body)...)
}

const multipartType = `Content-Type: multipart/form-data; boundary="XX"`

func multipart(names ...string) (body string) {
	for _, pair := range names {
		name, value, _ := strings.Cut(pair, "=")
		body += "--XX\r\nContent-Disposition: form-data; name=\"" + name + "\"\r\n\r\n" + value + "\r\n"
	}
	return body + "--XX--\r\n"
}

func TestEverySpellingOfAKeyIsTheBucketOfItsName(t *testing.T) {
	for _, c := range []struct {
		fields, name string
		requests     []*Request
	}{
		{"key: ip", "192.0.2.1", []*Request{get("/"), get("/", "addr: ::ffff:192.0.2.1"), get("/", "addr: ::ffff:c000:201")}},
		{"key: ip", "2001:db8::/64", []*Request{get("/", "addr: 2001:db8::1"), get("/", "addr: 2001:DB8:0:0:ffff::2%eth0")}},
		{"key: ip, ipv4_prefix: 24", "192.0.2.200", []*Request{get("/")}},
		{"key: none", "anything", []*Request{get("/"), get("/x", "addr: none")}},
		{"key: consumer", "acme", []*Request{get("/", "consumer: acme")}},
		{"key: method", "GET", []*Request{get("/"), request("get /")}},
		{"key: host", "A.test:80", []*Request{get("/", "Host: a.TEST.:8080")}},
		{"key: path", "/api/login", []*Request{get("/api//login"), get("//api/login/"), get("/API/x/../%6cogin;1?q")}},
		{"key: 'header:X-User'", "alice", []*Request{get("/", "x-user:  alice "), get("/", "X-User: alice", "X-USER: alice")}},
		{"key: 'header:Authorization'", "Bearer T", []*Request{get("/", "Authorization: bEARER   T")}},
		{"key: 'query:user'", "a b", []*Request{get("/?user=a+b"), get("/?x&%75ser=a%20b"), get("/?User=a+b")}},
		{"key: 'cookie:sid'", "a+b", []*Request{get("/", `Cookie: x=1; sid="a+b"`), get("/", "Cookie: x=1", "cookie: sid=a%2Bb")}},
		{"key: 'jwt:org'", "acme", []*Request{get("/", "jwt.org: acme")}},
		{"key: 'attr:user'", "alice", []*Request{get("/", "attr.user: alice")}},
		{"key: 'param:id', match: {path: [/x, '/u/{id}/*']}", "Bob", []*Request{get("/u/bob"), get("/U//%42ob/posts")}},
		{"key: 'param:id', match: {path: '/v{id}.json'}", "7", []*Request{get("/v7.json")}},
		{"key: 'form:user'", "a@b", []*Request{post("p=1&user=a%40b"), post(multipart("p=1", "user=a@b"), multipartType)}},
		{"key: 'json:id'", "42", []*Request{post(`{"id":42}`), post(`{"id": "42"}`), post(`{"id":4.2e1 }`)}},
		{"key: 'json:user.name'", "é😀", []*Request{
			post(`{"name": "x", "list": [{"user": {"name": "y"}}], "s": "\"user\":{", "user": {"a": {"name": "z"}, "name": "é😀"}}`),
			post("\ufeff " + `{"\u0055ser": {"NAME": "\u00e9\ud83d\ude00"}}`),
			post(`{"n": NaN, "uſer": {"name": "é😀"}} trailing`),
		}},
		{"key: 'json:email', ignore_case: true", "al@x.test", []*Request{post(`{"email": " Al@X.test\n"}`)}},
		{"key: [ip, 'header:A', 'query:b']", "192.0.2.1,x,y,z", []*Request{get("/?b=y,z", "A: x")}},
	} {
		s := keyed(t, c.fields)
		name, buf := []byte(c.name), make([]byte, 0, 256)
		want := s.Rules[0].Key.AppendNamed(nil, name)
		for i, req := range c.requests {
			if got, result := keyOf(s, req); result != KeyFound || !bytes.Equal(got, want) {
				t.Errorf("%s, request %d: got %q (%d), want %q", c.fields, i, got, result, want)
			}
			m := s.Match(req, nil)[0]
			expect(t, c.fields+" allocations", testing.AllocsPerRun(10, func() {
				m.AppendKey(buf, req)
				m.Rule.Key.AppendLabel(buf, m.Rule.Key.AppendNamed(buf[128:128], name))
			}), 0)
		}
	}
}

func TestKeysThatCannotBeRead(t *testing.T) {
	var (
		missing    = [3]KeyResult{KeyByAddress, KeySkipped, KeyRequired}
		unreadable = [3]KeyResult{KeyByAddress, KeyByAddress, KeyRequired}
		ambiguous  = [3]KeyResult{KeyAmbiguous, KeyAmbiguous, KeyAmbiguous}
	)
	for i, c := range []struct {
		key  string
		req  *Request
		want [3]KeyResult // by on_missing
	}{
		{"'header:K'", get("/"), missing},
		{"'header:K'", get("/", "K: "), missing},
		{"[path, consumer]", get("/"), missing},
		{"'jwt:sub'", get("/"), missing},
		{"'json:u'", post(""), missing},
		{"'json:u'", post(`{"u": null, "v": {"u": 1}}`), missing},
		{"ip", get("/", "addr: none"), [3]KeyResult{KeySkipped, KeySkipped, KeyRequired}},
		{"'json:u'", post(`{"u": ["a"]}`), unreadable},
		{"'json:u'", post(`[{"u": "a"}]`), unreadable},
		{"'json:u'", post("{\x00\"\x00u\x00"), unreadable},
		{"'json:u'", post(`{"u": "a"}` + strings.Repeat(" ", MaxBody)), unreadable},
		{"'form:u'", post("u=a", "Content-Encoding: gzip"), unreadable},
		{"'form:u'", post("--XX\n", multipartType), unreadable},
		{"'cookie:u'", get("/", "Cookie: u=a; u=b"), unreadable},
		{"'header:K'", get("/", "K: a", "k: b"), ambiguous},
		{"'query:u'", get("/?u=&u=b"), ambiguous},
		{"'query:u'", get("/?u=a#b"), ambiguous},
		{"'json:u'", post(`{"u": "a", "U": "b"}`), ambiguous},
		{"'json:u.v'", post(`{"u": {"v": 1}, "u": {"v": 2}}`), ambiguous},
		{"'form:u'", post(multipart("u=a", "u=b"), multipartType), ambiguous},
		{"[consumer, 'form:u']", post("u=a&%75=b"), ambiguous},
	} {
		for onMissing, want := range c.want {
			s := keyed(t, "key: "+c.key+", on_missing: "+OnMissing(onMissing).String())
			var wantKey []byte
			if want == KeyByAddress {
				wantKey = s.Rules[0].Key.AppendAddress(nil, c.req.Addr)
			}
			if key, got := keyOf(s, c.req); got != want || !bytes.Equal(key, wantKey) {
				t.Errorf("case %d, %s, on_missing %s: got %q (%d), want %d", i, c.key, OnMissing(onMissing), key, got, want)
			}
		}
	}
}

func TestStrangersNeverShareABucket(t *testing.T) {
	s := keyed(t, "key: ['query:a', 'query:b', ip]")
	rapid.Check(t, func(t *rapid.T) {
		seen := map[string]string{}
		for range 50 {
			const pieces = "a , t %00 %01 4 ? 192.0.2.1"
			addr := pick(t, "192.0.2.1 192.0.2.2 2001:db8:: 2001:db8:0:1::")
			who := pick(t, "a a a c") + "=" + some(t, 3, "", pieces) + "&b=" + some(t, 3, "", pieces)
			key, result := keyOf(s, get("/?"+who, "addr: "+addr))
			if result == KeyByAddress {
				who = ""
			}
			if other, ok := seen[string(key)]; ok && other != who+" "+addr {
				t.Fatalf("%s and %s %s share %q", other, who, addr, key)
			}
			seen[string(key)] = who + " " + addr
		}
	})
}

// Counts on disk and on other nodes are filed under these.
func TestStoredFormsAreStable(t *testing.T) {
	s := keyed(t, "key: [ip, 'header:X-A'], ipv6_prefix: 48, regions: {eu: {scope: region, limit: 5/day, timezone: Europe/Paris}}")
	r := s.Rules[0]
	expect(t, "key", string(r.Key.AppendNamed(nil, []byte("192.0.2.1,ab"))), "4\xc0\x00\x02\x01t\x00\x00\x00\x02ab")
	expect(t, "stand-in", string(r.Key.AppendAddress(nil, netip.MustParseAddr("2001:db8:1:2::"))), "?6\x20\x01\x0d\xb8\x00\x01"+strings.Repeat("\x00", 10))
	expect(t, "counter", r.Policy("", "").Counter, "r ip/32/48,header:x-a token-bucket second")
	expect(t, "regional counter", r.Policy("eu", "").Counter, "r ip/32/48,header:x-a fixed-window day@Europe/Paris region:eu")
}

func TestLabels(t *testing.T) {
	const secret = "sk-live-0123456789abcdef"
	for _, c := range []struct{ key, name, want string }{
		{"ip", "203.0.113.9", "203.0.113.9"},
		{"ip", "2001:db8::7", "2001:db8::/64"},
		{"ip", "alice", "alice"},
		{"ip", secret, "sk-l***"},
		{"none", "", "(all)"},
		{"[consumer, path]", "acme,/A/", "acme,/a"},
		{"'json:email'", "a\x1b[2J\n\xff", "a\ufffd[2J\ufffd\ufffd"},
		{"'header:User-Agent'", strings.Repeat("x", 200), strings.Repeat("x", longestLabel) + "..."},
		{"'header:X-API-Key'", secret, "sk-l***"},
		{"'header:X-User-Token'", "short", "***"},
		{"'header:X-Unheard-Of'", "short", "***"},
		{"'cookie:user'", "short", "***"},
		{"[consumer, 'query:k']", "acme,short", "acme,***"},
	} {
		k := keyed(t, "key: "+c.key).Rules[0].Key
		got := string(k.AppendLabel(nil, k.AppendNamed(nil, []byte(c.name))))
		if strings.HasSuffix(c.want, "***") {
			got = got[:len(got)-4]
		}
		expect(t, c.key, got, c.want)
	}
	k := keyed(t, "key: 'header:X-API-Key'").Rules[0].Key
	expect(t, "stand-in", string(k.AppendLabel(nil, k.AppendAddress(nil, netip.MustParseAddr("192.0.2.1")))), "ip:192.0.2.1")
}

func TestCostOfARequest(t *testing.T) {
	cost := keyed(t, "cost: {request_header: X-Cost}").Rules[0].Policy("", "").Cost
	for headers, want := range map[string]int64{
		"Other: 5": 1, "x-cost: 7": 7, "X-Cost: 0": 1, "X-Cost: -3": 1, "X-Cost: 2.5": 1, "X-Cost: ten": 1,
		"X-Cost: 2|X-Cost: 9": 9, "X-Cost: 9, 2": 9, "X-Cost: 99999999999999999999999": MaxCount + 1,
	} {
		expect(t, headers, cost.Of(get("/", strings.Split(headers, "|")...)), want)
	}
}

func FuzzRequest(f *testing.F) {
	s := mustParse(f, file(
		"name: a, limit: 1/s, match: {path: '/u/x{id}y/*'}, key: ['param:id', path, host]",
		"name: b, limit: 1/s, match: {path_regex: '^/u/$', query: {u: 'a*'}}, key: 'query:u'",
		"name: c, limit: 1/s, key: 'json:u.v', ignore_case: true",
		"name: d, limit: 1/s, key: 'form:u'",
		"name: e, limit: 1/s, key: [ip, 'cookie:u', 'header:Authorization']",
	))
	f.Add("/u/x1y/../%2e;?u=a#", "u=1", `{"u":{"v":"\ud83d"}}`)
	f.Add("http://h/u/", "multipart/form-data; boundary=XX", multipart("u=a"))
	f.Fuzz(func(t *testing.T, target, header, body string) {
		req := get(target, "Host: "+header, "Cookie: "+header, "Content-Type: "+header, "Authorization: "+header, "body: "+body)
		for _, m := range s.Match(req, nil) {
			key, _ := m.AppendKey(nil, req)
			for _, key := range [][]byte{key, m.Rule.Key.AppendNamed(nil, []byte(header))} {
				if label := m.Rule.Key.AppendLabel(nil, key); !utf8.Valid(label) || bytes.ContainsAny(label, "\r\n\x1b") {
					t.Errorf("%s has the label %q", m.Rule.Name, label)
				}
			}
		}
		expect(t, "the body", string(req.Body), body)
	})
}
