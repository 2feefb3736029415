// Package admin serves a node's admin API, which openapi.yaml describes.
package admin

import (
	"cmp"
	_ "embed"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/tidegate/tidegate/node"
	"github.com/tidegate/tidegate/node/admin/dashboard"
)

// How long a request's body may take to arrive.
const (
	bodyPatience     = time.Minute
	bulkBodyPatience = 30 * time.Minute
)

//go:embed openapi.yaml
var openAPI []byte

// Config is what a Server needs.
type Config struct {
	Node    *node.Node
	Tokens  Tokens
	Version string       // of the program, for the status
	Demo    bool         // the demo mounts its controls at /v1/demo, and the dashboard is to show them
	Log     *slog.Logger // records each change and who asked for it; nil for slog.Default()
}

// A Server is the admin port's handler. Serve it without a read or write timeout: it sets its own
// on bodies, and imports and backups take long.
type Server struct {
	node    *node.Node
	tokens  Tokens
	version string
	demo    bool
	log     *slog.Logger
	mux     *http.ServeMux
	steps   steps
	report  sync.Mutex // held by the one report of usage that may be in memory
	bulk    sync.Mutex // held by the one import or restore that may be in memory
}

// New returns a Server with the whole API and the dashboard mounted.
func New(c Config) *Server {
	s := &Server{
		node: c.Node, tokens: c.Tokens, version: c.Version, demo: c.Demo, log: cmp.Or(c.Log, slog.Default()), mux: http.NewServeMux(),
	}
	for _, r := range s.routes() {
		s.Handle(r.pattern, r.access, r.handler)
	}
	s.Handle("GET /{$}", Open, dashboard.Handler())
	s.Handle("GET /assets/{file}", Open, dashboard.Handler())
	return s
}

type route struct {
	pattern string
	access  Access
	handler handler
}

func (s *Server) routes() []route {
	return []route{
		{"GET /healthz", Open, s.health},
		{"GET /readyz", Open, s.ready},
		{"GET /v1/openapi.yaml", Read, describeAPI},
		{"GET /v1/status", Read, answer(s.status)},
		{"GET /v1/fleet", Read, answer(s.fleet)},
		{"POST /v1/recover", Write, answer(s.recoverQuorum)},

		{"GET /v1/rules", Read, s.getRules},
		{"PUT /v1/rules", Write, answer(s.putRules)},
		{"POST /v1/rules/diff", Read, answer(s.diffRules)},
		{"GET /v1/rules/summary", Read, answer(s.summarizeRules)},
		{"GET /v1/rules/history", Read, answer(s.history)},
		{"POST /v1/rules/rollback", Write, accept(s.rollback)},

		{"GET /v1/consumers", Read, answer(s.listConsumers)},
		{"POST /v1/consumers", Write, accept(s.addConsumer)},
		{"POST /v1/consumers/import", Write, s.inBulk(answer(s.importConsumers))},
		{"GET /v1/consumers/{name}", Read, answer(s.getConsumer)},
		{"PATCH /v1/consumers/{name}", Write, accept(s.setConsumer)},
		{"DELETE /v1/consumers/{name}", Write, answer(s.removeConsumer)},
		{"POST /v1/consumers/{name}/rotate", Write, accept(s.rotateConsumer)},
		{"POST /v1/consumers/{name}/revoke", Write, answer(s.revokeConsumer)},

		{"POST /v1/keys/get", Read, accept(s.getKey)},
		{"POST /v1/keys/set", Write, accept(s.setKey)},
		{"POST /v1/keys/reset", Write, accept(s.resetKey)},
		{"GET /v1/keys/top", Read, answer(s.topKeys)},

		{"GET /v1/usage", Read, s.usage},

		{"GET /v1/blocks", Read, answer(s.listBlocks)},
		{"POST /v1/blocks", Write, accept(s.addBlock)},
		{"DELETE /v1/blocks", Write, answer(s.removeBlock)},

		{"GET /v1/backup", Write, s.backup},
		{"POST /v1/restore", Write, s.inBulk(answer(s.restore))},
	}
}

// Handle mounts one more handler, under a pattern of [http.ServeMux].
func (s *Server) Handle(pattern string, needs Access, h http.Handler) {
	s.mux.Handle(pattern, handler(func(w http.ResponseWriter, r *http.Request) error {
		switch has := s.tokens.access(r); {
		case has == Open && needs > Open:
			w.Header().Set("WWW-Authenticate", `Bearer realm="tidegate"`)
			return problemf(http.StatusUnauthorized, "the token is missing or wrong: use the node's TIDEGATE_TOKEN, or %s in its data directory", TokenFile)
		case has < needs:
			return problemf(http.StatusForbidden, "this needs the admin token, not the read-only one")
		case needs > Open:
			w.Header().Set("Cache-Control", "no-store")
		}
		h.ServeHTTP(w, r)
		return nil
	}))
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	awaitBody(w, r, bodyPatience)
	s.mux.ServeHTTP(w, r)
}

func awaitBody(w http.ResponseWriter, r *http.Request, patience time.Duration) {
	if r.ContentLength != 0 {
		// This fails only where there is no connection to hold up.
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(patience))
	}
}

func (s *Server) health(w http.ResponseWriter, r *http.Request) error {
	s.tokens.prove(w, r)
	_, _ = fmt.Fprintln(w, "ok")
	return nil
}

func (s *Server) ready(w http.ResponseWriter, _ *http.Request) error {
	if !s.node.Ready() {
		return problemf(http.StatusServiceUnavailable, "the node is catching up with its fleet, or stopping")
	}
	_, _ = fmt.Fprintln(w, "ready")
	return nil
}

func describeAPI(w http.ResponseWriter, _ *http.Request) error {
	writeYAML(w, openAPI)
	return nil
}

// Status is the node's view of itself and its fleet.
type Status struct {
	node.Status
	Version string `json:"version"`
	Blocks  int    `json:"blocks"`
}

func (s *Server) status(*http.Request) (Status, error) {
	return Status{s.node.Status(), s.version, len(s.node.State().Blocks.Active(s.node.Now()))}, nil
}

func (s *Server) recoverQuorum(r *http.Request) (Status, error) {
	if err := s.node.Cluster().Recover(r.Context()); err != nil {
		return Status{}, problemf(http.StatusConflict, "%v", err)
	}
	s.record(r, "quorum recovered")
	return s.status(r)
}
