package rules

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/rules/yamlfile"
)

// fitOf tries a condition both as a match and as an exception.
func fitOf(t *testing.T, condition string, req *Request) fit {
	t.Helper()
	s := mustParse(t, file("name: in, limit: 1/s, match: "+condition, "name: out, limit: 1/s, except: "+condition))
	f, ok := map[string]fit{"out": misses, "in out": mayFit, "in": mustFit}[matched(s, req)]
	if !ok {
		t.Fatalf("%s excepts %s but does not match it", condition, req.Path)
	}
	return f
}

func TestPaths(t *testing.T) {
	for _, c := range []struct{ field, pattern, must, may, miss string }{
		{
			"path", "/login", "/login /login?next=/x http://example.com/login",
			`/Login /login/ //login /login// /./login /x/../login /../login /%6cogin /%4Cogin /x/%2e%2E/login /x%2f..%2flogin
			/login;jsessionid=1 /x/..;/login /x\..\login /login#x /x//../login /login/%2e%2e/.. /logın login /a/..%2f.;/\#`,
			"/ /logins /login/x /x/login /log%2fin /login% /login/../x /%256cogin",
		},
		{"path", "/api/login", "/api/login", "/api//login //api/login /api//../login", "/api /login"},
		{
			"path", "/api/*", "/api /api/ /api/Users/7 /api/a%20b /api/a/../b /api//x",
			"/API/x /api/../admin /API/../admin /api/%2e%2e/admin /api/..%2fadmin /api/..;/admin /api%2f../x /x/../api/y //api/x /api/..\\x",
			"/ /apis /x/api",
		},
		{"path", "/api*", "/api /apiv2 /api/x/y", "/ApiV2/x", "/ap /x/api"},
		{"path", "/users/{id}", "/users/7 /users/Bob", "/users/7/ /users/a%2Fb /x/../users/a%2Fb /users/..", "/users /users/ /users/7/x"},
		{"path", "/a/*/c.*x", "/a/b/c.x /a/b/c.phpx", "/a/b/C.X", "/a/c.x /a/b/b/c.x /a/b/c.x/y"},
		{"path", "/Docs/", "/Docs/", "/Docs /docs/", "/Docs/x"},
		{"path", "/café", "/caf%C3%A9", "/CAF%C3%89 /café", "/cafe"},
		{"path", "/a%2Fb", "", "/a%2Fb /a%2fb", "/a/b"},
		{"path", "/", "/ /?a http://example.com", "// /x/..", "/x"},
		{"path", "/*", "/ /x/../.. *", "", ""},
		{"path_regex", `^/v\d+/Items$`, "/v1/Items", "/v1/items /v1/Items/ /x/../v22/%49tems", "/v/Items /x/v1/Items"},
		{"path_regex", `\.png$`, "/a/b.png", "/a/b.PNG /admin;.png", "/a.png/b"},
		{"path_regex", `^/feed/$`, "/feed/", "/feed //feed", "/feeds"},
		{"path_regex", `^/public/`, "/public/x /public/", "/public/../x", "/public /x"},
	} {
		for want, targets := range map[fit]string{mustFit: c.must, mayFit: c.may, misses: c.miss} {
			for target := range strings.FieldsSeq(targets) {
				expect(t, c.pattern+" on "+target, fitOf(t, fmt.Sprintf("{%s: '%s'}", c.field, c.pattern), get(target)), want)
			}
		}
	}
}

