package rules

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// A layout is a way in which many rules differ, with a request that matches only rule 7.
type layout struct {
	name  string
	match func(i int) string
	req   *Request
}

func numbered(format string) func(int) string {
	return func(i int) string { return fmt.Sprintf(format, i) }
}

var layouts = []layout{
	{"path", numbered("path: /api/v1/r%d/*"), get("/api/v1/r7/items/42")},
	{"odd path", numbered("path: /api/v1/r%d/*"), get("/API/v1//x/../r7/a%2Fb")},
	{"param", numbered("path: '/t/{id}/r%d'"), get("/t/acme/r7")},
	{"prefix", numbered("path: /r%d-*"), get("/r7-x/y")},
	{"regex", numbered(`path_regex: '^/r%d/\d+$'`), get("/r7/42")},
	{"host", numbered("host: h%d.example.com, path: /api/*"), get("/api/x", "Host: h7.example.com")},
	{"wild host", numbered("host: '*.h%d.example.com'"), get("/", "Host: www.h7.example.com")},
	{"header", numbered("headers: {X-Tenant: t%d}"), get("/", "Accept: */*", "X-Tenant: t7")},
	{"header name", numbered("headers: {X-%d: '*'}"), get("/", "Accept: */*", "X-7: 1")},
	{"query", numbered("query: {op: o%d}"), get("/?a=1&op=o7")},
	{"attrs", numbered("attrs: {domain: edge, route: r%d}"), get("/", "attr.domain: edge", "attr.route: r7")},
	{"attr name", numbered("attrs: {domain: edge, k%d: '*'}"), get("/", "attr.domain: edge", "attr.k7: x")},
	{"consumer", numbered("consumer: c%d"), get("/", "consumer: c7")},
	{"ip", func(i int) string { return fmt.Sprintf("ip: 10.%d.%d.0/24", i/256, i%256) }, get("/", "addr: 10.0.7.1")},
	{"grid", func(i int) string { return fmt.Sprintf("host: h%d.test, path: /r%d/*", i%32, i/32) }, get("/r0/x", "Host: h7.test")},
}

func (l layout) source(n int) string {
	rules := make([]string, n)
	for i := range rules {
		rules[i] = fmt.Sprintf("name: r%d, limit: 10/s, match: {%s}", i, l.match(i))
	}
	return file(rules...)
}

func TestMatchingIsFlatAndDoesNotAllocate(t *testing.T) {
	for _, l := range layouts {
		s := mustParse(t, l.source(1000))
		expect(t, l.name, matched(s, l.req), "r7")
		lookups := 0
		for _, visited := range l.req.work.nodes {
			for _, table := range s.index.nodes[visited].tables {
				lookups += len(table.shelves)
			}
		}
		if tried := len(s.index.candidates(l.req)); tried > leafSize || lookups > 4 {
			t.Errorf("%s: %d rules tried after %d lookups", l.name, tried, lookups)
		}
		if matches := make([]Match, 0, 1); l.name != "regex" { // the race detector empties regexp's pool
			expect(t, l.name+" allocations", testing.AllocsPerRun(10, func() { s.Match(l.req, matches) }), 0)
		}
	}
}

func BenchmarkMatch(b *testing.B) {
	for _, l := range layouts {
		for _, n := range []int{10, 1000} {
			b.Run(fmt.Sprintf("%s/%d", l.name, n), func(b *testing.B) {
				s, matches := mustParse(b, l.source(n)), make([]Match, 0, 1)
				b.ReportAllocs()
				for b.Loop() {
					s.Match(l.req, matches)
				}
			})
		}
	}
}

func pick(t *rapid.T, words string) string {
	return rapid.SampledFrom(strings.Fields(words)).Draw(t, "word")
}

func some(t *rapid.T, most int, separator, words string) string {
	return strings.Join(rapid.SliceOfN(rapid.SampledFrom(strings.Fields(words)), 1, most).Draw(t, "words"), separator)
}

func anyCondition(t *rapid.T) string {
	const names, values = "a b c d e f", `a ab B 'a*' '*b' '*' '?' '*a*'`
	choices := []func() string{
		func() string {
			return "path: [" + some(t, 2, ",", `/ /* /a /A/ /a/* /a/b /a* /*b /*/b '/{x}' '/a/{x}/*' /a%2Fb /b/a/b`) + "]"
		},
		func() string { return "path_regex: [" + some(t, 2, ",", `^/a ^/A/b ^/a/$ b$ ^/a|/b ^/%61 ^//`) + "]" },
		func() string {
			return "ip: [" + some(t, 2, ",", `10.0.0.0/8 10.1.0.0/16 0.0.0.0/0 '::/0' 10.1.0.1`) + "]"
		},
		func() string { return "methods: [" + some(t, 2, ",", "GET POST") + "]" },
		func() string { return pick(t, "host consumer plan") + ": [" + some(t, 6, ",", values) + "]" },
		func() string {
			return pick(t, "headers query attrs") + ": {" + pick(t, names) + ": [" + some(t, 3, ",", values) + "]}"
		},
	}
	var parts []string
	for _, choice := range choices {
		if rapid.IntRange(0, 2).Draw(t, "use") == 0 {
			parts = append(parts, choice())
		}
	}
	return "{" + strings.Join(parts, ", ") + "}"
}

func anyRequest(t *rapid.T) *Request {
	const values = "a ab b B ba"
	target := "/" + some(t, 5, "", `a b A / / / . .. %2f %61 %2e ; \`) + "?" + some(t, 3, "&", "a=a a=b b=ab c=B d= e=a %66=a")
	details := []string{"addr: " + pick(t, "10.1.0.1 10.2.0.1 192.0.2.1 ::1 ::ffff:10.1.0.1 none")}
	for range rapid.IntRange(0, 8).Draw(t, "details") {
		details = append(details, pick(t, "Host consumer plan A b c d e f attr.a attr.b attr.c attr.d")+": "+pick(t, values))
	}
	return request(pick(t, "GET post")+" "+target, details...)
}

func TestIndexAgreesWithTryingEveryRule(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rules := make([]string, rapid.IntRange(3, 60).Draw(t, "rules"))
		for i := range rules {
			rules[i] = fmt.Sprintf("name: r%d, limit: 1/s, match: [%s, %s]", i, anyCondition(t), anyCondition(t))
		}
		indexed := mustParse(t, file(rules...))
		plain := *indexed
		plain.index = &index{nodes: make([]indexNode, 1), all: indexed.index.all}
		for range 30 {
			req := anyRequest(t)
			if got, want := matched(indexed, req), matched(&plain, req); got != want {
				t.Fatalf("%s: got %s, want %s\n%s", req.Path, got, want, file(rules...))
			}
		}
	})
}
