package rules

import (
	"fmt"
	"strings"
	"testing"
)

func TestWarnings(t *testing.T) {
	inGroup := func(first, second string) string {
		return file("name: a, group: g, limit: 1/s, "+first, "name: b, group: g, limit: 1/s, "+second, "name: c, limit: 1/s, match: {path: /c}")
	}
	for src, want := range map[string]string{
		rule("match: {path: /a/b, methods: GET}, except: {path: /a/*}"):              "except covers all",
		rule("match: {ip: 10.1.0.0/16}, except: {ip: 10.0.0.0/8}"):                   "except covers all",
		rule("except: {path: /*}"):                                                   "except covers all",
		rule("match: {path: /a/*}, except: {path: /a/b}"):                            "",
		rule("match: {path: /a/*}, except: {path: '/a/{x}/*'}"):                      "",
		rule("match: {path: /a}, except: {path: /a, methods: GET}"):                  "",
		rule("match: {headers: {A: '*'}}, except: {headers: {A: '?*'}}"):             "",
		inGroup("match: {path: /a/*}", "match: {path: '/a/{x}'}"):                    `3: rule "b": it never matches, because "a" comes before`,
		inGroup("match: {host: '*.test'}", "match: {host: a.test, query: {q: 1}}"):   "never matches",
		inGroup("match: {query: {q: '*'}}", "match: {query: {q: 1}, attrs: {a: b}}"): "never matches",
		inGroup("key: ip", "match: {path_regex: ^/a}"):                               "never matches",
		inGroup("match: {path: /a/b}", "match: {path: /a/*}"):                        "",
		inGroup("action: shadow", "key: ip"):                                         "",
		inGroup("key: consumer, on_missing: skip", "key: ip"):                        "",
		rule("burst: 3, cost: 4"):                                                    "a cost of 4 never fits",
		rule("cost: 4, plans: {free: {limit: 3/s}}"):                                 "plan free lets at most 3",
		rule("cost: 4, plans: {closed: {limit: 0/s}}"):                               "",
		rule("burst: 3, algorithm: fixed-window"):                                    "burst has no effect",
		rule("max_delay: 1s"):                                                        "max_delay has no effect",
		rule("timezone: Asia/Tokyo"):                                                 "timezone has no effect",
		rule("consistency: strict, partition: split"):                                "partition has no effect",
		rule("key: 'jwt:sub'"):                                                       "no jwt is set up",
		rule("match: {path: '/users/:id'}"):                                          "written {id}",
		rule("match: {methods: [POTS, PROPFIND]}"):                                   "did you mean POST",
		file("name: a, counter: c, limit: 1/s", "name: b, counter: c, limit: 1/h"):   "shares no counts",
	} {
		got := mustParse(t, src).Warnings()
		if len(got) != min(len(want), 1) || !strings.Contains(fmt.Sprint(got), want) {
			t.Errorf("%s: got %v, want %q", src, got, want)
		}
	}
}

func TestUnusedOverrides(t *testing.T) {
	src := rule("plans: {pro: {}, premum: {}}, regions: {eu: {}, sa: {}}")
	regions, plans := []string{"eu-west-1", "default"}, []string{"pro", "premium"}
	expect(t, "with API keys", Errors(mustParse(t, src).UnusedOverrides(regions, plans)).Error(),
		`r.yaml:2: rule "r": no node is in region "sa"
r.yaml:2: rule "r": no consumer has plan "premum"; did you mean "premium"?`)
	expect(t, "with a trusted proxy", len(mustParse(t, src+"identity: {trusted: {plan: 'header:P'}}").UnusedOverrides(regions, nil)), 1)
}

