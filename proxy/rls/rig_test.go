package rls

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	commonpb "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	rlspb "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/tidegate/tidegate/node"
	"github.com/tidegate/tidegate/proxy/access"
)

// midnight begins a Thursday, and so one of envoyproxy/ratelimit's weeks.
var midnight = time.Date(2030, 1, 3, 0, 0, 0, 0, time.UTC)

// A rig is a node on a still clock, its server, and a client made of Envoy's generated types.
type rig struct {
	t      testing.TB
	node   *node.Node
	server *Server
	conn   *grpc.ClientConn
	passed atomic.Int64 // since midnight
}

func start(t testing.TB, rules string) *rig { return startWith(t, rules, access.Policy{}) }

func startWith(t testing.TB, rules string, policy access.Policy) *rig {
	t.Helper()
	r := &rig{t: t}
	now := func() time.Time { return midnight.Add(time.Duration(r.passed.Load())) }
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	r.node, err = node.New(node.Config{Rules: rules, Now: now, Logger: slog.New(slog.DiscardHandler)})
	must(t, err)
	r.server = New(Config{Node: r.node, Access: policy})
	go r.server.Serve(ln)
	r.conn, err = grpc.NewClient(ln.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	must(t, err)
	t.Cleanup(func() {
		r.conn.Close()
		must(t, r.server.Shutdown(context.Background()))
		r.node.Close()
	})
	return r
}

// entries makes a descriptor of "key=value key=value".
func entries(text string) *commonpb.RateLimitDescriptor {
	d := new(commonpb.RateLimitDescriptor)
	for pair := range strings.FieldsSeq(text) {
		key, value, _ := strings.Cut(pair, "=")
		d.Entries = append(d.Entries, &commonpb.RateLimitDescriptor_Entry{Key: key, Value: value})
	}
	return d
}

func in(domain string, descriptors ...*commonpb.RateLimitDescriptor) *rlspb.RateLimitRequest {
	return &rlspb.RateLimitRequest{Domain: domain, Descriptors: descriptors}
}

func (r *rig) try(ctx context.Context, req *rlspb.RateLimitRequest) (*rlspb.RateLimitResponse, error) {
	return rlspb.NewRateLimitServiceClient(r.conn).ShouldRateLimit(ctx, req)
}

// expect makes a call, whose summary is as in "OVER_LIMIT: OK 3/4, OK, OVER_LIMIT 0/1".
func (r *rig) expect(want string, req *rlspb.RateLimitRequest) *rlspb.RateLimitResponse {
	r.t.Helper()
	resp, err := r.try(r.t.Context(), req)
	must(r.t, err)
	if got := summary(resp); got != want {
		r.t.Errorf("%.200v\n got %s\nwant %s", req, got, want)
	}
	return resp
}

func summary(resp *rlspb.RateLimitResponse) string {
	var statuses []string
	for _, s := range resp.GetStatuses() {
		text := s.Code.String()
		if s.CurrentLimit != nil {
			text += fmt.Sprintf(" %d/%d", s.LimitRemaining, s.CurrentLimit.RequestsPerUnit)
		}
		statuses = append(statuses, text)
	}
	return resp.GetOverallCode().String() + ": " + strings.Join(statuses, ", ")
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
