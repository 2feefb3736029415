package rules

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"
	"testing"
)

func TestEveryErrorAtOnce(t *testing.T) {
	_, err := Parse("r.yaml", []byte(`rules:
  - name: api
    limt: 10/s
    match: {method: GET}
  - name: api
    limit: 10/mnute
    algorithm: token_bucket
    burst: 1
    burst: 2
  - key: header
`))
	expect(t, "errors", fmt.Sprint(err), `r.yaml:3: unknown field "limt"; did you mean "limit"?
r.yaml:4: unknown field "method"; did you mean "methods"?
r.yaml:5: the rule on line 2 is already named "api"
r.yaml:6: limit: "10/mnute" is not a limit: unknown unit "mnute"; did you mean "minute"?
r.yaml:7: algorithm: unknown value "token_bucket"; did you mean "token-bucket"?
r.yaml:9: "burst" is already set on line 8
r.yaml:10: key: header needs a name, as in header:NAME
r.yaml:10: the rule has no "limit" or "concurrency"
r.yaml:10: the rule has no "name"`)
}

func rule(fields string) string { return file("name: r, limit: 10/s, " + fields) }

func section(text string) string { return "rules: []\n" + text }

// Each of these has one fault, on line 2, that the schema sees too.
var malformed = map[string]string{
	"\n":                                        `"rules: []"`,
	"\n- {name: r, limit: 1/s}":                 `expected "rules:"`,
	"\nrules:":                                  "expected a list, found nothing",
	"\nrule: []":                                `did you mean "rules"`,
	"\ncors: {}":                                `"rules" is missing`,
	"rules:\n- text":                            "expected a map",
	section("version: 2\nfuture: 1"):            `version "2"`,
	file("name: 'a b', limit: 1/s"):             "letters, digits",
	file("name: r, limit: 100"):                 "like 100/minute",
	file("name: r, limit: "):                    "found nothing",
	file("name: r, concurrency: -1"):            "whole number",
	rule("concurrency: 1"):                      "write two rules",
	rule("burst: 1.5"):                          "whole number",
	rule("max_delay: 10"):                       "like 30s",
	rule("anchor: tomorrow"):                    "not a date",
	rule("key: []"):                             "the list is empty",
	rule("key: 'ip:x'"):                         "takes no name",
	rule("key: 'heder:X'"):                      `did you mean "header"`,
	rule("ipv6_prefix: 129"):                    "0 to 128",
	rule("on_missing: allow"):                   "use one of ip, reject, skip",
	rule("match: /api"):                         "expected a map",
	rule("match: {path: api}"):                  "must start with /",
	rule("match: {path: '/a?b=1'}"):             "the query",
	rule("match: {methods: 'GET,POST'}"):        "HTTP allows",
	rule("except: []"):                          "the list is empty",
	rule("cost: {}"):                            "exactly one",
	rule("count: {}"):                           `"status" is missing`,
	rule("count: {status: 600}"):                "not a status",
	rule("response: {status: 101}"):             "200 to 599",
	rule("regions: {EU: {}}"):                   "lower-case",
	rule("plans: {pro: {key: ip}}"):             `unknown field "key"`,
	rule("plans: {pro: 5/s}"):                   "expected a map",
	section("identity: {}"):                     "at least one",
	section("identity: {jwt: {issuer: a}}"):     "exactly one",
	section("identity: {jwt: {secret: short}}"): "at least 32",
	section("identity: {trusted: {plan: ip}}"):  "header:NAME",
	section("cors: {credentials: maybe}"):       "false, true",
}

