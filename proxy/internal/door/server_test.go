package door

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/valyala/fasthttp"
)

const get = "GET / HTTP/1.1\r\nHost: h\r\n\r\n"

// serve starts a server whose handler reads the body, and on /endless never stops answering.
func serve(t *testing.T, config Config) (server *Server, dial func(text string) net.Conn) {
	config.Logger = slog.New(slog.DiscardHandler)
	config.Handler = func(ctx *fasthttp.RequestCtx) {
		var req Request
		err := req.Load(ctx)
		if err == nil {
			err = req.ReadBody(ctx, 1<<20)
		}
		if err != nil {
			BadRequest(ctx, err)
		} else if string(req.Path) == "/endless" {
			for piece := bytes.Repeat([]byte("?\n"), 1<<19); err == nil; {
				err = ConnOf(ctx).Send(piece)
			}
			Drop(ctx)
		}
	}
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server = NewServer(config)
	go server.Serve(ln)
	t.Cleanup(func() { server.Shutdown(context.Background()) })
	return server, func(text string) net.Conn {
		conn, err := net.Dial("tcp", ln.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { conn.Close() })
		conn.SetDeadline(time.Now().Add(20 * time.Second))
		io.WriteString(conn, text)
		return conn
	}
}

// status is that of the next answer, or 0 if there is none.
func status(conn net.Conn) int {
	resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return 0
	}
	resp.Body.Close()
	return resp.StatusCode
}

func awaitConnections(t *testing.T, s *Server, want int) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); s.Stats().Connections != want; time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("%d connections are open, want %d", s.Stats().Connections, want)
		}
	}
}

func TestSlowClientsAreLetGo(t *testing.T) {
	t.Parallel()
	const limit = 400 * time.Millisecond
	for name, c := range map[string]struct {
		text, drip string
		want       int
	}{
		"says nothing":          {},
		"drips its head":        {"GET / HTTP/1.1\r\nA: ", "a", 408},
		"stalls in its body":    {"PUT / HTTP/1.1\r\nHost: h\r\nContent-Length: 9\r\n\r\nab", "", 408},
		"sends none of it":      {"PUT / HTTP/1.1\r\nHost: h\r\nContent-Length: 9\r\n\r\n", "", 408},
		"stalls between chunks": {"PUT / HTTP/1.1\r\nHost: h\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n", "", 408},
		"stays idle":            {get, "", 200},
		"stops reading":         {"GET /endless HTTP/1.1\r\nHost: h\r\n\r\n", "", 0},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, dial := serve(t, Config{Timeouts: Timeouts{Head: limit, Stall: limit, Idle: limit}})
			conn := dial(c.text)
			go func() {
				for err := error(nil); c.drip != "" && err == nil; time.Sleep(limit / 20) {
					_, err = io.WriteString(conn, c.drip)
				}
			}()
			if got := status(conn); got != c.want {
				t.Errorf("status %d, want %d", got, c.want)
			}
			awaitConnections(t, s, 0)
		})
	}
}

func TestIdleClientsCannotLockOthersOut(t *testing.T) {
	t.Parallel()
	s, dial := serve(t, Config{MaxConnections: 4})
	for _, text := range []string{"", "GET /", "PUT / HTTP/1.1\r\nHost: h\r\nContent-Length: 9\r\n\r\nab", get} {
		dial(text)
	}
	awaitConnections(t, s, 4)
	for deadline := time.Now().Add(20 * time.Second); status(dial(get)) != 200; time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("a new client is never served")
		}
	}
	if stats := s.Stats(); stats.Connections > 4 || stats.TurnedAway == 0 {
		t.Errorf("stats are %+v", stats)
	}
}

// veteran returns a connection that has been used for long enough to be read in the cheapest way.
func veteran(t *testing.T, dial func(string) net.Conn) net.Conn {
	conn := dial("")
	for range 10 {
		if io.WriteString(conn, get); status(conn) != 200 {
			t.Fatal("a request was not answered")
		}
	}
	return conn
}

// No tick comes to the rescue here, so a request whose arrival the server missed would never be answered.
func TestPipelinedRequestsAreAnsweredHoweverTheyArrive(t *testing.T) {
	t.Parallel()
	const requests = 2000
	_, dial := serve(t, Config{Timeouts: Timeouts{Head: time.Hour}})
	for seed := range uint64(4) {
		conn, random := veteran(t, dial), rand.New(rand.NewPCG(seed, 0))
		underWay := make(chan struct{}, 2)
		go func() {
			for range requests {
				select {
				case underWay <- struct{}{}:
				case <-t.Context().Done():
					return
				}
				cut := min(random.IntN(2*len(get)), len(get))
				io.WriteString(conn, get[:cut])
				io.WriteString(conn, get[cut:])
			}
		}()
		answers := bufio.NewReader(conn)
		for i := range requests {
			if _, err := http.ReadResponse(answers, nil); err != nil {
				t.Fatalf("seed %d, answer %d: %v", seed, i, err)
			}
			<-underWay
		}
	}
}

func TestAWellUsedConnectionEnds(t *testing.T) {
	t.Parallel()
	const never = time.Hour
	for name, c := range map[string]struct {
		timeouts Timeouts
		end      func(*Server, *net.TCPConn)
	}{
		"when the client closes": {Timeouts{Head: never}, func(_ *Server, c *net.TCPConn) { c.CloseWrite() }},
		"when it is cut":         {Timeouts{Head: never}, func(s *Server, _ *net.TCPConn) { s.eachConn((*Conn).Cut) }},
		"at a shutdown":          {Timeouts{Head: never}, func(s *Server, _ *net.TCPConn) { s.Shutdown(context.Background()) }},
		"when it stays idle":     {Timeouts{Head: 2 * time.Second, Idle: time.Second}, func(*Server, *net.TCPConn) {}},
		"when it closes with its last request": {Timeouts{Head: 2 * time.Second}, func(_ *Server, c *net.TCPConn) {
			io.WriteString(c, get)
			c.CloseWrite()
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, dial := serve(t, Config{Timeouts: c.timeouts})
			conn := veteran(t, dial)
			c.end(s, conn.(*net.TCPConn))
			if _, err := io.Copy(io.Discard, conn); err != nil {
				t.Error(err)
			}
			awaitConnections(t, s, 0)
		})
	}
}
