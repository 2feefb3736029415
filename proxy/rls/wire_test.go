package rls

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	rlspb "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

func marshal(t testing.TB, req *rlspb.RateLimitRequest) message {
	wire, err := proto.Marshal(req)
	must(t, err)
	return wire
}

// FuzzCall holds the reader and the writer to the generated types.
func FuzzCall(f *testing.F) {
	full := overridden("a=b c="+strings.Repeat("d", 200), 3, 2, wrapperspb.UInt32(5))
	full.HitsAddend, full.IsNegativeHits = wrapperspb.UInt64(1<<40), true
	seed := marshal(f, &rlspb.RateLimitRequest{Domain: "edge", HitsAddend: 2, Descriptors: in("", full, entries("user=ann"), entries("")).Descriptors})
	f.Add([]byte(seed))
	f.Add([]byte(seed[:40]))
	f.Add(append([]byte("\x79unknown!\x08\x01"), seed...))
	n, c := start(f, userAndSite).node, new(call)
	f.Fuzz(func(t *testing.T, wire []byte) {
		var want rlspb.RateLimitRequest
		valid := proto.Unmarshal(wire, &want) == nil
		if err := c.request.parse(wire); valid && errors.Is(err, errMalformed) {
			t.Fatal(err)
		} else if valid && err == nil {
			expectRequest(t, &c.request, &want)
		}
		if c.message = wire; c.decide(t.Context(), n) == nil {
			var resp rlspb.RateLimitResponse
			if err := proto.Unmarshal(c.respond(), &resp); err != nil || len(resp.Statuses) != len(c.request.descriptors) {
				t.Errorf("the response is %v (%v)", &resp, err)
			}
		}
	})
}

func expectRequest(t *testing.T, got *request, want *rlspb.RateLimitRequest) {
	if string(got.domain) != want.Domain || got.hits != want.HitsAddend || len(got.descriptors) != len(want.Descriptors) {
		t.Fatalf("got %+v, want %v", got, want)
	}
	for i, w := range want.Descriptors {
		d, limit := got.descriptors[i], override{w.Limit.GetRequestsPerUnit(), uint32(w.Limit.GetUnit()), 1}
		if multiplier := w.Limit.GetUnitMultiplier(); multiplier != nil {
			limit.multiplier = multiplier.Value
		}
		same := len(d.entries) == len(w.Entries) && d.hasOverride == (w.Limit != nil) && d.override == limit &&
			d.hasHits == (w.HitsAddend != nil) && d.hits == w.HitsAddend.GetValue() && d.negative == w.IsNegativeHits
		for j, entry := range w.Entries {
			same = same && string(d.entries[j].Name) == entry.Key && string(d.entries[j].Value) == entry.Value
		}
		if !same {
			t.Fatalf("descriptor %d is %+v, want %v", i, d, w)
		}
	}
}

func TestAValueThatIsNotUTF8IsLimited(t *testing.T) {
	n := start(t, userAndSite).node
	c := &call{message: bytes.Replace(marshal(t, in("edge", entries("user=ann"))), []byte("ann"), []byte("\xff\xfe\xfd"), 1)}
	for i := range 3 {
		if must(t, c.decide(t.Context(), n)); c.decision.Allowed() != (i < 2) {
			t.Errorf("call %d: %v", i, c.decision.Outcome)
		}
	}
}

func TestACallAllocatesOnlyItsResponse(t *testing.T) {
	n := start(t, userAndSite).node
	c := &call{message: marshal(t, in("edge", entries("user=ann remote_address=203.0.113.9"), entries("site=x")))}
	if allocs := testing.AllocsPerRun(2000, func() { c.decide(t.Context(), n); c.respond() }); allocs > 1 {
		t.Errorf("%v allocations", allocs)
	}
}
