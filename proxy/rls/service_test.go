package rls

import (
	"context"
	"math"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	commonpb "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	rlspb "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	typepb "github.com/envoyproxy/go-control-plane/envoy/type/v3"
	"google.golang.org/grpc/codes"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/tidegate/tidegate/cluster/store"
	"github.com/tidegate/tidegate/proxy/access"
)

const userAndSite = `rules:
  - {name: user, match: {attrs: {domain: edge, user: "*"}}, key: "attr:user", limit: 2/day}
  - {name: site, match: {attrs: {domain: edge, descriptor: site}}, key: none, limit: 10/day}`

func TestWholeResponse(t *testing.T) {
	r := start(t, `rules: [{name: r, match: {attrs: {a: "*"}}, key: none, limit: 1/90m, algorithm: fixed-window}]`)
	r.passed.Store(int64(1500 * time.Millisecond))
	r.expect("OK: OK 0/1", in("edge", entries("a=1")))
	got, want := r.expect("OVER_LIMIT: OK, OVER_LIMIT 0/1", in("edge", entries("b=1"), entries("a=1"))), new(rlspb.RateLimitResponse)
	must(t, prototext.Unmarshal([]byte(`
overall_code: OVER_LIMIT
statuses {code: OK}
statuses {
  code: OVER_LIMIT
  current_limit {name: "r" requests_per_unit: 1 unit: MINUTE unit_multiplier {value: 90}}
  duration_until_reset {seconds: 5399}
}
response_headers_to_add: [
  {key: "X-RateLimit-Limit" value: "1"}, {key: "X-RateLimit-Remaining" value: "0"}, {key: "X-RateLimit-Reset" value: "1893634200"},
  {key: "RateLimit-Policy" value: '"r";q=1;w=5400'}, {key: "RateLimit" value: '"r";r=0;t=5399'},
  {key: "Content-Type" value: "application/problem+json"}, {key: "Retry-After" value: "5399"}
]`), want))
	if want.RawBody = got.RawBody; !proto.Equal(got, want) || !strings.Contains(string(got.RawBody), `"violated-policies":["r"]`) {
		t.Errorf("got %v", got)
	}
}

func TestUnits(t *testing.T) {
	for limit, want := range map[string]string{
		"5/s": "SECOND", "5/minute": "MINUTE", "5/hour": "HOUR", "5/day": "DAY", "5/week": "WEEK",
		"5/month": "MONTH", "5/year": "YEAR", "5/100ms": "UNKNOWN",
	} {
		name := strings.Repeat("n", 60) // enough, with a long policy, for lengths of two bytes
		resp := start(t, "rules: [{name: "+name+", key: none, limit: "+limit+"}]").expect("OK: OK 4/5", in("d", entries("a=1")))
		if got := resp.Statuses[0].CurrentLimit; got.Unit.String() != want || got.UnitMultiplier != nil || got.Name != name {
			t.Errorf("%s: got %v", limit, got)
		}
	}
	start(t, "rules: [{name: r, key: none, limit: 9000000000/day}]").expect("OK: OK 4294967295/4294967295", in("d", entries("a=1")))
}

func TestARefusedCallSpendsOnNoDescriptor(t *testing.T) {
	r := start(t, userAndSite)
	call := in("edge", entries("site=x"), entries("other=x"), entries("user=ann"))
	r.expect("OK: OK 9/10, OK, OK 1/2", call)
	r.expect("OK: OK 8/10, OK, OK 0/2", call)
	r.expect("OVER_LIMIT: OK 8/10, OK, OVER_LIMIT 0/2", call)
	r.expect("OK: OK 7/10, OK 1/2", in("edge", entries("site=x"), entries("user=bob")))
	r.expect("OK: OK", in("unknown", entries("user=ann")))
	r.expect("OK: OK", in("unknown", entries("user=ann domain=edge")))
	r.expect("OK: OK", in("edge", entries("descriptor=site")))
}

func TestHits(t *testing.T) {
	r := start(t, userAndSite)
	for _, step := range []struct {
		request  uint32
		own      *wrapperspb.UInt64Value
		negative bool
		entries  string
		want     string
	}{
		{request: 0, want: "OK: OK 9/10"},
		{request: 3, want: "OK: OK 6/10"},
		{request: 3, own: wrapperspb.UInt64(2), want: "OK: OK 4/10"},
		{request: 3, own: wrapperspb.UInt64(0), want: "OK: OK 4/10"},
		{own: wrapperspb.UInt64(math.MaxUint64), want: "OVER_LIMIT: OVER_LIMIT 4/10"},
		{own: wrapperspb.UInt64(6), entries: "tidegate.force=1", want: "OK: OK 0/10"},
		{own: wrapperspb.UInt64(0), want: "OVER_LIMIT: OVER_LIMIT 0/10"},
		{own: wrapperspb.UInt64(5), negative: true, want: "OK: OK 3/10"},
		{request: 99, negative: true, want: "OK: OK 10/10"},
	} {
		d := entries("site=x " + step.entries)
		d.HitsAddend, d.IsNegativeHits = step.own, step.negative
		call := in("edge", d)
		call.HitsAddend = step.request
		r.expect(step.want, call)
	}
}

func overridden(text string, count uint32, unit typepb.RateLimitUnit, multiplier *wrapperspb.UInt32Value) *commonpb.RateLimitDescriptor {
	d := entries(text)
	d.Limit = &commonpb.RateLimitDescriptor_RateLimitOverride{RequestsPerUnit: count, Unit: unit, UnitMultiplier: multiplier}
	return d
}

