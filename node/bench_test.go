package node_test

import (
	"fmt"
	"hash/maphash"
	"log/slog"
	"net/netip"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"golang.org/x/time/rate"

	"github.com/tidegate/tidegate/cluster/store"
	"github.com/tidegate/tidegate/node"
	"github.com/tidegate/tidegate/rules"
)

var quiet = slog.New(slog.DiscardHandler)

const plenty = "limit: 1000000000/hour"

// workloads are the kinds of request that are to cost no allocation.
var workloads = []struct {
	name, rules string
	request     []string
}{
	{"address", "rules: [{name: r, " + plenty + "}]", nil},
	{"refused", "rules: [{name: r, limit: 1/day}]\ncors: {origins: ['*']}", []string{"Origin: https://app.example"}},
	{"forwarded", "rules: [{name: r, " + plenty + "}]", []string{"from 10.0.0.1", "X-Forwarded-For: 2001:db8::1, 10.0.0.2"}},
	{"api-key", "rules: [{name: r, key: consumer, " + plenty + "}]", []string{"X-API-Key: key-plain"}},
	{"wrong-key", "rules: [{name: r, key: consumer, " + plenty + "}]", []string{"X-API-Key: wrong"}},
	{"contract", "rules: [{name: r, key: consumer, limit: 1/month}]", []string{"X-API-Key: key-own"}},
	{"jwt", "rules: [{name: r, key: consumer, " + plenty + "}]\nidentity: {jwt: {secret: " + jwtSecret + "}}",
		[]string{bearer(jwtSecret, jwt.MapClaims{"sub": "a", "plan": "pro"})}},
	{"trusted", "rules: [{name: r, key: consumer, " + plenty + "}]\nidentity: {trusted: {consumer: 'header:User'}}",
		[]string{"from 10.0.0.1", "User: a-name-that-is-longer-than-thirty-two-bytes"}},
	{"three-rules", "rules: [{name: a, " + plenty + "}, {name: b, key: none, concurrency: 1000}, {name: c, count: {status: [401]}, " + plenty + "}]", nil},
}

func benchNode(b testing.TB, source string) *node.Node {
	n, err := node.New(node.Config{Rules: source, Logger: quiet, TrustedProxies: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")}})
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { n.Close() })
	r := rig{Node: n, t: b}
	r.addConsumer(store.Consumer{Name: "plain", Plan: "pro"})
	r.addConsumer(store.Consumer{Name: "own", Anchor: epoch}.WithLimits(map[string]rules.Limit{"r": *limitOf("1000000000/month")}))
	return n
}

// exchange returns a function that does all that a door does with a request.
func exchange(n *node.Node, parts []string) func() {
	req, d := request(parts...), new(node.Decision)
	peer := req.Addr
	return func() {
		req.Addr = peer
		n.Decide(req, d)
		d.Answered(200, nil)
		d.Headers()
		d.Body()
		d.Done()
	}
}

func TestDecisionsDoNotAllocate(t *testing.T) {
	for _, w := range workloads {
		equal(t, w.name, testing.AllocsPerRun(2000, exchange(benchNode(t, w.rules), w.request)), 0)
	}
	n := benchNode(t, workloads[3].rules)
	var d node.Decision
	equal(t, "by name", testing.AllocsPerRun(2000, func() { n.Check([]node.Item{{Rule: "r", Key: "plain"}}, &d) }), 0)
}

func BenchmarkExchange(b *testing.B) {
	for _, w := range workloads {
		b.Run(w.name, func(b *testing.B) {
			run := exchange(benchNode(b, w.rules), w.request)
			b.ReportAllocs()
			for b.Loop() {
				run()
			}
		})
	}
}

// overKeys visits one key, and then a million, from every core in an order that no cache predicts.
func overKeys(b *testing.B, source string, worker func(n *node.Node) func(key int)) {
	for _, keys := range []int{1, 1 << 20} {
		b.Run(fmt.Sprint("keys=", keys), func(b *testing.B) {
			n := benchNode(b, source)
			visit := worker(n)
			for key := range keys {
				visit(key * 611_953 & (keys - 1)) // so that neighbours in time are none in memory
			}
			var workers atomic.Int64
			b.ReportAllocs()
			b.ResetTimer()
			b.RunParallel(func(pb *testing.PB) {
				visit := worker(n)
				for key := int(workers.Add(1)) * 300_007; pb.Next(); key++ {
					visit(key & (keys - 1))
				}
			})
		})
	}
}

// The refill is slow, so that no key is forgotten during a run.
const roomy = "limit: 1000/day, algorithm: token-bucket, burst: 1000000000"

func BenchmarkDecide(b *testing.B) {
	overKeys(b, "rules: [{name: r, "+roomy+"}]", func(n *node.Node) func(int) {
		req, d := request(), new(node.Decision)
		return func(key int) {
			req.Addr = netip.AddrFrom4([4]byte{100, byte(key >> 16), byte(key >> 8), byte(key)})
			if n.Decide(req, d); !d.Allowed() {
				b.Error(d.Outcome)
			}
		}
	})
}

func userNames() []string {
	names := make([]string, 1<<20)
	for key := range names {
		names[key] = "user-" + strconv.Itoa(key)
	}
	return names
}

func BenchmarkAllow(b *testing.B) {
	names := userNames()
	overKeys(b, "rules: [{name: r, key: 'header:User', "+roomy+"}]", func(n *node.Node) func(int) {
		return func(key int) {
			if allowed, err := n.Allow("r", names[key]); !allowed {
				b.Error("refused", err)
			}
		}
	})
}

// BenchmarkAllowByRate is what a Go service would otherwise write: a sharded map of x/time/rate limiters.
func BenchmarkAllowByRate(b *testing.B) {
	var shards [256]struct {
		sync.Mutex
		limiters map[string]*rate.Limiter
		_        [48]byte
	}
	for i := range shards {
		shards[i].limiters = map[string]*rate.Limiter{}
	}
	names, seed := userNames(), maphash.MakeSeed()
	allow := func(key int) {
		shard := &shards[maphash.String(seed, names[key])%uint64(len(shards))]
		shard.Lock()
		limiter := shard.limiters[names[key]]
		if limiter == nil {
			limiter = rate.NewLimiter(rate.Every(24*time.Hour/1000), 1e9)
			shard.limiters[strings.Clone(names[key])] = limiter // a request's own copy would not last
		}
		shard.Unlock()
		if !limiter.Allow() {
			b.Error("refused")
		}
	}
	overKeys(b, "rules: []", func(*node.Node) func(int) { return allow })
}
