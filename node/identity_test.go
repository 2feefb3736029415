package node_test

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/tidegate/tidegate/cluster/store"
	"github.com/tidegate/tidegate/node"
	"github.com/tidegate/tidegate/rules"
)

const (
	tiers     = "rules: [{name: api, key: consumer, limit: 2/hour, plans: {pro: {limit: 4/hour}}}]\n"
	jwtSecret = "0123456789abcdef0123456789abcdef"
)

func bearer(secret string, claims jwt.MapClaims) string {
	token, err := jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString([]byte(secret))
	if err != nil {
		panic(err)
	}
	return "Authorization: Bearer " + token
}

func limitOf(text string) *rules.Limit {
	limit, err := rules.ParseLimit(text)
	if err != nil {
		panic(err)
	}
	return &limit
}

func who(d *node.Decision) string { return d.Consumer + "/" + d.Plan }

func TestPlansAndContracts(t *testing.T) {
	r := start(t, tiers)
	r.addConsumer(store.Consumer{Name: "free"})
	r.addConsumer(store.Consumer{Name: "paying", Plan: "pro"})
	r.addConsumer(store.Consumer{Name: "big", Plan: "pro"}.WithLimits(map[string]rules.Limit{"api": *limitOf("7/hour")}))
	for name, want := range map[string]int{"free": 2, "paying": 4, "big": 7} {
		equal(t, name, r.admitted(10, "X-API-Key: key-"+name), want)
	}
	equal(t, "without a key", r.admitted(10), 2)

	r.propose(store.SetConsumer{To: store.Consumer{Name: "free", Plan: "pro"}, Plan: true})
	equal(t, "after an upgrade", r.admitted(10, "X-API-Key: key-free"), 2)
	equal(t, "identity", who(r.send("x-api-key: key-free")), "free/pro")
}

func TestMonthsBeginOnTheBillingDate(t *testing.T) {
	r := start(t, "rules: [{name: quota, key: consumer, limit: 1/month}, {name: site, key: none, limit: 9/month}]")
	r.addConsumer(store.Consumer{Name: "a", Anchor: time.Date(2029, time.August, 31, 0, 0, 0, 0, time.UTC)})
	for _, renews := range []time.Time{epoch.AddDate(0, 0, 16), time.Date(2030, time.February, 28, 0, 0, 0, 0, time.UTC)} {
		expectHeaders(t, headersOf(r.send("X-API-Key: key-a")), resetAt(renews))
		r.setTime(renews.Add(-time.Second))
		r.expect("429", "X-API-Key: key-a")
		r.setTime(renews)
	}
	equal(t, "the site's February", r.used("site", ""), 0)
}

func TestWrongCredentialCountsAgainstItsAddress(t *testing.T) {
	r := start(t, `rules:
  - {name: api, match: {path: /api}, key: consumer, on_missing: skip, limit: 2/hour}
  - {name: trial, match: {path: /trial}, key: consumer, limit: 2/hour, action: shadow}
  - {name: site, key: none, limit: 100/hour}`)
	r.addConsumer(store.Consumer{Name: "a"})
	d := r.send("/api", "X-API-Key: guess-0")
	equal(t, "outcome", d.Outcome, node.Unauthorized)
	expectHeaders(t, headersOf(d), "WWW-Authenticate: ApiKey", "Content-Type: application/problem+json")
	r.expect("401 429", "/api", "X-API-Key: guess-1")
	equal(t, "the shared ceiling", r.used("site", ""), 0)
	equal(t, "the address", r.used("api", "ip:"+defaultClient), 2)

	r.expect("200", "/api", "X-API-Key: key-a")
	r.expect("200", "/other", "X-API-Key: guess-2")
	r.expect("200 200 200", "/trial", "X-API-Key: guess-2")
	r.expect("401", "/api", "from 192.0.2.2", "X-API-Key: key-a", "X-API-Key: guess-3")
	r.propose(store.RevokeConsumer{Name: "a"})
	r.expect("401", "/api", "from 192.0.2.3", "X-API-Key: key-a")
}

func TestRotatedKeyLastsForItsGrace(t *testing.T) {
	r := start(t, "identity: {api_key: {header: Authorization, query: key}}\nrules: [{name: api, key: consumer, limit: 9/day}]")
	r.addConsumer(store.Consumer{Name: "a"})
	r.propose(store.RotateConsumer{Name: "a", Key: store.HashAPIKey([]byte("new key/")), Grace: time.Minute})
	equal(t, "old key", who(r.send("Authorization: bearer key-a")), "a/")
	r.pass(time.Minute)
	r.expect("401", "Authorization: Bearer key-a")
	equal(t, "new key", who(r.send("/?x=1&k%65y=new+key%2F", "Authorization: Basic abc")), "a/")
	r.expect("401", "/?key=new+key%2F&key=other")
}

