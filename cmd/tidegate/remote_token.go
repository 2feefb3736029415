package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"os"
	"path/filepath"
	"strings"

	"github.com/tidegate/tidegate/cmd/tidegate/internal/server"
	"github.com/tidegate/tidegate/node/admin"
)

func givenToken(file string) (string, error) {
	if file == "" {
		return strings.TrimSpace(os.Getenv("TIDEGATE_TOKEN")), nil
	}
	text, err := os.ReadFile(file)
	if words := strings.Fields(string(text)); err != nil || len(words) == 1 {
		return strings.TrimSpace(string(text)), err
	}
	return "", fmt.Errorf("%s must hold a token and nothing else", file)
}

// savedTokens are those that this user's nodes generated, wherever serve puts them by default.
func savedTokens() (tokens []string) {
	var dirs []string
	if dir := os.Getenv("TIDEGATE_DATA_DIR"); dir != "" {
		dirs = append(dirs, dir)
	}
	if root, err := server.StateDir(); err == nil {
		nodes, _ := os.ReadDir(root)
		for _, n := range nodes {
			dirs = append(dirs, filepath.Join(root, n.Name()))
		}
	}
	for _, dir := range dirs {
		if token, err := givenToken(filepath.Join(dir, admin.TokenFile)); err == nil {
			tokens = append(tokens, token)
		}
	}
	return tokens
}

// authorize returns the token for a call, and the context to make it in. A saved token goes only to
// a listener on this machine that has just proved to hold it, and only over the connection on which it did.
func (r *remote) authorize(ctx context.Context) (context.Context, string, error) {
	if r.token != "" {
		return ctx, r.token, nil
	}
	unknown := fmt.Errorf("no token for the node at %s: set TIDEGATE_TOKEN, or give --token-file the %s of its data directory", r.base, admin.TokenFile)
	if host := r.base.Hostname(); host != "localhost" && !net.ParseIP(host).IsLoopback() {
		return nil, "", unknown
	}

	var listener net.Addr
	trace := &httptrace.ClientTrace{GotConn: func(c httptrace.GotConnInfo) { listener = c.Conn.RemoteAddr() }}
	req, err := r.newRequest(httptrace.WithClientTrace(ctx, trace), call{method: http.MethodGet, path: "/healthz"})
	if err != nil {
		return nil, "", err
	}
	challenge := rand.Text()
	req.Header.Set(admin.ChallengeHeader, challenge)
	resp, err := r.send(req)
	if err != nil {
		return nil, "", err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, "", r.failure(resp)
	}
	_, _ = io.CopyN(io.Discard, resp.Body, 1<<10) // frees the connection for the call

	for _, token := range savedTokens() {
		if resp.Header.Get(admin.ProofHeader) == admin.Proof(token, challenge, listener) {
			return context.WithValue(ctx, pinned{}, true), token, nil
		}
	}
	return nil, "", unknown
}

// pinned marks the context of a call that must use the open connection.
type pinned struct{}

func dialUnlessPinned(ctx context.Context, network, addr string) (net.Conn, error) {
	if ctx.Value(pinned{}) != nil {
		return nil, errors.New("it closed the connection")
	}
	return new(net.Dialer).DialContext(ctx, network, addr)
}
