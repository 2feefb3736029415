// Package calls is requests and answers between nodes: HTTP over streams that are secure already.
package calls

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/tidegate/tidegate/cluster/internal/wire"
)

const (
	idleTimeout  = 10 * time.Minute
	maxErrorSize = 2048
)

// A Method names what a call asks for.
type Method string

// A Handler answers a call. An error reaches the caller as text, if nothing was written before it.
type Handler func(ctx context.Context, request io.Reader, answer io.Writer) error

// Bytes makes a Handler of a function that takes up to limit bytes.
func Bytes(limit int64, answer func(context.Context, []byte) ([]byte, error)) Handler {
	return func(ctx context.Context, r io.Reader, w io.Writer) error {
		data, err := readAtMost(r, limit)
		if err == nil {
			data, err = answer(ctx, data)
		}
		if err == nil {
			_, err = w.Write(data)
		}
		return err
	}
}

func readAtMost(r io.Reader, limit int64) ([]byte, error) {
	return io.ReadAll(http.MaxBytesReader(nil, io.NopCloser(r), limit))
}

// An Exchange makes and answers calls.
type Exchange struct {
	client  *http.Transport
	server  *http.Server
	streams *wire.Queue
}

// New starts an exchange that reaches other nodes by dial.
func New(dial func(ctx context.Context, node string) (net.Conn, error), handlers map[Method]Handler) *Exchange {
	mux := http.NewServeMux()
	for method, handle := range handlers {
		mux.HandleFunc("POST /"+string(method), func(w http.ResponseWriter, r *http.Request) {
			if err := handle(r.Context(), r.Body, w); err != nil {
				http.Error(w, err.Error(), http.StatusInternalServerError)
			}
		})
	}
	e := &Exchange{
		streams: wire.NewQueue(context.Background()),
		server:  &http.Server{Handler: mux, ReadHeaderTimeout: idleTimeout, IdleTimeout: 2 * idleTimeout, ErrorLog: log.New(io.Discard, "", 0)},
		client: &http.Transport{
			IdleConnTimeout: idleTimeout, MaxIdleConnsPerHost: 4, DisableCompression: true,
			DialContext: func(ctx context.Context, _, addr string) (net.Conn, error) {
				node, _ := hex.DecodeString(strings.TrimSuffix(addr, ":80")) // as Open wrote it
				return dial(ctx, string(node))
			},
		},
	}
	go e.server.Serve(e.streams) //nolint:errcheck // it ends with Close
	return e
}

// Serve takes a stream of the service [wire.Calls].
func (e *Exchange) Serve(stream net.Conn) { e.streams.Offer(stream) }

// Open calls a node, and returns its answer as it arrives. The call may be made twice.
func (e *Exchange) Open(ctx context.Context, node string, method Method, request []byte) (io.ReadCloser, error) {
	url := "http://" + hex.EncodeToString([]byte(node)) + "/" + string(method)
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(request))
	if err != nil {
		return nil, err
	}
	r.Header["Idempotency-Key"] = nil // lets the transport get past a kept connection that has died
	answer, err := e.client.RoundTrip(r)
	if err != nil {
		return nil, err
	}
	if answer.StatusCode == http.StatusOK {
		return answer.Body, nil
	}
	defer answer.Body.Close()
	reason, _ := io.ReadAll(io.LimitReader(answer.Body, maxErrorSize))
	return nil, errors.New(strings.TrimSpace(string(reason)))
}

// Call is Open for an answer of up to limit bytes.
func (e *Exchange) Call(ctx context.Context, node string, method Method, request []byte, limit int64) ([]byte, error) {
	answer, err := e.Open(ctx, node, method, request)
	if err != nil {
		return nil, err
	}
	defer answer.Close()
	return readAtMost(answer, limit)
}

// Close ends the calls that are being answered.
func (e *Exchange) Close() error {
	e.client.CloseIdleConnections()
	return errors.Join(e.server.Close(), e.streams.Close())
}
