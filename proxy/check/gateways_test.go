//go:build external

package check_test

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidegate/tidegate/node"
	"github.com/tidegate/tidegate/proxy/access"
)

const gatewayRules = `rules:
  - {name: hourly, match: {host: shop.example, path: /cart, methods: [POST], query: {v: "2"}}, limit: 1/hour}
  - {name: paid, match: {path: /paid}, key: consumer, limit: 5/day}
  - {name: drop, match: {path: /drop}, limit: 0/s, action: drop}
  - {name: twice, match: {path: /twice/*}, limit: 9/day}`

// A gateway is a real program that runs its file from examples/gateways, between an app and a rig.
type gateway struct {
	*rig
	dir, listen, app string
}

func newGateway(t *testing.T, program string) *gateway {
	if _, err := exec.LookPath(program); err != nil {
		t.Skip(err)
	}
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, "consumer=%s plan=%s token=%s body=%s.",
			r.Header.Get(node.ConsumerHeader), r.Header.Get(node.PlanHeader), r.Header.Get("X-Tidegate-Token"), body)
	}))
	t.Cleanup(app.Close)
	free, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer free.Close()
	r := startWith(t, node.Config{Rules: gatewayRules}, access.Policy{Token: token})
	r.addConsumer("ann", "pro")
	return &gateway{r, t.TempDir(), free.Addr().String(), app.Listener.Addr().String()}
}

// example copies a file, with the test's addresses and any further pairs of old and new text.
func (g *gateway) example(name string, edits ...string) string {
	text, err := os.ReadFile("../../examples/gateways/" + name)
	must(g.t, err)
	edits = append(edits, "127.0.0.1:8081", g.addr, "127.0.0.1:3000", g.app)
	return g.write(name, strings.NewReplacer(edits...).Replace(string(text)))
}

func (g *gateway) write(name, text string) string {
	path := filepath.Join(g.dir, name)
	must(g.t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func (g *gateway) run(program string, args ...string) {
	var output bytes.Buffer
	cmd := exec.Command(program, args...)
	cmd.Env = []string{"HOME=" + g.dir, "TIDEGATE_CHECK_TOKEN=" + token}
	cmd.Dir, cmd.Stdout, cmd.Stderr = g.dir, &output, &output
	must(g.t, cmd.Start())
	g.t.Cleanup(func() {
		cmd.Process.Kill()
		if cmd.Wait(); g.t.Failed() {
			g.t.Log(&output)
		}
	})
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if resp, err := http.Get("http://" + g.listen); err == nil && resp.Body.Close() == nil && resp.StatusCode == http.StatusOK {
			return
		}
	}
	g.t.Fatalf("%s does not serve", program)
}

func (g *gateway) send(method, target, body string, headers ...string) answer {
	g.t.Helper()
	return send(g.t, method, "http://"+g.listen+target, body, append(headers, "Host: shop.example")...)
}

// exercise checks what all gateways do alike, and returns the answer to an admitted request.
func (g *gateway) exercise() answer {
	t := g.t
	t.Helper()
	admitted := g.send("POST", "/cart?v=2", "a hat")
	admitted.expect(t, 200, "token= body=a hat.")
	g.send("POST", "/cart?v=2", "a hat").expect(t, 429, "Retry-After: 3600", "X-RateLimit-Limit: 1", `RateLimit: "hourly";r=0;t=3600`)
	g.send("GET", "/cart?v=2", "").expect(t, 200, "X-RateLimit-Limit: ")
	g.send("GET", "/drop", "").expect(t, 429)

	// Nothing that a client sends makes it another client, or its request another request.
	for _, forged := range []string{
		"X-Forwarded-For: 203.0.113.9", "X-Real-IP: 203.0.113.9", "X-Forwarded-Uri: /", "X-Forwarded-Method: GET",
		"X-Forwarded-Host: other.example", "X-Tidegate-Token: wrong", "Connection: X-Forwarded-Uri, X-Forwarded-Method",
	} {
		if got := g.send("POST", "/cart?v=2&deny=200", "", forged); got.status != http.StatusTooManyRequests {
			t.Errorf("with %s: status %d", forged, got.status)
		}
	}
	g.send("POST", "/cart?v=2", "", "X-Original-URI: /").expect(t, 400)

	forged := []string{"X-Tidegate-Consumer: root", "X-Tidegate-Plan: gold"}
	g.send("GET", "/", "", forged...).expect(t, 200, "consumer= plan= ")
	g.send("GET", "/paid", "", append(forged, "X-API-Key: key-ann")...).expect(t, 200, "consumer=ann plan=pro ")
	g.send("GET", "/paid", "", "X-API-Key: wrong").expect(t, 401, "WWW-Authenticate: ApiKey")
	return admitted
}

var rateHeaders = []string{
	"X-RateLimit-Limit: 1", "X-RateLimit-Remaining: 0", "X-RateLimit-Reset: 1893978000",
	`RateLimit-Policy: "hourly";q=1;w=3600`, `RateLimit: "hourly";r=0;t=3600`, "Retry-After: ",
}

func TestExternalNginx(t *testing.T) {
	g := newGateway(t, "nginx")
	site := g.example("nginx.conf",
		"listen 8080;", "listen "+g.listen+"; location = /twice/a { try_files /none /twice/b; }",
		`X-Tidegate-Token ""`, "X-Tidegate-Token "+token)
	g.run("nginx", "-e", "stderr", "-p", g.dir, "-c", g.write("main.conf", `daemon off; master_process off; pid pid; events {}
http {
	access_log off;
	client_body_temp_path a; proxy_temp_path b; fastcgi_temp_path c; uwsgi_temp_path d; scgi_temp_path e;
	include `+site+`;
}`))
	g.exercise().expect(t, 200, rateHeaders...)

	g.send("GET", "/twice/a", "").expect(t, 200)
	if used := g.used("twice", "127.0.0.1"); used != 1 {
		t.Errorf("a request with an internal redirect counts %d times", used)
	}

	conn, err := net.Dial("tcp", g.listen)
	must(t, err)
	defer conn.Close()
	fmt.Fprint(conn, "GET /drop HTTP/1.1\r\nHost: x\r\nNote: \x01\r\n\r\n")
	if resp, err := http.ReadResponse(bufio.NewReader(conn), nil); err != nil || resp.StatusCode != http.StatusForbidden {
		t.Errorf("with a header that only nginx accepts: %+v, %v", resp, err)
	}

	g.stop()
	g.send("GET", "/drop", "").expect(t, 200)
}

func TestExternalCaddy(t *testing.T) {
	g := newGateway(t, "caddy")
	_, port, _ := net.SplitHostPort(g.listen)
	g.run("caddy", "run", "--config", g.example("Caddyfile", ":8080 {", "{\n\tadmin off\n}\n:"+port+" {\n\tbind 127.0.0.1"))
	g.exercise().expect(t, 200, rateHeaders...)
	g.stop()
	g.send("GET", "/", "").expect(t, 502)
}

func TestExternalTraefik(t *testing.T) {
	g := newGateway(t, "traefik")
	g.run("traefik", "--global.checkNewVersion=false", "--global.sendAnonymousUsage=false",
		"--entrypoints.web.address="+g.listen, "--providers.file.filename="+g.example("traefik-routes.yaml"))
	g.exercise()
	g.stop()
	g.send("GET", "/", "").expect(t, 500)
}
