// Command library is a web service with a tidegate node inside it.
//
//	go run ./examples/library
//	curl -i localhost:8080/export?user=alice
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/tidegate/tidegate/node"
)

const rules = `
rules:
  - name: requests
    limit: 100/minute
  - name: exports
    key: attr:user
    on_missing: skip  # no request has this attribute, so only Allow spends it
    limit: 2/hour
`

func main() {
	config := node.Config{Rules: rules}
	config.Cluster.Secret = os.Getenv("TIDEGATE_SECRET")
	listen := flag.String("listen", "127.0.0.1:8080", "where to serve")
	flag.StringVar(&config.Name, "name", "", "this node's name in a fleet")
	flag.StringVar(&config.Cluster.Listen, "cluster", "", "the port for other nodes; without it the service stands alone")
	flag.IntVar(&config.Cluster.Expect, "expect", 0, "the size of the first fleet")
	flag.Func("join", "addresses of other nodes", func(list string) error {
		config.Cluster.Join = strings.Split(list, ",")
		return nil
	})
	flag.Parse()
	if err := run(*listen, config); err != nil {
		log.Fatal(err)
	}
}

func run(listen string, config node.Config) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	n, err := node.New(config)
	if err != nil {
		return err
	}
	defer n.Close() // after the server has stopped, so that peers learn of its last requests
	if err := n.WaitReady(ctx); err != nil {
		return err
	}

	ln, err := net.Listen("tcp", listen)
	if err != nil {
		return err
	}
	fmt.Printf("http://%s\n", ln.Addr())
	mux := http.NewServeMux()
	mux.Handle("GET /export", export(n))
	server := &http.Server{Handler: n.Middleware(mux), ReadHeaderTimeout: 10 * time.Second}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(ln) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		return server.Shutdown(context.Background())
	}
}

func export(n *node.Node) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		switch allowed, err := n.Allow("exports", r.FormValue("user")); {
		case errors.Is(err, node.ErrBadKey):
			http.Error(w, "give a user", http.StatusBadRequest)
		case err != nil:
			http.Error(w, err.Error(), http.StatusInternalServerError)
		case !allowed:
			http.Error(w, "two exports an hour", http.StatusTooManyRequests)
		default:
			fmt.Fprintln(w, "exported")
		}
	}
}