func TestDiff(t *testing.T) {
	a, b := "name: a, group: g, limit: 1/s", "name: b, group: g, limit: 2/s"
	for _, c := range []struct{ old, next, want string }{
		{rule("match: {host: a, methods: get}"), file("match: {methods: [GET], host: A}, limit: 10 per second, name: r"), ""},
		{rule(""), file("name: r, limit: 15/s"), "changed rule r|limit: 10/second, token-bucket -> 15/second, token-bucket"},
		{rule(""), file("name: r, limit: 10/m"), "changed rule r (resets counts)|limit: 10/second, token-bucket -> 10/minute, token-bucket"},
		{rule(""), rule("key: consumer"), "changed rule r (resets counts)|key: ip -> consumer"},
		{rule(""), rule("except: {path: /a}"), "changed rule r|except: (none) -> path /a"},
		{rule("plans: {pro: {burst: 2}}"), rule(""), "changed rule r|plan pro: 10/second, burst 2, token-bucket -> 10/second, token-bucket"},
		{
			rule(""), rule("regions: {eu: {scope: region}}"),
			"changed rule r (resets counts)|region eu: 10/second, token-bucket -> 10/second, token-bucket, scope region",
		},
		{rule(""), file("name: s, limit: 10/s"), "renamed rule s (resets counts)|was r"},
		{rule(""), file("name: s, counter: r, limit: 10/s"), "renamed rule s|was r"},
		{rule(""), file("name: s, limit: 5/s"), "added rule s|5/second, token-bucket, by ip; removed rule r"},
		{file(a, b), file(b, a), "changed rule b|place in its group: 2 -> 1; changed rule a|place in its group: 1 -> 2"},
		{section(""), section("identity: {api_key: {query: k}}\ncors: {}"), "changed identity; changed cors"},
	} {
		got := join(Diff(mustParse(t, c.old), mustParse(t, c.next)), "; ")
		expect(t, c.next, strings.ReplaceAll(got, "\n    ", "|"), c.want)
	}
	expect(t, "from nothing", len(Diff(nil, mustParse(t, file(a, b)))), 2)
}

func TestExplain(t *testing.T) {
	s := mustParse(t, file(
		"name: a, limit: 1/s, match: [{path: /x, methods: GET}, {methods: [POST, PUT]}]",
		"name: b, limit: 1/s, except: {ip: 192.0.2.0/24}",
		"name: c, limit: 1/s, key: 'header:K', on_missing: skip, group: g",
		"name: d, limit: 1/s, key: consumer, group: g, cost: 2, plans: {pro: {limit: 5/s}}",
		"name: e, limit: 1/s, group: g",
		"name: f, limit: 1/s, except: {path: /api}",
	))
	var got []string
	for _, v := range s.Explain(get("/API", "consumer: acme", "plan: pro")) {
		got = append(got, fmt.Sprintf("%s %v [%s] %s %s %v", v.Rule, v.Applies, v.Reason, v.Key, v.Limit, v.Overrides))
	}
	expect(t, "verdicts", strings.Join(got, "\n"), `a false [needs path /x, or needs method POST or PUT]   []
b false [excepted: ip 192.0.2.0/24]   []
c false [skipped: the request has no header:k]   []
d true [] acme 5/second, token-bucket, cost 2 [plan pro]
e false [d comes first in group g]   []
f true [not excepted, because the request fits only in some readings: path /api] 192.0.2.1 1/second, token-bucket []`)
}

func TestMarkdown(t *testing.T) {
	s := mustParse(t, file(
		"name: api, match: {path: /api/*}, key: consumer, limit: 10/s, burst: 2, plans: {pro: {limit: 50/s}}, regions: {eu: {limit: 5/s}}",
		`name: quota, description: "a|b\n<script>", limit: 9/month, timezone: Asia/Tokyo`,
		"name: partner, match: {headers: {X-Secret: hunter2}}, except: {ip: 10.0.0.1}, key: none, concurrency: 3",
		"name: trial, action: shadow, limit: 1/s, plans: {hidden: {}}",
	))
	expect(t, "table", s.Markdown(), `| Rule | Applies to | Counted per | Region | Default | pro |
|---|---|---|---|---|---|
| api | path /api/\* | consumer | eu | 5/second, burst 1 | 50/second, burst 10 |
| api | path /api/\* | consumer | all others | 10/second, burst 2 | 50/second, burst 10 |
| quota | a\|b &lt;script> | address | all | 9/month (Asia/Tokyo) | 9/month (Asia/Tokyo) |
| partner | any path (some requests) | everyone together | all | 3 at once | 3 at once |
`)
}
