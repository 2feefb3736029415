package node_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/cluster/store"
	"github.com/tidegate/tidegate/node"
)

// limits gives "rule remaining/limit" for each, or the status of the refusal.
func (r *rig) limits(parts ...string) string {
	var d node.Decision
	limits, ok := r.Limits(request(parts...), &d)
	if !ok {
		return fmt.Sprint(d.Status())
	}
	var all []string
	for _, l := range limits.Limits {
		all = append(all, fmt.Sprintf("%s %d/%d", l.Rule, l.Remaining, l.Limit))
	}
	return strings.Join(all, ", ")
}

func TestLimitsListsWhatConcernsTheClientAndSpendsNothing(t *testing.T) {
	r := start(t, `rules:
  - {name: api, match: {path: /api/*, methods: [POST]}, key: consumer, limit: 2/hour, ban_for: 1d, plans: {pro: {limit: 3/hour}}}
  - {name: keyed, key: consumer, on_missing: reject, match: {path: /private}, limit: 7/day, consistency: strict}
  - {name: busy, key: consumer, on_missing: skip, concurrency: 4}
  - {name: vip, group: g, match: {plan: pro}, limit: 50/hour}
  - {name: rest, group: g, limit: 20/hour}
  - {name: not-acme, except: {consumer: acme}, limit: 30/hour}
  - {name: elsewhere, match: {ip: [10.0.0.0/8]}, limit: 1/hour}
  - {name: other-host, match: {host: b.example}, limit: 1/hour}
  - {name: per-path, key: [ip, path], limit: 9/hour}
  - {name: trial, action: shadow, limit: 1/hour}
  - {name: open, limit: unlimited}
`)
	r.addConsumer(store.Consumer{Name: "acme", Plan: "pro"})
	equal(t, "anonymous", r.limits(), "api 2/2, rest 20/20, not-acme 30/30")
	r.expect("200 200", "POST", "/api/x", acmeKey)
	r.decide("POST", "/api/x", acmeKey)
	tallies, usage := r.tallies(), r.usage(node.UsageQuery{})
	for range 3 {
		equal(t, "acme", r.limits(acmeKey), "api 0/3, keyed 7/7, busy 3/4, vip 47/50")
	}
	equal(t, "tallies", r.tallies(), tallies)
	equal(t, "usage", r.usage(node.UsageQuery{}), usage)
	if state, _ := r.Key("api", "acme", ""); state.Banned {
		t.Error("looking at a spent allowance brought a ban")
	}
}

func TestLimitsIsNoWayToGuessKeys(t *testing.T) {
	r := start(t, "rules: [{name: api, match: {path: /api/*}, key: consumer, limit: 2/hour}, {name: login, limit: 1/hour}]")
	for _, want := range []string{"401", "401", "429"} {
		equal(t, "a wrong key", r.limits("X-API-Key: guess"), want)
	}
	equal(t, "with none", r.limits(), "api 0/2, login 1/1")
}
