package proxy

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"math/big"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pires/go-proxyproto"
	"golang.org/x/net/websocket"
)

// writeCertificate puts a self-signed certificate for name, with its key, in one file.
func writeCertificate(t *testing.T, file, name string) *tls.Config {
	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	template := &x509.Certificate{SerialNumber: big.NewInt(1), DNSNames: []string{name}, NotAfter: time.Now().Add(time.Hour)}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	must(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	must(t, err)
	text := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	must(t, os.WriteFile(file, text, 0o600))
	trusting := &tls.Config{ServerName: name, RootCAs: x509.NewCertPool()}
	trusting.RootCAs.AppendCertsFromPEM(text)
	return trusting
}

func (w *wire) secure(config *tls.Config) *wire { return newWire(w.t, tls.Client(w.Conn, config)) }

func saysWhoAsked(w http.ResponseWriter, r *http.Request) {
	fmt.Fprint(w, r.Header.Get(forwardedProto), " ", r.Header.Get(forwardedFor))
}

const getRoot = "GET / HTTP/1.1\nHost: h\n\n"

func TestTheCertificateFollowsItsFile(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "cert.pem")
	first := writeCertificate(t, file, "first.test")
	r := start(t, setup{upstream: newApp(t, saysWhoAsked).URL, config: Config{TLSCert: file, TLSKey: file}})
	open := r.dial().secure(first)
	equal(t, "answer", open.send(getRoot).answer().body, "https 127.0.0.1")

	second := writeCertificate(t, file, "second.test")
	presents := func() bool {
		w := r.dial()
		defer w.Close()
		return tls.Client(w.Conn, second).Handshake() == nil
	}
	eventually(t, "the new one is presented", presents)
	equal(t, "on the old connection", open.send(getRoot).answer().status, 200)

	must(t, os.WriteFile(file, []byte("half written"), 0o600))
	equal(t, "a bad file is reported", r.Reload(nil) != nil, true)
	equal(t, "the last good one stays", presents(), true)
}

func TestUpstreamsAreVerified(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	file, stranger := filepath.Join(dir, "cert.pem"), filepath.Join(dir, "stranger.pem")
	trusting := writeCertificate(t, file, "inner.test")
	writeCertificate(t, stranger, "inner.test")
	pair, err := tls.LoadX509KeyPair(file, file)
	must(t, err)
	mux := http.NewServeMux()
	mux.HandleFunc("/", echo)
	mux.Handle("/ws", echoMessages)
	a := httptest.NewUnstartedServer(mux)
	a.TLS, a.Config.ErrorLog = &tls.Config{Certificates: []tls.Certificate{pair}}, log.New(io.Discard, "", 0)
	a.StartTLS()
	t.Cleanup(a.Close)

	for _, route := range []string{"upstream_host: inner.test", "upstream_ca: " + file, "upstream_host: inner.test, upstream_ca: " + stranger} {
		equal(t, route, start(t, setup{upstream: a.URL, route: route}).get("/").status, 502)
	}
	verified := "upstream_host: inner.test, upstream_ca: " + file
	r := start(t, setup{upstream: a.URL, route: verified})
	for _, body := range []string{"", "hi", strings.Repeat("x", 1<<20), "hi"} {
		equal(t, "echo", r.do("POST", "/", strings.NewReader(body)).body, body)
	}
	a.CloseClientConnections()
	equal(t, "after the upstream closed its connections", r.do("POST", "/", strings.NewReader("hi")).body, "hi")

	r = start(t, setup{upstream: a.URL, route: verified, config: Config{TLSCert: file, TLSKey: file}})
	config, err := websocket.NewConfig("wss://inner.test/ws", "https://inner.test")
	must(t, err)
	ws, err := websocket.NewClient(config, r.dial().secure(trusting).Conn)
	must(t, err)
	checkEchoes(t, ws)
}