// The faults of these take more than the schema to see.
var inconsistent = map[string]string{
	rule("timezone: Local"):                                  "unknown time zone",
	rule("timezone: Mars/Olympus"):                           "unknown time zone",
	rule("burst: 0"):                                         "lets nothing through",
	rule("key: [ip, none]"):                                  "none cannot",
	rule("key: 'param:id', match: {path: '/u/{name}'}"):      "needs {id}",
	rule("key: 'json:a..b'"):                                 "joined by dots",
	rule("match: {path: /a/../b}"):                           "dot segment",
	rule("match: {path: /a/**/b}"):                           "path_regex",
	rule("match: {path: '/{a}/{a}'}"):                        "twice",
	rule("match: {path: '/{a+}'}"):                           "like {id}",
	rule("match: {path_regex: '('}"):                         "missing closing )",
	rule("match: {path_regex: '(abcdefghijkl){1000}'}"):      "too large",
	rule("match: {host: 'a.test:80'}"):                       "or a port",
	rule("match: {ip: 10.0.0.0/33}"):                         "not an address",
	rule("cost: {request_header: A, reserve: 2}"):            "reserve is only",
	rule(`response: {headers: {A: "b\r\nC: d"}}`):            "control character",
	rule("response: {headers: {Content-Length: 1}}"):         "cannot be set",
	rule("regions: {eu: {limit: 5/minute}}"):                 "add scope: region",
	rule("regions: {eu: {algorithm: sliding-log}}"):          "add scope: region",
	rule("regions: {eu: {plans: {pro: {limit: 5/hour}}}}"):   "plan pro in region eu",
	rule("plans: {pro: {concurrency: 1}}"):                   "between limit and concurrency",
	file("name: r, concurrency: 1, algorithm: sliding-log"):  "has none",
	section("identity: {jwt: {jwks: 'http://a.test/keys'}}"): "https",
	section("identity: {jwt: {key: hunter2}}"):               "in PEM",
	section("cors: {origins: app.test}"):                     "not an origin",
	section("cors: {origins: '*', credentials: true}"):       "name the origins",
}

func TestErrors(t *testing.T) {
	for _, cases := range []map[string]string{malformed, inconsistent} {
		for src, want := range cases {
			_, err := Parse("r.yaml", []byte(src))
			problems, _ := errors.AsType[Errors](err)
			if len(problems) != 1 || !strings.Contains(problems[0].Message, want) || problems[0].Line != 2 && src != "\n" {
				t.Errorf("%q: got %v, want one error on line 2 with %q", src, err, want)
			}
		}
	}
}

func TestLimitsOfTheFile(t *testing.T) {
	names := func(n int) (text string) {
		for i := range n {
			text += fmt.Sprintf("n%d: {}, ", i)
		}
		return text
	}
	for src, want := range map[string]string{
		"rules: [" + strings.Repeat("1,", MaxRules+1) + "]":                        "may hold 50000",
		rule("plans: {" + names(2000) + "}, regions: {" + names(maxRegions) + "}"): "more than 1000000 ways",
		rule("regions: {" + names(maxRegions+1) + "}"):                             "more than 500 regions",
		rule("match: {path: " + strings.Repeat("/a", 33) + "}"):                    "more than 32 segments",
		rule("key: [" + strings.Repeat("ip,", maxKeyParts+1) + "]"):                "more than 8 parts",
		rule("match: {path: /" + strings.Repeat("a", maxPattern) + "}"):            "longer than",
		rule("match: {plan: " + strings.Repeat("a", maxPattern+1) + "}"):           "longer than",
		rule("response: {body: " + strings.Repeat("a", maxResponseBody+1) + "}"):   "larger than",
	} {
		if _, err := Parse("r.yaml", []byte(src)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %.200v, want %q", err, want)
		}
	}
}

