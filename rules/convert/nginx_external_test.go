//go:build external

package convert_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tidegate/tidegate/node"
	"github.com/tidegate/tidegate/rules/convert"
)

// TestExternalNginx sends the same random requests to nginx and to the rules imported from its random
// configuration. Every rate is one a minute, so nothing refills while it runs.
func TestExternalNginx(t *testing.T) {
	const configs, requests = 60, 400
	seen := map[string]int{}
	for seed := range uint64(configs) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			dice := dice{Rand: rand.New(rand.NewPCG(seed, 0)), delays: seed%3 == 0}
			config := dice.config()
			result, err := importText(gateway(t, "nginx"), config)
			if err != nil {
				t.Fatalf("%v in:\n%s", err, config)
			}
			if slices.ContainsFunc(result.Findings, func(f convert.Finding) bool { return strings.Contains(f.Message, "cannot be selected exactly") }) {
				t.Skip("the import says that it is not exact")
			}
			ours, theirs := startGate(t, result), startNginx(t, config, dice.delays)
			for i := range requests {
				p := dice.probe()
				got, want := p.decide(ours), p.ask(t, theirs)
				if got != want {
					t.Fatalf("request %d, %+v: %s, but nginx says %s\n%s\n%s", i, p, got, want, config, result.Source)
				}
				seen[got]++
			}
		})
	}
	t.Log(seen)
	if seen["passed"]+seen["delayed"]+seen["refused"] < configs*requests/2 || min(seen["passed"], seen["delayed"], seen["refused"]) < requests {
		t.Errorf("too little was compared: %v", seen)
	}
}

type dice struct {
	*rand.Rand
	delays bool
}

func (d dice) pick(options ...string) string { return options[d.IntN(len(options))] }

const nginxVariables = `
geo $outside { default 1; 10.0.0.0/8 0; 10.1.0.0/16 1; }
map $outside $stranger { 0 ""; 1 $binary_remote_addr; }
map $request_method $writer { default ""; POST $binary_remote_addr; }
map $http_k $token_or_stranger { "" $stranger; free ""; default $http_k; }
map $uri $not_images { ~\.png$ ""; default $binary_remote_addr; }
`

const nginxZones = 4

func (d dice) config() string {
	config := nginxVariables
	for zone := range nginxZones {
		key := d.pick("$binary_remote_addr", "$http_k", "$arg_q", "$stranger", "$writer", "$token_or_stranger", "$not_images",
			"$host", "$server_name", "$binary_remote_addr$uri", "everyone")
		config += fmt.Sprintf("limit_req_zone %s zone=z%d:1m rate=1r/m;\n", key, zone)
	}
	config += d.limits()
	for _, name := range []string{"main.test", "*.shop.test", "www.shop.test"}[:1+d.IntN(3)] {
		config += "server {\nlisten 80;\nserver_name " + name + ";\n" + d.limits() + d.locations("", 2) + "}\n"
	}
	return config
}

func (d dice) limits() (text string) {
	for _, zone := range d.Perm(nginxZones)[:d.IntN(3)] {
		pace := "nodelay"
		if d.delays {
			pace = d.pick("nodelay", "delay=1", "delay=3", "")
		}
		text += fmt.Sprintf("limit_req zone=z%d burst=%d %s;\n", zone, 1+d.IntN(12), pace)
	}
	return text
}

func (d dice) locations(parent string, depth int) (text string) {
	paths := []string{"/a", "/a/b", "/ab", "/b", "/c/"}
	if parent == "" {
		paths = append(paths, "/")
	}
	for _, i := range d.Perm(len(paths))[:d.IntN(2*depth+1)] {
		path, modifier, body := strings.TrimSuffix(parent, "/")+paths[i], d.pick("", "", "^~", "="), d.limits()
		switch {
		case modifier == "=" && paths[i] == "/c/":
			continue // rules do not tell /c/ from /c
		case d.IntN(8) == 0:
			body += "return 204;\n"
		case modifier != "=":
			body += d.locations(path, depth-1)
		}
		text += fmt.Sprintf("location %s %s {\n%s}\n", modifier, path, body)
	}
	for range d.IntN(depth + 1) {
		text += fmt.Sprintf("location %s {\n%s}\n", d.pick(`~ \.php$`, `~* \.(png|php)$`, `~ ^/a/`, `~ /b/`), d.limits())
	}
	return text
}

