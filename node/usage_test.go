package node_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidegate/tidegate/cluster/store"
	"github.com/tidegate/tidegate/node"
)

const acmeKey = "X-API-Key: key-acme"

// usage gives the report's CSV without its header.
func (r *rig) usage(q node.UsageQuery) string {
	r.t.Helper()
	usage, err := r.Usage(r.t.Context(), q)
	r.must(err)
	var text strings.Builder
	r.must(usage.WriteCSV(&text))
	_, lines, _ := strings.Cut(text.String(), "\n")
	return strings.TrimSpace(lines)
}

type costHeader string

func (h costHeader) Peek(string) []byte { return []byte(h) }

func TestUsageFollowsWhatWasCharged(t *testing.T) {
	const api = "{name: api, key: consumer, limit: 100/hour"
	named := func(terms node.Terms) node.Item { return node.Item{Rule: "api", Key: "acme", Terms: terms} }
	for name, c := range map[string]struct {
		rules string
		act   func(r *rig)
		want  string // requests, refused and cost under api
	}{
		"admitted and refused": {api + ", cost: 40}", func(r *rig) { r.expect("200 200 429", acmeKey) }, "2,1,80"},
		"refused by another":   {api + "}, {name: b, limit: 1/hour}", func(r *rig) { r.expect("200 429", acmeKey) }, "1,0,1"},
		"anonymous":            {api + "}", func(r *rig) { r.send(); r.send("X-API-Key: wrong"); r.send(acmeKey) }, "1,0,1"},
		"unlimited":            {"{name: api, key: consumer, limit: unlimited}", func(r *rig) { r.admitted(3, acmeKey) }, "3,0,3"},
		"shadow":               {api + ", cost: 60, action: shadow}", func(r *rig) { r.admitted(3, acmeKey) }, "3,0,60"},
		"concurrency":          {"{name: api, key: consumer, concurrency: 1}", func(r *rig) { r.admitted(3, acmeKey) }, "3,0,0"},
		"status not counted":   {api + ", count: {status: [401]}}", func(r *rig) { r.send(acmeKey) }, "1,0,0"},
		"not served":           {api + ", cost: 5}", func(r *rig) { r.send(acmeKey); r.decide(acmeKey).Refund() }, "1,0,5"},
		"cost from the answer": {api + ", cost: {response_header: X-Cost, reserve: 10}}", func(r *rig) {
			d := r.decide(acmeKey)
			d.Answered(http.StatusOK, costHeader("250"))
			d.Done()
		}, "1,0,250"},
		"check": {api + "}", func(r *rig) {
			r.check(named(node.Terms{Cost: 7}), node.Item{Rule: "api", Key: "other"})
			r.check(named(node.Terms{Look: true}))
			r.check(named(node.Terms{Cost: 200, Force: true}))
			r.check(named(node.Terms{Cost: 3, Refund: true}))
		}, "1,0,204"},
		"a delay that Allow refuses": {api + ", burst: 1, action: delay, max_delay: 1h}", func(r *rig) {
			r.Allow("api", "acme")
			r.Allow("api", "acme")
		}, "1,1,1"},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t, "rules: ["+c.rules+"]")
			r.addConsumer(store.Consumer{Name: "acme", Plan: "pro"})
			c.act(r)
			equal(t, "usage", r.usage(node.UsageQuery{Rule: "api", Consumer: "acme"}), "2030-01-01,2030-01-15,acme,pro,api,default,"+c.want)
		})
	}
}

func TestUsageOutlivesRestartsRulesAndConsumers(t *testing.T) {
	r := startWith(t, node.Config{DataDir: t.TempDir(), Region: "eu", Rules: "rules: [{name: api, key: consumer, limit: 9/s}]"})
	r.addConsumer(store.Consumer{Name: "acme"})
	r.admitted(2, acmeKey)
	r.restart()
	r.admitted(1, acmeKey)
	r.pass(20 * 24 * time.Hour)
	r.admitted(4, acmeKey)
	r.apply("rules: []")
	r.propose(store.RemoveConsumer{Name: "acme"})
	r.restart()
	equal(t, "usage", r.usage(node.UsageQuery{From: "2030-01"}),
		"2030-01-01,2030-01-31,acme,,api,eu,3,0,3\n2030-02-01,2030-02-04,acme,,api,eu,4,0,4")
}
