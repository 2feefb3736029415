package proxy

import (
	"bytes"
	"net"
	"testing"
	"time"
)

// benchRig has an upstream and a client that allocate nothing, so that all that
// is counted is the proxy's. ask sends one request and reads its answer.
func benchRig(t testing.TB, route, path, status string) (ask func()) {
	answer := []byte("HTTP/1.1 200 OK\r\nCache-Control: max-age=3600\r\nContent-Length: 3\r\n\r\n{}\n")
	r := start(t, setup{
		route: route, rules: "{name: open, match: {path: /open}, limit: 100000000/s}, {name: shut, match: {path: /shut}, limit: 0/s}",
		upstream: rawApp(t, func(w *wire) {
			w.SetDeadline(time.Time{})
			for buffer := make([]byte, 4<<10); ; w.Write(answer) {
				if _, err := w.Read(buffer); err != nil {
					return
				}
			}
		}),
	})
	conn, err := net.Dial("tcp", r.addr)
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	request, buffer := []byte("GET "+path+" HTTP/1.1\r\nHost: h\r\nUser-Agent: bench\r\nAccept: */*\r\n\r\n"), make([]byte, 4<<10)
	want := []byte("HTTP/1.1 " + status)
	return func() {
		conn.Write(request)
		if n, err := conn.Read(buffer); !bytes.HasPrefix(buffer[:n], want) || !bytes.HasSuffix(buffer[:n], []byte("}\n")) {
			t.Fatalf("got %q, %v", buffer[:n], err)
		}
	}
}

func BenchmarkProxy(b *testing.B) {
	for _, c := range []struct{ name, route, path, status string }{
		{"refuse", "", "/shut", "429"},
		{"forward", "", "/open", "200"},
		{"max_in_flight", "max_in_flight: 100", "/open", "200"},
		{"auto", "max_in_flight: auto", "/open", "200"},
		{"breaker", "breaker: {failures: 5}", "/open", "200"},
		{"cache_hit", cached, "/open", "200"},
	} {
		b.Run(c.name, func(b *testing.B) {
			ask := benchRig(b, c.route, c.path, c.status)
			b.ReportAllocs()
			for b.Loop() {
				ask()
			}
		})
	}
}

func TestAPlainRouteAllocatesNothing(t *testing.T) {
	if testing.Short() {
		t.Skip("the race detector makes pools forget")
	}
	equal(t, "to forward", testing.AllocsPerRun(500, benchRig(t, "", "/open", "200")), 0)
	equal(t, "to refuse", testing.AllocsPerRun(500, benchRig(t, "", "/shut", "429")), 0)
}
