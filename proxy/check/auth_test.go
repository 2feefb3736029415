package check_test

import (
	"net/netip"
	"testing"

	"github.com/tidegate/tidegate/node"
	"github.com/tidegate/tidegate/proxy/access"
)

func TestAuthSeesTheOriginalRequest(t *testing.T) {
	r := start(t, "rules: [{name: r, match: {host: shop.example, path: /cart, methods: [PUT], query: {v: '2'}}, limit: 0/s}]")
	for _, tc := range []struct {
		status  int
		headers []string
	}{
		{429, []string{"X-Forwarded-Method: PUT", "X-Forwarded-Host: shop.example", "X-Forwarded-Uri: /cart?v=2"}},
		{429, []string{"X-Original-Method: PUT", "Host: shop.example", "X-Original-URI: //%63art/?v=2"}},
		{429, []string{"X-Original-Method: PUT", "X-Original-URL: https://shop.example/cart?v=2", "X-Forwarded-Uri: /cart?v=2"}},
		{200, []string{"X-Forwarded-Method: GET", "X-Forwarded-Host: shop.example", "X-Forwarded-Uri: /cart?v=2"}},
		{200, []string{"X-Forwarded-Method: PUT", "X-Forwarded-Host: shop.example", "X-Forwarded-Uri: /cart"}},
		{400, []string{"X-Original-Method: PUT", "X-Forwarded-Method: GET"}},
		{400, []string{"X-Original-URI: /cart", "X-Forwarded-Uri: /elsewhere"}},
		{400, []string{"X-Forwarded-Uri: /cart#x"}},
	} {
		if got := r.post("/v1/auth?v=2", "", tc.headers...); got.status != tc.status {
			t.Errorf("%q: status %d, want %d", tc.headers, got.status, tc.status)
		}
	}
}

func TestAuthRefusals(t *testing.T) {
	r := start(t, "rules: [{name: r, key: consumer, limit: 1/day}]")
	r.addConsumer("ann", "pro")
	r.post("/v1/auth?deny=403", "", "X-API-Key: key-ann").expect(t, 200, "X-Tidegate-Consumer: ann", "X-Tidegate-Plan: pro", "X-Tidegate-Status: ")
	r.post("/v1/auth", "", "X-API-Key: key-ann").expect(t, 429, `"violated-policies":["r"]`, "Retry-After: 86400")
	r.post("/v1/auth?deny=403", "", "X-API-Key: key-ann").expect(t, 403, "X-Tidegate-Status: 429", "Retry-After: 86400")
	r.post("/v1/auth?deny=403", "", "X-API-Key: wrong").expect(t, 403, "X-Tidegate-Status: 401", "WWW-Authenticate: ApiKey")
	r.post("/v1/auth?deny=403", "", "X-Forwarded-Uri: /#").expect(t, 403, "X-Tidegate-Status: 400")
	r.post("/v1/auth?deny=200", "", "X-API-Key: key-ann").expect(t, 400, "from 400 to 599")
}

func TestAuthFindsTheClient(t *testing.T) {
	const rules = "rules: [{name: r, limit: 9/day}]\nidentity: {trusted: {consumer: 'header:User'}}"
	for _, tc := range []struct{ trusted, forwardedFor, client, consumer string }{
		{"10.0.0.0/8", "", "127.0.0.1", ""},
		{"10.0.0.0/8", "192.0.2.1, 203.0.113.9", "203.0.113.9", ""},
		{"10.0.0.0/8", "192.0.2.1, 203.0.113.9, 10.0.0.1", "203.0.113.9", ""},
		{"127.0.0.1/32", "192.0.2.1, 203.0.113.9", "203.0.113.9", "ann"},
	} {
		r := startWith(t, node.Config{Rules: rules, TrustedProxies: []netip.Prefix{netip.MustParsePrefix(tc.trusted)}}, access.Policy{})
		r.post("/v1/auth", "", "X-Forwarded-For: "+tc.forwardedFor, "User: ann").expect(t, 200, "X-Tidegate-Consumer: "+tc.consumer)
		if r.used("r", tc.client) != 1 {
			t.Errorf("%+v: the client was not charged", tc)
		}
	}
}