func TestConditions(t *testing.T) {
	for _, c := range []struct {
		condition string
		req       *Request
		want      fit
	}{
		{"{}", get("/"), mustFit},
		{"{path: /*}", &Request{}, misses},
		{"{path_regex: '.*'}", &Request{}, misses},
		{"{methods: [post, PUT]}", request("POST /"), mustFit},
		{"{methods: POST}", get("/"), misses},
		{"{methods: POST, path: /a}", request("POST /b"), misses},
		{"[{methods: POST}, {path: /a}]", get("/a"), mustFit},
		{"{path: /a/*, path_regex: x$}", get("/a/y"), misses},
		{"{host: API.example.com}", get("/", "Host: api.Example.com.:8443"), mustFit},
		{"{host: '*.example.com'}", get("/", "Host: a.b.example.com"), mustFit},
		{"{host: '*.example.com'}", get("/", "Host: example.com"), misses},
		{"{host: '[::1]'}", get("/", "Host: [::1]:80"), mustFit},
		{"{host: a.test}", get("http://user@a.test/x"), mustFit},
		{"{headers: {User-Agent: '*bot*'}}", get("/", "user-agent: A Bot/1"), mustFit},
		{"{headers: {X-A: '*'}}", get("/", "X-A: "), mustFit},
		{"{headers: {X-A: '?*'}}", get("/", "X-A: "), misses},
		{"{headers: {X-A: '*'}}", get("/"), misses},
		{"{headers: {X-A: yes}}", get("/", "X-A: no", "X-A: yes"), mayFit},
		{"{headers: {X-A: 1, X-B: 2}}", get("/", "X-A: 1"), misses},
		{"{query: {q: a b}}", get("/?x&%71=a+b"), mustFit},
		{"{query: {q: a}}", get("/?q=A&Q=a"), misses},
		{"{query: {q: a}}", get("/?q=a&q=b"), mayFit},
		{"{query: {q: a}}", get("/?q=a#b"), mayFit},
		{"{query: {v: 010}}", get("/?v=010"), mustFit},
		{"{ip: 192.0.2.0/24}", get("/", "addr: ::ffff:192.0.2.9"), mustFit},
		{"{ip: '::ffff:192.0.2.0/120'}", get("/"), mustFit},
		{"{ip: [10.0.0.1, 'fe80::/10']}", get("/", "addr: fe80::1%eth0"), mustFit},
		{"{ip: 10.0.0.0/8}", get("/"), misses},
		{"{ip: 0.0.0.0/0}", get("/", "addr: none"), misses},
		{"{consumer: '*'}", get("/"), misses},
		{"{consumer: [a, b, c, d, e, 'f*'], plan: pro}", get("/", "consumer: e", "plan: pro"), mustFit},
		{"{consumer: [a, b, c, d, e, 'f*']}", get("/", "consumer: fred"), mustFit},
		{"{attrs: {domain: edge}}", get("/", "attr.domain: edge"), mustFit},
		{"{attrs: {domain: edge}}", get("/", "attr.domain: Edge"), misses},
	} {
		expect(t, c.condition, fitOf(t, c.condition, c.req), c.want)
	}
}

func TestGroups(t *testing.T) {
	s := mustParse(t, file(
		"name: trial, group: g, limit: 1/s, match: {path: /trial}, action: shadow, regions: {eu: {action: reject}}",
		"name: cheap, group: g, limit: 9/s, match: {path: /static/*}, except: {path: /static/big}",
		"name: keyed, group: g, limit: 5/s, key: 'json:id', on_missing: skip",
		"name: rest, group: g, limit: 1/s",
		"name: apart, limit: 1/s",
	))
	for _, c := range []struct {
		req  *Request
		want string
	}{
		{get("/static/a"), "cheap apart"},
		{get("/static/big"), "keyed rest apart"},
		{get("/static/BIG"), "cheap keyed rest apart"},
		{get("/static/../admin"), "cheap keyed rest apart"},
		{get("/", `body: {"id": 1}`), "keyed apart"},
		{get("/trial"), "trial keyed rest apart"},
		{get("/trial", "region: eu-west-1"), "trial apart"},
	} {
		expect(t, string(c.req.Path), matched(s, c.req), c.want)
	}
}

func TestReusedRequestKeepsNothing(t *testing.T) {
	s := mustParse(t, file("name: a, limit: 1/s, match: {path: /a}", "name: b, limit: 1/s, match: {path: /b}"))
	req := get("/A", "X: y", "consumer: c")
	expect(t, "first", matched(s, req), "a")
	req.Path[1] = 'b'
	expect(t, "after the buffer changed", matched(s, req), "b")
	req.Reset()
	expect(t, "after Reset", fmt.Sprint(matched(s, req), req.Headers, req.Consumer), "[]")
}

func TestMatcher(t *testing.T) {
	root, _ := yamlfile.Parse("routes.yaml", []byte("{host: a.test, path: /v1/*}"))
	m := DecodeMatcher(&yamlfile.Decoder{}, root)
	expect(t, "fitting", m.Matches(get("/v1/x", "Host: a.test")), true)
	expect(t, "other path", m.Matches(get("/v2/x", "Host: a.test")), false)
	expect(t, "nil", (*Matcher)(nil).Matches(get("/")), true)
}
