package admin

import (
	"strings"
	"testing"

	"github.com/tidegate/tidegate/node"
)

func TestFleetShowsTheBusiestAndTheFullest(t *testing.T) {
	a := newReadyAPI(t)
	var d node.Decision
	for item, requests := range map[node.Item]int{{Rule: "api", Key: "big", Plan: "pro"}: 20, {Rule: "api", Key: "small"}: 9} {
		for range requests {
			if err := a.node.Check([]node.Item{item}, &d); err != nil {
				t.Fatal(err)
			}
		}
	}
	f := decode[Fleet](t, a.call("GET /v1/fleet?seconds=300", "", 200, `"writable":true`, `"demo":false`))
	if len(f.Reports) != 1 || f.Reports[0].Node != "eu-1" || f.Reports[0].Keys != 2 {
		t.Errorf("reports: %+v", f.Reports)
	}
	if f.Busiest[0].Key != "big" || f.Busiest[0].UsedPercent != 20 || f.Fullest[0].Key != "small" || f.Fullest[0].UsedPercent != 90 {
		t.Errorf("busiest %+v, fullest %+v", f.Busiest, f.Fullest)
	}
	a.readOnly().call("GET /v1/fleet", "", 200, `"writable":false`)
	a.call("GET /v1/fleet?seconds=301", "", 400, "from 1 to 300")
}

func TestRulesSummaryGivesARateOnlyWhereOneHolds(t *testing.T) {
	a := newReadyAPI(t)
	a.call("PUT /v1/rules", testRules+`
  - {name: plain, limit: 120/minute}
  - {name: local, limit: 5/s, scope: region}
  - {name: costly, limit: 5/s, cost: 2}
  - {name: slots, concurrency: 5}
  - {name: varied, limit: 5/s, regions: {eu: {limit: 3/s}}}
`, 200)
	summary := decode[RulesSummary](t, a.readOnly().call("GET /v1/rules/summary", "", 200, `"version":2`, `"plans":["pro"]`, `"limit":"3/s`))
	for _, rule := range summary.Rules {
		if want := map[string]float64{"plain": 2}[rule.Name]; rule.PerSecond != want {
			t.Errorf("%s: %v a second, want %v", rule.Name, rule.PerSecond, want)
		}
	}
}

func TestDashboardIsOpenUnderAStrictPolicy(t *testing.T) {
	a := newReadyAPI(t).with("Authorization", "")
	for path, kind := range map[string]string{"/": "text/html", "/assets/main.js": "text/javascript", "/assets/base.css": "text/css"} {
		header := a.call("GET "+path, "", 200).Header()
		if policy := header.Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
			t.Errorf("%s has the policy %q", path, policy)
		}
		if got := header.Get("Content-Type"); !strings.HasPrefix(got, kind) {
			t.Errorf("%s is %s", path, got)
		}
	}
	a.call("GET /assets/", "", 404)
}
