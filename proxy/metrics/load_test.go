//go:build external

package metrics_test

import (
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/tidegate/tidegate/cluster/store"
	"github.com/tidegate/tidegate/node"
	"github.com/tidegate/tidegate/proxy"
	"github.com/tidegate/tidegate/proxy/metrics"
)

const nginxConfig = `daemon off; master_process off; pid pid; error_log stderr; events {}
http { access_log off; keepalive_requests 10000000; server { listen %s; return 200 ok; } }`

// BenchmarkUnderLoad is for a CPU profile of nothing but a busy proxy that is scraped every second:
// wrk and nginx run in processes of their own. docs/observability.md has the commands.
func BenchmarkUnderLoad(b *testing.B) {
	dir, spare := b.TempDir(), listen(b)
	must(b, spare.Close())
	must(b, os.WriteFile(filepath.Join(dir, "nginx.conf"), fmt.Appendf(nil, nginxConfig, spare.Addr()), 0o600))
	nginx := exec.CommandContext(b.Context(), "nginx", "-p", dir, "-c", "nginx.conf")
	must(b, nginx.Start())
	b.Cleanup(func() { nginx.Wait() })

	quiet := slog.New(slog.DiscardHandler)
	n, err := node.New(node.Config{Rules: "rules: [{name: api, key: consumer, limit: 10000000/s}]", DataDir: b.TempDir(), Logger: quiet})
	must(b, err)
	defer n.Close()
	acme := store.Consumer{Name: "acme", Plan: "pro"}.WithKeys(store.Key{Hash: store.HashAPIKey([]byte("key"))})
	_, err = n.Propose(b.Context(), "", store.AddConsumer{Consumer: acme})
	must(b, err)
	p, err := proxy.New(proxy.Config{Node: n, Routes: []proxy.Route{{Upstreams: []string{"http://" + spare.Addr().String()}}}, Logger: quiet})
	must(b, err)
	traffic := listen(b)
	go p.Serve(traffic)
	defer p.Shutdown(b.Context())

	handler := metrics.Handler("test", n, p)
	for b.Loop() {
		scraping := time.AfterFunc(time.Second/2, func() {
			handler.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/metrics", nil))
		})
		must(b, exec.Command("wrk", "-t1", "-c32", "-d1s", "-HX-API-Key: key", "http://"+traffic.Addr().String()).Run())
		scraping.Stop()
	}
	responses := p.Stats().Routes[0].Responses
	if responses[1] <= 100*responses[4] {
		b.Fatalf("answers by class: %v", responses)
	}
	b.ReportMetric(float64(responses[1])/float64(b.N), "requests/op")
}

func listen(b *testing.B) net.Listener {
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	must(b, err)
	return ln
}

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}
