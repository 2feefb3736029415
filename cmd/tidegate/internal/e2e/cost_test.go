package e2e

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/valyala/fasthttp"
	"google.golang.org/grpc/credentials/insecure"
)

const (
	roomy       = "limit: 1000000/hour"
	spent       = "limit: 1/8760h"
	connections = 32
	requests    = 30_000
	noAnswer    = 0 // in place of a status
)

// A feature is one way to use a node. Its requests take size clients in turn.
type feature struct {
	name    string
	terms   string // of the one rule
	request func(r *fasthttp.Request, client, size int)
	refuses bool
	drops   bool
	cold    bool   // each client's first request is what is measured
	route   string // further fields of the route
	tls     bool
	check   bool // the requests go to the check port
}

func address(r *fasthttp.Request, client, _ int) {
	r.Header.Set("X-Forwarded-For", fmt.Sprintf("10.0.%d.%d", client>>8, client&255))
}

// post sends a body whose key comes after size bytes of other fields.
func post(contentType, open, filler, keyFormat string) func(*fasthttp.Request, int, int) {
	return func(r *fasthttp.Request, client, size int) {
		r.Header.SetMethod(http.MethodPost)
		r.Header.SetContentType(contentType)
		r.SetBodyString(open + strings.Repeat(filler, size/len(filler)) + fmt.Sprintf(keyFormat, client))
	}
}

func page(r *fasthttp.Request, client, _ int) { r.URI().SetPath("/cached/" + strconv.Itoa(client)) }

func bearing(tokens func() []string) func(*fasthttp.Request, int, int) {
	return func(r *fasthttp.Request, client, _ int) { r.Header.Set("Authorization", tokens()[client]) }
}

func reconnecting(r *fasthttp.Request, client, size int) {
	r.SetConnectionClose()
	address(r, client, size)
}

func features(b *testing.B) []feature {
	secret := sync.OnceValue(func() []string { return tokens(b, jwt.SigningMethodHS256, []byte(jwtSecret)) })
	public := sync.OnceValue(func() []string { return tokens(b, jwt.SigningMethodRS256, issuerKey()) })
	return []feature{
		{name: "token-bucket", terms: roomy, request: address},
		{name: "leaky-bucket", terms: "algorithm: leaky-bucket, limit: 1000000/s", request: address},
		{name: "fixed-window", terms: "algorithm: fixed-window, " + roomy, request: address},
		{name: "sliding-window", terms: "algorithm: sliding-window, " + roomy, request: address},
		{name: "sliding-log", terms: "algorithm: sliding-log, limit: 1000/hour", request: address},
		{name: "quota", terms: "limit: 1000000/month, timezone: Europe/Paris", request: address},
		{name: "concurrency", terms: "concurrency: 100", request: address},
		{name: "strict", terms: "consistency: strict, " + roomy, request: address},
		{name: "ipv6", terms: roomy, request: func(r *fasthttp.Request, client, _ int) {
			r.Header.Set("X-Forwarded-For", fmt.Sprintf("2001:db8:0:%x::1", client))
		}},
		{name: "api-key", terms: "key: consumer, " + roomy, request: func(r *fasthttp.Request, client, _ int) {
			r.Header.Set("X-API-Key", apiKey(client))
		}},
		{name: "jwt-hs256", terms: "key: consumer, " + roomy, request: bearing(secret)},
		{name: "jwt-rs256", terms: "key: consumer, " + roomy, request: bearing(public)},
		{name: "jwt-hs256-first", terms: "key: consumer, " + roomy, cold: true, request: bearing(secret)},
		{name: "jwt-rs256-first", terms: "key: consumer, " + roomy, cold: true, request: bearing(public)},
		{name: "json-body", terms: "key: 'json:user', on_missing: reject, " + roomy,
			request: post("application/json", "{", `"note":"some words",`, `"user":"u%d"}`)},
		{name: "form-body", terms: "key: 'form:user', on_missing: reject, " + roomy,
			request: post("application/x-www-form-urlencoded", "", "note=some+words&", "user=u%d")},
		{name: "cost-from-answer", terms: "cost: {response_json: usage.total_tokens}, " + roomy, request: address},
		{name: "reject", terms: spent, request: address, refuses: true},
		{name: "ban", terms: "ban_for: 1h, " + spent, request: address, refuses: true},
		{name: "drop", terms: "action: drop, " + spent, request: address, drops: true},
		{name: "shadow", terms: "action: shadow, " + spent, request: address},
		{name: "delay", terms: "key: none, action: delay, limit: 2000/s, burst: 1", request: address},
		{name: "tls", terms: roomy, request: address, tls: true},
		{name: "connection", terms: roomy, request: reconnecting, cold: true},
		{name: "tls-handshake", terms: roomy, request: reconnecting, cold: true, tls: true},
		{name: "cache", terms: roomy, request: page, route: ", cache: {size: 64MiB}"},
		{name: "forward-auth", terms: roomy, check: true, request: func(r *fasthttp.Request, client, size int) {
			r.URI().SetPath("/v1/auth")
			address(r, client, size)
		}},
		{name: "check", terms: "key: 'header:X-Client', " + roomy, check: true, request: func(r *fasthttp.Request, client, _ int) {
			r.URI().SetPath("/v1/check")
			r.Header.SetMethod(http.MethodPost)
			r.SetBodyString(fmt.Sprintf(`{"rule": "api", "key": "u%d"}`, client))
		}},
	}
}

