package upstream

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidegate/tidegate/proxy/internal/http1"
)

func listen(t *testing.T, addr string) net.Listener {
	ln, err := net.Listen("tcp", addr)
	if err != nil {
		t.Skip("cannot listen: ", err) // only Linux has more than one loopback address
	}
	t.Cleanup(func() { ln.Close() })
	return ln
}

// serve answers with the address that was dialled.
func serve(t *testing.T, ln net.Listener) *http.Server {
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("At", ln.Addr().(*net.TCPAddr).IP.String())
	})}
	go server.Serve(ln)
	t.Cleanup(func() { server.Close() })
	return server
}

func newTestPool(t *testing.T, host string, config Config) *Pool {
	config.URLs, config.Logger = []*url.URL{{Scheme: "http", Host: host}}, slog.New(slog.DiscardHandler)
	p := NewPool(config)
	t.Cleanup(p.Close)
	return p
}

func connect(t *testing.T, p *Pool) *Conn {
	t.Helper()
	c, err := p.Connect(OnlyOnce)
	if err != nil {
		t.Fatal(err)
	}
	patience := func(waited time.Duration) error {
		if waited > 20*time.Second {
			return ErrTimeout
		}
		return nil
	}
	c.SetPatience(patience, patience)
	return c
}

// post returns the address that answered.
func post(t *testing.T, c *Conn) string {
	t.Helper()
	var resp http1.Response
	if err := c.Ask([]byte("POST / HTTP/1.1\r\nHost: h\r\n\r\n"), OnlyOnce, &resp); err != nil {
		t.Fatal(err)
	}
	c.Release()
	return resp.Fields.Join("At")
}

func TestANameIsResolvedAgain(t *testing.T) {
	first := listen(t, "127.0.0.1:0")
	_, port, _ := net.SplitHostPort(first.Addr().String())
	serve(t, first)
	second := serve(t, listen(t, "127.0.0.2:"+port))
	var meaning atomic.Value
	var failures atomic.Int64
	meaning.Store("127.0.0.1")
	p := newTestPool(t, "app.test:"+port, Config{ResolveEvery: 5 * time.Millisecond, Lookup: func(context.Context, string, string) ([]netip.Addr, error) {
		addr, err := netip.ParseAddr(meaning.Load().(string))
		if err != nil {
			failures.Add(1)
			return nil, errors.New("the name server is down")
		}
		return []netip.Addr{addr}, nil
	}})
	await := func(addr string, also func() bool) {
		for deadline := time.Now().Add(20 * time.Second); !also() || post(t, connect(t, p)) != addr; time.Sleep(time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("requests never reach %s", addr)
			}
		}
	}
	always := func() bool { return true }
	await("127.0.0.1", always)
	meaning.Store("127.0.0.2") // the kept connection to the old address still works
	await("127.0.0.2", always)
	meaning.Store("")
	second.SetKeepAlivesEnabled(false)
	await("127.0.0.2", func() bool { return failures.Load() > 1 })
}
