package admin

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"

	"github.com/tidegate/tidegate/cluster/store"
)

// UserHeader names the person behind a call, percent-encoded, for the history and the log. The node
// takes the caller's word for it.
const UserHeader = "X-Tidegate-User"

// Bounds on a request's body, in bytes. Rules have [store.MaxRulesSize].
const (
	maxJSONSize   = 64 << 10
	maxImportSize = 512 << 20
	maxBackupSize = 2 << 30
)

// A handler leaves it to ServeHTTP to answer an error, so it returns one only before it writes.
type handler func(http.ResponseWriter, *http.Request) error

func (h handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := h(w, r); err != nil {
		p := asProblem(err)
		writeJSON(w, p.Status, "application/problem+json", p)
	}
}

// answer makes a handler that sends f's result as JSON.
func answer[Out any](f func(*http.Request) (Out, error)) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		out, err := f(r)
		if err == nil {
			writeJSON(w, http.StatusOK, "application/json", out)
		}
		return err
	}
}

// accept is like answer for an f that takes the request's JSON. No body is an empty object.
func accept[In, Out any](f func(*http.Request, In) (Out, error)) handler {
	return answer(func(r *http.Request) (out Out, err error) {
		body, err := readBody(r, maxJSONSize)
		if err != nil {
			return out, err
		}
		var in In
		d := json.NewDecoder(bytes.NewReader(body))
		d.DisallowUnknownFields()
		if err := d.Decode(&in); err != nil && !errors.Is(err, io.EOF) {
			return out, invalidf("the body is not the JSON that this call takes: %v", err)
		}
		if len(bytes.TrimSpace(body[d.InputOffset():])) > 0 {
			return out, invalidf("the body goes on after its JSON")
		}
		return f(r, in)
	})
}

// Accept makes a handler for [Server.Handle] that takes and gives JSON as the API's own calls do.
// To choose the status of a failure, f returns a [*Problem].
func Accept[In, Out any](f func(*http.Request, In) (Out, error)) http.Handler { return accept(f) }

// A failed write means that the caller has gone, and there is nobody to tell.
func writeJSON(w http.ResponseWriter, status int, contentType string, v any) {
	w.Header().Set("Content-Type", contentType)
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(v)
}

func writeYAML(w http.ResponseWriter, source []byte) {
	w.Header().Set("Content-Type", "application/yaml")
	_, _ = w.Write(source)
}

// withBody gives read at most limit bytes of the body. If read fails, the fault is the caller's.
func withBody[T any](r *http.Request, limit int64, read func(io.Reader) (T, error)) (v T, err error) {
	if r.ContentLength > limit {
		return v, &http.MaxBytesError{Limit: limit}
	}
	v, err = read(http.MaxBytesReader(nil, r.Body, limit))
	if err != nil && !errors.As(err, new(*http.MaxBytesError)) {
		err = invalidf("%v", err)
	}
	return v, err
}

func readBody(r *http.Request, limit int64) ([]byte, error) { return withBody(r, limit, io.ReadAll) }

// number reads a query parameter that is from 1 to most.
func number(r *http.Request, name string, otherwise, most int) (int, error) {
	if !r.URL.Query().Has(name) {
		return otherwise, nil
	}
	n, err := strconv.Atoi(r.URL.Query().Get(name))
	if err != nil || n < 1 || n > most {
		return 0, invalidf("%s must be a number from 1 to %d", name, most)
	}
	return n, nil
}

// option reads a query parameter that is true or false. Its name alone is true.
func option(r *http.Request, name string) (bool, error) {
	on, err := strconv.ParseBool(cmp.Or(r.URL.Query().Get(name), strconv.FormatBool(r.URL.Query().Has(name))))
	if err != nil {
		return false, invalidf("%s must be true or false", name)
	}
	return on, nil
}

// fileName is what to call the uploaded file in errors and warnings.
func fileName(r *http.Request, otherwise string) string {
	if name := r.URL.Query().Get("file"); name != "" && len(name) <= store.MaxRemarkSize {
		return name
	}
	return otherwise
}

func caller(r *http.Request) string {
	user, _ := url.PathUnescape(r.Header.Get(UserHeader))
	host, _, _ := net.SplitHostPort(r.RemoteAddr)
	return cmp.Or(user[:min(len(user), store.MaxRemarkSize)], host)
}

// change commits op, and logs it as what was done.
func (s *Server) change(r *http.Request, op store.Op, what string, attrs ...any) (store.Result, error) {
	result, err := s.node.Propose(r.Context(), caller(r), op)
	if err == nil {
		s.record(r, what, attrs...)
	}
	return result, err
}

func (s *Server) record(r *http.Request, what string, attrs ...any) {
	s.log.Info(what, append(attrs, "by", caller(r), "from", r.RemoteAddr)...)
}