// BenchmarkFeature gives the node's CPU time per request for each feature, once every client has
// been seen unless it is cold, at a usual size and at ten times that.
func BenchmarkFeature(b *testing.B) {
	app := startQuickApp(b)
	for _, f := range features(b) {
		for _, size := range []int{1000, 10_000} {
			b.Run(fmt.Sprint(f.name, "/", size), func(b *testing.B) {
				n, send := f.start(b, app, size)
				want := http.StatusOK
				once := func(i int) error { return send(i%size, want) }
				if f.cold {
					reportPerRequest(b, n, size, once)
					return
				}
				if inParallel(b, size, once); f.refuses {
					want = http.StatusTooManyRequests
				} else if f.drops {
					want = noAnswer
				}
				reportPerRequest(b, n, requests, once)
			})
		}
	}
}

// BenchmarkEnvoy is BenchmarkFeature for Envoy's rate limit service, with one client.
func BenchmarkEnvoy(b *testing.B) {
	n := StartNode(b, append(doorFlags, "--limit", "1000000/hour")...)
	_, addr := doorsOf(n)
	conn := dialGRPC(b, addr, insecure.NewCredentials())
	reportPerRequest(b, n, requests, func(int) error { return askAsEnvoy(b.Context(), conn) })
}

func reportPerRequest(b *testing.B, n *Node, requests int, send func(i int) error) {
	before := cpuSeconds(n)
	for b.Loop() {
		inParallel(b, requests, send)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric((cpuSeconds(n)-before)*1e6/float64(b.N*requests), "cpu-µs/request")
	b.ReportMetric(residentMB(n), "resident-MB")
}

func (f feature) start(b *testing.B, app string, size int) (n *Node, send func(client, want int) error) {
	dir := b.TempDir()
	rules := identityFor(b, f.name) + "rules: [{name: api, " + f.terms + "}]"
	args := append(doorFlags, "--trusted-proxies", "127.0.0.1/32", "--rules", WriteFile(b, dir, "rules.yaml", rules),
		"--config", WriteFile(b, dir, "config.yaml", fmt.Sprintf("routes: [{upstreams: [%q]%s}]", app, f.route)))
	caller := &fasthttp.Client{MaxIdemponentCallAttempts: 1}
	if f.tls {
		caller.TLSConfig = writeCertificate(b, dir).Transport.(*http.Transport).TLSClientConfig
		args = append(args, "--tls-cert", filepath.Join(dir, "cert.pem"), "--tls-key", filepath.Join(dir, "key.pem"))
	}
	n = StartNode(b, args...)
	if f.name == "api-key" {
		n.Do("consumers", "import", WriteFile(b, dir, "consumers.csv", consumersCSV(size)))
	}
	url := n.ProxyURL()
	if f.check {
		url, _ = doorsOf(n)
	}
	return n, func(client, want int) error {
		request, response := fasthttp.AcquireRequest(), fasthttp.AcquireResponse()
		defer fasthttp.ReleaseRequest(request)
		defer fasthttp.ReleaseResponse(response)
		request.SetRequestURI(url)
		f.request(request, client, size)
		err := caller.Do(request, response)
		if want == noAnswer && errors.Is(err, fasthttp.ErrConnectionClosed) {
			return nil
		}
		return Answer{Status: response.StatusCode(), Body: string(response.Body())}.want(want, err)
	}
}

// startQuickApp starts an upstream that takes little of the machine, and returns its URL.
func startQuickApp(b *testing.B) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { listener.Close() })
	go func() {
		_ = fasthttp.Serve(listener, func(ctx *fasthttp.RequestCtx) { // until the listener closes
			ctx.Response.Header.Set("Cache-Control", "max-age=3600")
			ctx.SuccessString("application/json", `{"usage": {"total_tokens": 7}}`)
		})
	}()
	return "http://" + listener.Addr().String()
}

// inParallel calls do with each number below count, and stops the benchmark at an error.
func inParallel(b *testing.B, count int, do func(i int) error) {
	var next atomic.Int64
	var callers sync.WaitGroup
	for range connections {
		callers.Go(func() {
			for i := int(next.Add(1)) - 1; i < count; i = int(next.Add(1)) - 1 {
				if err := do(i); err != nil {
					b.Error(err)
					return
				}
			}
		})
	}
	callers.Wait()
	if b.Failed() {
		b.FailNow()
	}
}

const jwtSecret = "a-secret-of-thirty-two-characters"

var issuerKey = sync.OnceValue(func() *rsa.PrivateKey {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		panic(err)
	}
	return key
})

func identityFor(b *testing.B, feature string) string {
	switch strings.TrimSuffix(feature, "-first") {
	case "jwt-hs256":
		return "identity: {jwt: {secret: " + jwtSecret + "}}\n"
	case "jwt-rs256":
		der, err := x509.MarshalPKIXPublicKey(issuerKey().Public())
		if err != nil {
			b.Fatal(err)
		}
		return fmt.Sprintf("identity: {jwt: {key: %q}}\n", pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der}))
	}
	return ""
}

// tokens gives an Authorization header for each client of the larger size.
func tokens(b *testing.B, method jwt.SigningMethod, key any) []string {
	headers := make([]string, 10_000)
	for i := range headers {
		token, err := jwt.NewWithClaims(method, jwt.MapClaims{"sub": fmt.Sprint("u", i), "exp": time.Now().Add(time.Hour).Unix()}).SignedString(key)
		if err != nil {
			b.Error(err)
		}
		headers[i] = "Bearer " + token
	}
	return headers
}