func TestTheProxyProtocolNamesTheClient(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "cert.pem")
	trusting := writeCertificate(t, file, "edge.test")
	url := newApp(t, saysWhoAsked).URL
	r := start(t, setup{upstream: url, rules: "{name: a, limit: 2/h}", config: Config{ProxyProtocol: loopback}})
	from := func(r *rig, version byte, source string) *wire {
		addr, w := net.TCPAddrFromAddrPort(netip.MustParseAddrPort(source)), r.dial()
		_, err := proxyproto.HeaderProxyFromAddrs(version, addr, addr).WriteTo(w)
		must(t, err)
		return w
	}
	equal(t, "version 1", from(r, 1, "192.0.2.1:1").send(getRoot).answer().body, "http 192.0.2.1")
	equal(t, "version 2", from(r, 2, "192.0.2.1:2").send(getRoot).answer().body, "http 192.0.2.1")
	equal(t, "its third request", from(r, 2, "192.0.2.1:3").send(getRoot).answer().status, 429)
	equal(t, "IPv6", from(r, 2, "[2001:db8::1]:1").send(getRoot).answer().body, "http 2001:db8::1")
	equal(t, "the balancer itself", r.dial().send("PROXY UNKNOWN\n"+getRoot).answer().body, "http 127.0.0.1")
	equal(t, "served without a header", strings.Contains(r.dial().send(getRoot).rest(), "200 OK"), false)

	secure := start(t, setup{upstream: url, config: Config{ProxyProtocol: loopback, TLSCert: file, TLSKey: file}})
	equal(t, "before TLS", from(secure, 2, "192.0.2.2:1").secure(trusting).send(getRoot).answer().body, "https 192.0.2.2")

	wary := start(t, setup{upstream: url, config: Config{ProxyProtocol: []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24")}}})
	equal(t, "from another peer", from(wary, 1, "192.0.2.1:1").send(getRoot).answer().status, 400)
}

func TestIPv6OnBothSides(t *testing.T) {
	t.Parallel()
	ln, err := net.Listen("tcp", "[::1]:0")
	if err != nil {
		t.Skip("this machine has no IPv6 loopback: ", err)
	}
	t.Cleanup(func() { ln.Close() })
	go http.Serve(ln, http.HandlerFunc(saysWhoAsked))
	equal(t, "answer", start(t, setup{upstream: "http://" + ln.Addr().String(), listen: "[::1]:0"}).get("/").body, "http ::1")
}

func TestShutdownLetsRequestsFinish(t *testing.T) {
	t.Parallel()
	h := newHolder()
	r := start(t, setup{upstream: newApp(t, h.serve).URL, rules: "{name: a, match: {path: /up}, limit: 0/s}", config: Config{HealthPath: "/up"}})
	eventually(t, "it is healthy", func() bool { return r.get("/up").status == 200 })
	idle, held := r.dial(), r.getLater("/hold")
	idle.send(getRoot).answer()
	receive(t, h.arrived)

	r.Drain()
	equal(t, "health", r.get("/up").status, 503)
	equal(t, "a request while draining", strings.HasSuffix(r.dial().send(getRoot).rest(), "Connection: close\n\n"), true)

	stopped := make(chan error)
	go func() { stopped <- r.Shutdown(context.Background()) }()
	equal(t, "the idle connection", idle.rest(), "")
	close(h.letGo)
	equal(t, "the request in flight", receive(t, held).status, 200)
	must(t, receive(t, stopped))
}

func TestShutdownCutsStreamsAtItsDeadline(t *testing.T) {
	t.Parallel()
	r := start(t, setup{upstream: newApp(t, events(nil)).URL})
	stream := r.subscribe()
	ctx, cancel := context.WithTimeout(context.Background(), 50*time.Millisecond)
	defer cancel()
	equal(t, "error", r.Shutdown(ctx), context.DeadlineExceeded)
	_, err := io.ReadAll(stream)
	equal(t, "the client sees", err, io.ErrUnexpectedEOF)
}

func TestReloadsFailNoRequest(t *testing.T) {
	t.Parallel()
	urls := map[string]string{"a": newApp(t, says("a")).URL, "b": newApp(t, says("b")).URL}
	r := start(t, setup{upstream: urls["a"]})
	var clients sync.WaitGroup
	var done atomic.Bool
	for range 4 {
		clients.Go(func() {
			for !done.Load() {
				equal(t, "status", r.do("POST", "/", strings.NewReader("x")).status, 200)
			}
		})
	}
	for name := range strings.SplitSeq(strings.Repeat("ba", 20), "") {
		must(t, r.Reload([]Route{{Upstreams: []string{urls[name]}, MaxInFlight: 8}}))
		equal(t, "upstream", r.get("/").body, name)
	}
	done.Store(true)
	clients.Wait()
	equal(t, "a bad route is reported", r.Reload([]Route{{Upstreams: []string{urls["b"]}}, {}}) != nil, true)
	equal(t, "and changes nothing", r.get("/").body, "a")
}

func TestAReloadKeepsTheStateOfAnUnchangedRoute(t *testing.T) {
	t.Parallel()
	route := fmt.Sprintf("{upstreams: [%q], breaker: {failures: 1, open_for: 1h}}", deadURL(t))
	r := start(t, setup{routes: route})
	r.get("/")
	must(t, r.Reload(routes(t, "{match: {path: /new}, upstreams: ['"+deadURL(t)+"']}, "+route)))
	equal(t, "its breaker is still open", r.get("/").status, 503)
}

func TestAPanicEndsOnlyItsRequest(t *testing.T) {
	t.Parallel()
	r := start(t, setup{upstream: newApp(t, says("ok")).URL, rules: oneAtATime, route: "max_in_flight: 1"})
	sound := r.routes.Load()
	r.routes.Store(&[]route{{backend: &backend{gate: (*sound)[0].gate}}}) // it has no pool
	equal(t, "status", r.get("/").status, 500)
	r.routes.Store(sound)
	equal(t, "the next, which needs the same slot and place", r.get("/").status, 200)
	equal(t, "panics", r.Stats().Panics, 1)
}
