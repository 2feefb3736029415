package rules

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
)

var examples = []string{"saas-tiers", "login-protection", "llm-tokens", "regional-limits"}

func read(t testing.TB, path string) string {
	t.Helper()
	src, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(src)
}

// samples returns the examples, and the files shown in the manual.
func samples(t testing.TB) (all []string) {
	for _, name := range examples {
		all = append(all, read(t, "../examples/"+name+".yaml"))
	}
	for _, block := range regexp.MustCompile("(?s)```yaml(.*?)```").FindAllStringSubmatch(read(t, "../docs/rules.md"), -1) {
		all = append(all, block[1])
	}
	return all
}

func TestSamplesHaveNoWarnings(t *testing.T) {
	for _, src := range samples(t) {
		expect(t, src, fmt.Sprint(mustParse(t, src).Warnings()), "[]")
	}
}

func TestExamples(t *testing.T) {
	for _, c := range []struct {
		example string
		req     *Request
		want    string
	}{
		{"saas-tiers", get("/api/status"), "ceiling (all) 5000/second"},
		{"saas-tiers", get("/api/items"), "rate ip:192.0.2.1 60/minute, burst 10; ceiling (all) 5000/second"},
		{
			"saas-tiers", request("POST /api/exports", "consumer: acme", "plan: pro"),
			"rate acme 1200/minute, burst 200; monthly acme 1000000/month; exports acme 5 at once; ceiling (all) 5000/second",
		},
		{"login-protection", get("/login"), ""},
		{
			"login-protection", request("POST //Login/", `body: {"email": "Al@example.com"}`),
			"login-by-address 192.0.2.1 20/15m; login-by-account al@example.com 5/15m",
		},
		{
			"llm-tokens", request("POST /v1/chat/completions", "consumer: acme"),
			"tokens-per-minute acme 20000/minute; tokens-per-day acme 200000/day; streams acme 2 at once",
		},
		{"regional-limits", get("/api/x", "consumer: acme", "plan: pro", "region: ap-south-1"), "api acme 3000/minute"},
	} {
		s := mustParse(t, read(t, "../examples/"+c.example+".yaml"))
		var got []string
		for _, v := range s.Explain(c.req) {
			if p := s.Rule(v.Rule).Policy(c.req.Region, c.req.Plan); v.Applies {
				got = append(got, v.Rule+" "+v.Key+" "+p.allowance())
			}
		}
		expect(t, c.example, strings.Join(got, "; "), c.want)
	}
}

func TestExampleKeepsEUCountsInTheEU(t *testing.T) {
	for _, r := range mustParse(t, read(t, "../examples/regional-limits.yaml")).Rules {
		for _, plan := range []string{"", "pro"} {
			expect(t, r.Name+" "+plan, r.Policy("eu-west-1", plan).Scope, ScopeRegion)
		}
	}
}