type probe struct{ method, host, target, client, token string }

func (d dice) probe() probe {
	path := ""
	for range d.IntN(4) {
		path += d.pick("/a", "/a", "/b", "/ab", "/c/x", "/abc")
	}
	if path == "" || d.IntN(2) == 0 {
		path += d.pick("/i.php", "/i.png", "/x")
	}
	return probe{
		method: d.pick("GET", "POST"),
		host:   d.pick("main.test", "www.shop.test", "eu.shop.test", "unknown.test"),
		target: path + d.pick("", "?q=1", "?q=2"),
		client: d.pick("192.0.2.1", "192.0.2.2", "10.0.0.1", "10.1.0.1", "2001:db8::1", "2001:db8::2"),
		token:  d.pick("", "", "free", "one", "two"),
	}
}

func (p probe) decide(g *gate) string {
	parts := []string{"from=" + p.client}
	if p.token != "" {
		parts = append(parts, "K:"+p.token)
	}
	var d node.Decision
	g.Decide(request(p.method, "http://"+p.host+p.target, parts...), &d)
	switch {
	case d.Allowed():
		return "passed"
	case d.Delay() > 0:
		return "delayed"
	case d.Status() == http.StatusServiceUnavailable:
		return "refused"
	}
	return d.Outcome.String()
}

func (p probe) ask(t *testing.T, nginx *http.Client) string {
	req, err := http.NewRequestWithContext(t.Context(), p.method, "http://"+p.host+p.target, nil)
	if err != nil {
		t.Fatal(err)
	}
	req.Header.Set("X-Real-IP", p.client)
	if p.token != "" {
		req.Header.Set("K", p.token)
	}
	resp, err := nginx.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	resp.Body.Close()
	switch verdict := resp.Header.Get("X-Verdict"); {
	case resp.StatusCode == http.StatusServiceUnavailable, verdict == "REJECTED_DRY_RUN":
		return "refused"
	case verdict == "DELAYED_DRY_RUN":
		return "delayed"
	}
	return "passed"
}

// startNginx serves a configuration on a Unix socket. A dry run tells of delays without the wait.
func startNginx(t *testing.T, config string, dryRun bool) *http.Client {
	dir := t.TempDir()
	socket := filepath.Join(dir, "sock")
	if dryRun {
		config += "limit_req_dry_run on;\n"
	}
	for _, kind := range []string{"client_body", "proxy", "fastcgi", "uwsgi", "scgi"} {
		config += kind + "_temp_path .;\n"
	}
	config = `daemon off; master_process off; pid pid; error_log stderr crit; events {}
		http { access_log off; set_real_ip_from unix:; add_header X-Verdict $limit_req_status always;
		` + strings.ReplaceAll(config, "listen 80", "listen unix:"+socket) + "}"
	if err := os.WriteFile(filepath.Join(dir, "nginx.conf"), []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command("nginx", "-p", dir, "-c", "nginx.conf")
	cmd.Stderr = t.Output()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		cmd.Process.Signal(syscall.SIGTERM)
		cmd.Wait()
	})
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", socket)
	}
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(5 * time.Millisecond) {
		conn, err := dial(t.Context(), "", "")
		if err == nil {
			conn.Close()
			return &http.Client{Transport: &http.Transport{DialContext: dial}}
		}
		if time.Now().After(deadline) {
			t.Fatalf("nginx did not start: %v\n%s", err, config)
		}
	}
}