func TestTokens(t *testing.T) {
	r := start(t, tiers+"identity: {api_key: {header: Authorization}, jwt: {secret: "+jwtSecret+", claims: {plan: org.tier}}}")
	r.addConsumer(store.Consumer{Name: "stored", Plan: "pro"})
	r.addConsumer(store.Consumer{Name: "gone"})
	r.propose(store.RevokeConsumer{Name: "gone"})
	for i, tc := range []struct{ header, want string }{
		{bearer(jwtSecret, jwt.MapClaims{"sub": "a", "org": map[string]any{"tier": "pro"}}), "200 a/pro"},
		{bearer(jwtSecret, jwt.MapClaims{"sub": "stored"}), "200 stored/pro"},
		{"Authorization: Bearer key-stored", "200 stored/pro"},
		{bearer(jwtSecret, jwt.MapClaims{"sub": "gone"}), "401 /"},
		{bearer(jwtSecret, jwt.MapClaims{"sub": "a\r\nX-Admin: 1"}), "401 /"},
		{bearer(jwtSecret, jwt.MapClaims{"sub": "a", "exp": epoch.Unix() - 60}), "401 /"},
		{bearer(jwtSecret+"x", jwt.MapClaims{"sub": "a"}), "401 /"},
	} {
		d := r.send(tc.header, fmt.Sprint("from 192.0.2.", i))
		equal(t, fmt.Sprint("case ", i), fmt.Sprint(d.Status(), " ", who(d)), tc.want)
	}
}

func TestIdentityIsBelievedOnlyFromTrustedProxies(t *testing.T) {
	r := startWith(t, node.Config{
		Rules:          tiers + `identity: {trusted: {consumer: ["header:X-User", "attr:user"], plan: "header:X-Plan"}}`,
		TrustedProxies: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")},
	})
	equal(t, "from the proxy", who(r.send("from 10.0.0.1", "X-Forwarded-For: 192.0.2.1", "X-User: a", "X-Plan: pro")), "a/pro")
	equal(t, "added to the client's own", who(r.send("from 10.0.0.1", "X-User: forged", "X-User: a")), "a/")
	equal(t, "from a client", who(r.send("X-User: a", "X-Plan: pro", "X-Forwarded-For: 10.0.0.1")), "/")
	equal(t, "from a door", who(r.send("attr user=b")), "b/")

	for i := range 500 {
		r.send("from 10.0.0.1", fmt.Sprint("X-User: u", i), fmt.Sprint("X-Plan: plan-", i))
	}
	if tallies := r.Tallies(); len(tallies) > 50 {
		t.Errorf("%d tallies: they grow with the plans that clients name", len(tallies))
	}
	equal(t, "a listed plan", r.admitted(9, "from 10.0.0.1", "X-User: late", "X-Plan: pro"), 4)
}

func TestBlocks(t *testing.T) {
	r := start(t, tiers)
	r.addConsumer(store.Consumer{Name: "a"})
	until := epoch.Add(time.Hour)
	r.propose(store.AddBlock{Target: store.Target{Network: netip.MustParsePrefix("203.0.113.0/24")}, Until: until})
	r.propose(store.AddBlock{Target: store.Target{Consumer: "a"}, Until: until})
	equal(t, "by name", r.check(node.Item{Rule: "api", Key: "a"}).Outcome, node.Blocked)
	r.apply("rules: []")
	r.expect("403", "from ::ffff:203.0.113.9")
	r.expect("200")
	expectHeaders(t, headersOf(r.send("X-API-Key: key-a")), "Retry-After: 3600")
	equal(t, "tallies", r.tallies(), " blocked=3")
	r.setTime(until)
	r.expect("200", "from 203.0.113.9", "X-API-Key: key-a")
}

func TestKeyFromTheBody(t *testing.T) {
	r := start(t, `rules: [{name: login, match: {path: /login}, key: "json:user", limit: 1/hour}]`)
	equal(t, "elsewhere", r.BodyLimit(request("/other")), 0)
	equal(t, "at the login", r.BodyLimit(request("/login")), rules.MaxBody+1)
	r.expect("200", "/login", `body {"user": "a"}`)
	r.expect("429", "/login", `body {"user": "a"}`, "from 192.0.2.2")
	r.expect("400", "/login", `body {"user": "b", "user": "a"}`)
}

func TestNoCredentialIsShown(t *testing.T) {
	r := start(t, "identity: {api_key: {}, jwt: {secret: "+jwtSecret+`}}
rules:
  - {name: api, key: consumer, limit: 3/hour}
  - {name: raw, key: "header:X-API-Key", on_missing: skip, limit: 1/hour}`)
	key, token := store.NewAPIKey(), bearer(jwtSecret, jwt.MapClaims{"sub": "a", "exp": 1})
	r.propose(store.AddConsumer{Consumer: store.Consumer{Name: "a"}.WithKeys(store.Key{Hash: store.HashAPIKey([]byte(key))})})
	r.expect("200 429", "X-API-Key: "+key)
	r.expect("401", "X-API-Key: "+key+"x")
	r.expect("401", token)
	for range 3 {
		r.Allow("api", key)
	}
	equal(t, "an API key stands for its consumer", r.used("api", "a"), 3)
	state, _ := r.Key("raw", key, "")
	top := r.Top(t.Context(), "", 10)
	r.must(r.Close())

	shown := fmt.Sprint(r.logs.String(), top, state)
	for _, want := range []string{`rule=raw key=tg_`, `reason="over the limit" region=default client=192.0.2.1 consumer=a`, "token is expired", "API key is unknown"} {
		contains(t, shown, want)
	}
	for _, secret := range []string{key[4:12], token[len(token)-12:], jwtSecret} {
		if strings.Contains(shown, secret) {
			t.Errorf("%q shows in %s", secret, shown)
		}
	}
}
