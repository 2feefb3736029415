//go:build linux

package main

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"time"
)

// A quota is a limit for each key.
type quota struct {
	Count int
	Unit  string
}

func (q quota) period() time.Duration {
	return map[string]time.Duration{"second": time.Second, "minute": time.Minute, "hour": time.Hour, "day": 24 * time.Hour}[q.Unit]
}

// These are the quota as configurations want it.
func (q quota) Millis() int64  { return q.period().Milliseconds() }
func (q quota) Spare() int     { return q.Count - 1 }
func (q quota) PerMinute() int { return max(1, int(time.Duration(q.Count)*time.Minute/q.period())) }

// A door is where and how to ask a server about a key.
type door struct {
	addr       string
	path, body string    // of an HTTP request. With a body, in which KEY stands for the key, it is a POST
	grpc       *grpcCall // if not nil, in place of HTTP
	reconnects bool      // a saturating load opens a connection for each request
}

func nginx(t *trial) door {
	addr := freeAddr()
	config := t.configure("nginx.conf", settings{Addr: addr})
	t.run(addr, nil, "nginx", "-e", "stderr", "-p", filepath.Dir(config), "-c", config)
	return door{addr: addr}
}

func haproxy(t *trial) door { return haproxyAmong(t, nil, 0) }

func haproxyAmong(t *trial, peers []string, index int) door {
	addr := freeAddr()
	t.run(addr, nil, "haproxy", "-db", "-L", "n"+strconv.Itoa(index), "-f", t.configure("haproxy.cfg", settings{Addr: addr, Peers: peers, Index: index}))
	return door{addr: addr}
}

func traefik(t *trial) door {
	addr := freeAddr()
	t.run(addr, nil, "traefik", "--global.checknewversion=false", "--global.sendanonymoususage=false", "--experimental.fastproxy=true",
		"--entrypoints.web.address="+addr, "--providers.file.filename="+t.configure("traefik.yaml", settings{}))
	t.awaitOK("http://" + addr) // its routes come after its port
	return door{addr: addr}
}

func (t *trial) awaitOK(url string) {
	t.await(func() error {
		answer, err := http.Get(url)
		if err != nil {
			return err
		}
		defer answer.Body.Close()
		if answer.StatusCode != http.StatusOK {
			return fmt.Errorf("%s: %s", url, answer.Status)
		}
		return nil
	})
}

// A tidegate is a way to run tidegate. All that it does not name is at its default.
type tidegate struct {
	flag  string // of the door; by default the proxy
	terms string // a line for each rule
}

func (g tidegate) alone(t *trial) door {
	d, ready := g.start(t)
	t.awaitOK(ready)
	return d
}

func (g tidegate) start(t *trial, args ...string) (d door, readyURL string) {
	d, admin := door{addr: freeAddr()}, freeAddr()
	rules := settings{Key: "header:X-Key", Terms: g.terms}
	switch g.flag {
	case "--check":
		d.path, d.body = "/v1/check", `{"rule":"q0","key":"KEY"}`
	case "--grpc":
		d.grpc, rules.Key = envoyCall, "attr:client"
	default:
		g.flag, args = "--listen", append(args, "--upstream", "http://"+t.upstream)
	}
	t.run(d.addr, []string{"TIDEGATE_SECRET=a-secret-for-the-comparison"}, t.binary,
		append([]string{"serve", g.flag, d.addr, "--admin", admin, "--rules", t.configure("tidegate.yaml", rules)}, args...)...)
	return d, "http://" + admin + "/readyz"
}

func floor(kind string) func(*trial) door {
	return func(t *trial) door {
		self, err := os.Executable()
		t.fail(err)
		d := door{addr: freeAddr()}
		if kind == "grpc" {
			d.grpc = envoyCall
		}
		t.run(d.addr, nil, self, "-floor", kind, d.addr, t.upstream)
		return d
	}
}

// A gubernator is one of Gubernator's nodes.
type gubernator struct{ grpc, http, gossip string }

// startGubernator joins the node at seed, or with "" starts a list of its own.
func startGubernator(t *trial, seed string, advertise func(string) string) gubernator {
	host := fmt.Sprint("127.0.0.", 1+len(t.processes)) // it tells its peers apart by address alone
	g := gubernator{freeAddr(), freeAddr(), net.JoinHostPort(host, portOf(freeAddr()))}
	if seed == "" {
		seed = g.gossip
	}
	t.run(g.http, []string{
		"GUBER_GRPC_ADDRESS=" + g.grpc, "GUBER_HTTP_ADDRESS=" + g.http, "GUBER_ADVERTISE_ADDRESS=" + advertise(g.grpc),
		"GUBER_PEER_DISCOVERY_TYPE=member-list", "GUBER_MEMBERLIST_NODE_NAME=" + g.gossip, "GUBER_MEMBERLIST_KNOWN_NODES=" + seed,
		"GUBER_MEMBERLIST_ADDRESS=" + g.gossip, "GUBER_MEMBERLIST_BIND_ADDRESS=" + g.gossip,
		"GUBER_CACHE_SIZE=2000000", "GUBER_LOG_LEVEL=error", "GUBER_TRACING_LEVEL=ERROR",
		"OTEL_TRACES_EXPORTER=none", "OTEL_TRACES_SAMPLER=always_off",
	}, "gubernator")
	t.awaitOK("http://" + g.http + "/v1/HealthCheck")
	return g
}

func near(addr string) string { return addr }

func gubernatorGRPC(t *trial) door {
	return door{addr: startGubernator(t, "", near).grpc, grpc: gubernatorCall(t.quotas[0], false)}
}

func gubernatorHTTP(t *trial) door {
	q := t.quotas[0]
	body := fmt.Sprintf(`{"requests":[{"name":"q0","unique_key":"KEY","hits":1,"limit":%d,"duration":%d}]}`, q.Count, q.Millis())
	return door{addr: startGubernator(t, "", near).http, path: "/v1/GetRateLimits", body: body}
}

func redis(t *trial) (addr string) {
	addr = freeAddr()
	t.run(addr, nil, "redis-server", "--bind", "127.0.0.1", "--port", portOf(addr), "--save", "", "--appendonly", "no")
	return addr
}

func ratelimit(t *trial) door { return ratelimitOn(t, redis(t)) }

func ratelimitOn(t *trial, redis string) door {
	addr, root := freeAddr(), filepath.Dir(filepath.Dir(t.configure("ratelimit.yaml", settings{})))
	t.run(addr, []string{
		"GRPC_HOST=127.0.0.1", "GRPC_PORT=" + portOf(addr), "HOST=127.0.0.1", "PORT=" + portOf(freeAddr()),
		"DEBUG_HOST=127.0.0.1", "DEBUG_PORT=" + portOf(freeAddr()), "USE_STATSD=false", "DISABLE_STATS=true", "TRACING_ENABLED=false",
		"RUNTIME_ROOT=" + filepath.Dir(root), "RUNTIME_SUBDIRECTORY=" + filepath.Base(root), "RUNTIME_WATCH_ROOT=false",
		"REDIS_SOCKET_TYPE=tcp", "REDIS_URL=" + redis,
	}, "ratelimit")
	return door{addr: addr, grpc: envoyCall}
}

func portOf(addr string) string {
	_, port, _ := net.SplitHostPort(addr) // from freeAddr
	return port
}