func TestOverrides(t *testing.T) {
	r := start(t, userAndSite)
	const minute = typepb.RateLimitUnit_MINUTE
	for _, text := range []string{"user=ann", "no=rule", "long=" + strings.Repeat("v", 60_000)} {
		call := in("edge", overridden(text, 3, minute, wrapperspb.UInt32(2)))
		r.expect("OK: OK 2/3", call)
		r.expect("OK: OK 1/3", call)
		r.expect("OK: OK 0/3", call)
		r.passed.Add(int64(time.Minute))
		r.expect("OVER_LIMIT: OVER_LIMIT 0/3", call)
		r.expect("OK: OK 1/5", in("edge", overridden(text, 5, minute, wrapperspb.UInt32(2))))
		r.expect("OK: OK 2/3", in("edge", overridden(text+"x", 3, minute, wrapperspb.UInt32(2))))
		r.expect("OK: OK 2/3", in("edge", overridden(text, 3, minute, nil)))
		r.passed.Add(int64(time.Minute))
		r.expect("OK: OK 2/3", call)
		r.passed.Add(int64(2 * time.Minute))
	}
	r.expect("OVER_LIMIT: OVER_LIMIT 0/0", in("edge", overridden("user=bob", 0, minute, nil)))
}

func TestBadCallsNameTheCauseAndSpendNothing(t *testing.T) {
	r := start(t, userAndSite)
	site := entries("site=x")
	for cause, call := range map[string]*rlspb.RateLimitRequest{
		"the domain is empty":        in("", site),
		"there is no descriptor":     in("edge"),
		"more than 256 descriptors":  in("edge", slices.Repeat([]*commonpb.RateLimitDescriptor{site}, 257)...),
		"more than 256 entries":      in("edge", site, entries(strings.Repeat("a=b ", 257))),
		"unknown unit 0":             in("edge", site, overridden("a=b", 1, 0, nil)),
		"unknown unit 8":             in("edge", site, overridden("a=b", 1, 8, nil)),
		"unit_multiplier 0":          in("edge", site, overridden("a=b", 1, 1, wrapperspb.UInt32(0))),
		"unit_multiplier 4294967295": in("edge", site, overridden("a=b", 1, 6, wrapperspb.UInt32(math.MaxUint32))),
	} {
		if _, err := r.try(t.Context(), call); status.Code(err) != codes.InvalidArgument || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %s", err, cause)
		}
	}
	if _, err := r.try(t.Context(), in("edge", entries("site="+strings.Repeat("x", maxMessage)))); status.Code(err) != codes.ResourceExhausted {
		t.Errorf("a message over the limit: %v", err)
	}
	r.expect("OK: OK 9/10", in("edge", site))
}

func TestRemoteAddressIsTheClient(t *testing.T) {
	r := start(t, "rules: [{name: r, limit: 2/day}]")
	r.expect("OK: OK 1/2, OK", in("d", entries("remote_address=2001:db8::1"), entries("a=b")))
	r.expect("OK: OK 0/2", in("d", entries("remote_address=2001:db8::2")))
	r.expect("OK: OK", in("d", entries("remote_address=unknown")))

	block := store.AddBlock{Target: store.NetworkTarget(netip.MustParsePrefix("203.0.113.0/24")), Until: midnight.Add(time.Hour)}
	_, err := r.node.Propose(t.Context(), "test", block)
	must(t, err)
	r.expect("OVER_LIMIT: OVER_LIMIT", in("d", entries("remote_address=203.0.113.9")))
}

func TestADelayPastTheDeadlineIsARefusal(t *testing.T) {
	r := start(t, "rules: [{name: r, key: none, limit: 1/minute, action: delay, max_delay: 1h}]")
	call := in("d", entries("a=b"))
	r.expect("OK: OK 0/1", call)
	ctx, cancel := context.WithTimeout(t.Context(), 70*time.Second)
	defer cancel()
	if resp, err := r.try(ctx, call); summary(resp) != "OVER_LIMIT: OVER_LIMIT 0/1" {
		t.Errorf("got %v, %v", resp, err)
	}
}

func TestAccessAndHealth(t *testing.T) {
	const token = "the-token-of-the-tests"
	for _, tc := range []struct {
		network, authorization string
		want                   codes.Code
	}{
		{"127.0.0.0/8", "Bearer " + token, codes.OK},
		{"127.0.0.0/8", "Bearer wrong", codes.Unauthenticated},
		{"127.0.0.0/8", "", codes.Unauthenticated},
		{"10.0.0.0/8", "Bearer " + token, codes.PermissionDenied},
	} {
		r := startWith(t, userAndSite, access.Policy{Token: token, Networks: []netip.Prefix{netip.MustParsePrefix(tc.network)}})
		ctx := metadata.AppendToOutgoingContext(t.Context(), "authorization", tc.authorization)
		if _, err := r.try(ctx, in("edge", entries("site=x"))); status.Code(err) != tc.want {
			t.Errorf("%+v: got %v", tc, err)
		}
		for _, want := range []string{"SERVING", "NOT_SERVING"} {
			for _, name := range []string{"", "ratelimit", rlspb.RateLimitService_ServiceDesc.ServiceName} {
				got, err := healthpb.NewHealthClient(r.conn).Check(t.Context(), &healthpb.HealthCheckRequest{Service: name})
				if got.GetStatus().String() != want {
					t.Errorf("the health of %q is %v (%v), want %s", name, got, err, want)
				}
			}
			r.server.Drain()
		}
	}
}
