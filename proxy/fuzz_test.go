package proxy

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"testing"

	"github.com/tidegate/tidegate/node"
)

// Whatever a client sends, another parser finds in what the upstream gets only
// requests that tidegate wrote, and none that names its own plan.
func FuzzClientBytes(f *testing.F) {
	const post = "POST / HTTP/1.1\r\nHost: h\r\n"
	for _, seed := range []string{
		"GET http://h?a HTTP/1.0\r\nConnection: a, keep-alive\r\nA: 1\r\n\r\nGET / HTTP/1.1\nHost: h\n\n",
		post + "Content-Length: 2\r\nExpect: 100-continue\r\nX-Tidegate-Plan: pro\r\n\r\nhi" + post + "\r\n",
		post + "Transfer-Encoding: chunked\r\nTrailer: A\r\n\r\n2;x\r\nhi\r\n0\r\nA: b\r\n\r\n" + post + "\r\n",
		post + "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n" + post + "\r\n",
		"GET / HTTP/1.1\r\nHost: h\r\nConnection: upgrade\r\nUpgrade: websocket\r\nCache-Control: max-stale\r\n\r\n",
	} {
		f.Add([]byte(seed))
	}
	faults := make(chan string, 1000)
	r := start(f, setup{route: cached, upstream: rawApp(f, func(w *wire) {
		var seen bytes.Buffer
		for reader := bufio.NewReader(io.TeeReader(w.Conn, &seen)); ; w.send(emptyOK) {
			req, err := http.ReadRequest(reader)
			_, badTarget := errors.AsType[*url.Error](err) // which is the upstream's to judge
			_, closed := errors.AsType[net.Error](err)
			if badTarget || closed || errors.Is(err, io.EOF) {
				return
			}
			if err != nil || len(req.Header.Values(forwardedFor)) != 1 || req.Header.Get(node.PlanHeader) != "" {
				faults <- seen.String()
				return
			}
			if _, err := io.Copy(io.Discard, req.Body); err != nil {
				return
			}
			seen.Reset()
		}
	})})
	f.Fuzz(func(t *testing.T, text []byte) {
		conn, err := net.Dial("tcp", r.addr)
		must(t, err)
		defer conn.Close()
		w := newWire(t, conn)
		w.Write(text)
		conn.(*net.TCPConn).CloseWrite()
		io.Copy(io.Discard, w.reader)
		equal(t, "panics", r.Stats().Panics, 0)
		if len(faults) > 0 {
			t.Fatalf("the upstream got %q", <-faults)
		}
	})
}