func TestFieldsAndDefaults(t *testing.T) {
	s := mustParse(t, file(
		"name: plain, limit: 10/s",
		`name: full, limit: 9/day, key: 'form:u', count: {status: [401, 5xx]}, cost: {response_header: X-Cost, reserve: 4},
		  action: drop, ban_for: 2d, partition: split, scope: node, response: {status: 503, body: '{}', headers: {X-A: b}}`,
		"name: planned, limit: 1/s, regions: {eu: {plans: {pro: {}}}}, plans: {free: {}}",
	))
	plain, full, planned := s.Rules[0], s.Rule("full"), s.Rules[2]
	expect(t, "plain", fmt.Sprint(plain.Policy("", ""), plain.Key, plain.OnMissing, plain.Counts(500)), "10/second, token-bucket ip ip true")
	expect(t, "full", full.Policy("", "").String(),
		"9/day, fixed-window, cost from the response's X-Cost (reserve 4), drop, ban for 2d, scope node, split in a partition")
	expect(t, "response", fmt.Sprint(*full.Policy("", "").Response), "{503 {} application/json [{X-A b}]}")
	expect(t, "counts", fmt.Sprint(full.Counts(401), full.Counts(599), full.Counts(200)), "true true false")
	expect(t, "needs", fmt.Sprint(plain.NeedsBody, full.NeedsBody, full.NeedsCredential, planned.NeedsCredential, s.NeedsIdentity), "false true false true true")
	expect(t, "overrides", fmt.Sprint(planned.Regions(), planned.Plans()), "[eu] [free pro]")
	expect(t, "identity", *s.Identity.APIKey, APIKey{Header: "X-API-Key"})
}

func TestIdentityAndCORS(t *testing.T) {
	private := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	der, _ := x509.MarshalPKIXPublicKey(private.Public())
	s := mustParse(t, fmt.Sprintf(`
identity:
  jwt: {key: %q, audience: api, claims: {plan: tier}}
  trusted: {consumer: ["header:X-User", "attr:user"]}
cors: {origins: ["https://App.test/", "https://*.dev.test"]}
rules: []`, pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der})))
	jwt := s.Identity.JWT
	expect(t, "key", private.Public().(ed25519.PublicKey).Equal(jwt.Key), true)
	expect(t, "jwt", fmt.Sprintf("%s %s %s %s", jwt.Header, jwt.Audience, jwt.ConsumerClaim, jwt.PlanClaim), "Authorization [api] sub tier")
	expect(t, "api_key", s.Identity.APIKey, nil)
	expect(t, "trusted", *s.Identity.Trusted, Trusted{ConsumerHeader: "X-User", ConsumerAttr: "user"})
	for origin, want := range map[string]bool{
		"https://app.test": true, "https://a.dev.test": true, "http://app.test": false, "https://app.test.evil.test": false, "": false,
	} {
		expect(t, origin, s.CORS.Allows([]byte(origin)), want)
	}
}

func TestParsingGrowsInStepWithTheFile(t *testing.T) {
	allocations := func(n int) float64 {
		src := strings.ReplaceAll(layouts[len(layouts)-1].source(n), "limit:", "group: g, limit:")
		return testing.AllocsPerRun(1, func() { mustParse(t, src).Warnings() })
	}
	if small, large := allocations(200), allocations(2000); large > 12*small {
		t.Errorf("200 rules take %v allocations, and 2000 take %v", small, large)
	}
}

func BenchmarkParse(b *testing.B) {
	for _, n := range []int{1000, 10_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			src := layouts[0].source(n)
			b.ReportAllocs()
			for b.Loop() {
				mustParse(b, src)
			}
		})
	}
}

func FuzzParse(f *testing.F) {
	for _, src := range samples(f) {
		f.Add(src)
	}
	for src := range inconsistent {
		f.Add(src)
	}
	f.Fuzz(func(t *testing.T, src string) {
		s, err := Parse("r.yaml", []byte(src))
		if err != nil {
			if problems, _ := errors.AsType[Errors](err); len(problems) == 0 || problems[0].Line < 1 {
				t.Fatalf("an error without a line: %v", err)
			}
			return
		}
		s.Warnings()
		s.Markdown()
		expect(t, "verdicts", len(s.Explain(get("/api/x?a=1"))), len(s.Rules))
		expect(t, "changes from itself", len(Diff(s, mustParse(t, src))), 0)
	})
}
