package node

import (
	"bufio"
	"bytes"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"strings"
	"sync"

	"github.com/tidegate/tidegate/rules"
)

// Middleware applies the rules to every request before next sees it, as the reverse proxy does. The
// handler finds the client in the request headers [ConsumerHeader] and [PlanHeader].
func (n *Node) Middleware(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		x := exchanges.Get().(*exchange)
		defer exchanges.Put(x)
		d := &x.decision
		defer d.Done()

		forward := *r // a handler must not change the request that it was given
		x.describe(r)
		if limit := n.BodyLimit(&x.request); limit > 0 && r.Body != nil {
			if err := x.readBody(&forward, limit); err != nil {
				http.Error(w, "cannot read the request's body", http.StatusBadRequest)
				return
			}
		}
		n.Decide(&x.request, d)
		_ = d.Wait(r.Context()) // the outcome says what came of it
		if !d.Allowed() {
			refuse(w, d)
			return
		}

		introduce(&forward, d)
		answer := &answerWriter{ResponseWriter: w, decision: d}
		next.ServeHTTP(answer, &forward)
		answer.begin(http.StatusOK)
	})
}

// An exchange is the memory that one request needs.
type exchange struct {
	request  rules.Request
	decision Decision
	text     []byte
}

var exchanges = sync.Pool{New: func() any { return new(exchange) }}

func (x *exchange) describe(r *http.Request) {
	req := &x.request
	req.Reset()
	x.text = x.text[:0]
	req.Method, req.Host = x.bytes(r.Method), x.bytes(r.Host)
	if strings.HasPrefix(r.RequestURI, "/") {
		req.SetTarget(x.bytes(r.RequestURI))
	} else {
		req.SetTarget(x.bytes(r.URL.RequestURI()))
	}
	for name, values := range r.Header {
		for _, value := range values {
			req.Headers = append(req.Headers, rules.Field{Name: x.bytes(name), Value: x.bytes(value)})
		}
	}
	if r.ContentLength < 0 { // the server has taken the header away
		req.Headers = append(req.Headers, rules.Field{Name: x.bytes("Transfer-Encoding"), Value: x.bytes("chunked")})
	}
	if peer, err := netip.ParseAddrPort(r.RemoteAddr); err == nil {
		req.Addr = peer.Addr()
	} else {
		req.Addr, _ = netip.ParseAddr(r.RemoteAddr) // as some middleware leaves it; a Unix socket has none
	}
}

func (x *exchange) bytes(s string) []byte {
	x.text = append(x.text, s...)
	return x.text[len(x.text)-len(s):]
}

// readBody reads the start of the body for the rules, and puts it back for the handler.
func (x *exchange) readBody(r *http.Request, limit int) (err error) {
	x.request.Body, err = io.ReadAll(io.LimitReader(r.Body, int64(limit)))
	r.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(x.request.Body), r.Body), r.Body}
	return err
}

func refuse(w http.ResponseWriter, d *Decision) {
	if d.Outcome == Dropped {
		panic(http.ErrAbortHandler) // how net/http is told to hang up
	}
	setHeaders(w.Header(), d)
	body := d.Body()
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(d.Status())
	_, _ = w.Write(body) // a client that has gone needs no answer
}

func setHeaders(to http.Header, d *Decision) {
	for _, h := range d.Headers() {
		to.Set(string(h.Name), string(h.Value))
	}
}

// introduce tells the handler who the client is, in headers that the client cannot forge.
func introduce(r *http.Request, d *Decision) {
	if d.Consumer == "" && d.Plan == "" && r.Header[ConsumerHeader] == nil && r.Header[PlanHeader] == nil && !d.ReadsBody() {
		return
	}
	r.Header = r.Header.Clone()
	for name, value := range map[string]string{ConsumerHeader: d.Consumer, PlanHeader: d.Plan} {
		if r.Header.Del(name); value != "" {
			r.Header.Set(name, value)
		}
	}
	if d.ReadsBody() {
		r.Header.Del("Accept-Encoding")
	}
}

// An answerWriter shows a handler's answer to the decision, and adds the decision's headers to it.
type answerWriter struct {
	http.ResponseWriter
	decision *Decision
	begun    bool
}

func (w *answerWriter) begin(status int) {
	if w.begun {
		return
	}
	w.begun = true
	w.decision.Answered(status, headerPeeker(w.Header()))
	setHeaders(w.Header(), w.decision)
	if exposed := w.decision.ExposeHeaders(); exposed != "" {
		w.Header().Add("Access-Control-Expose-Headers", exposed)
	}
}

func (w *answerWriter) WriteHeader(status int) {
	if status >= http.StatusOK || status == http.StatusSwitchingProtocols {
		w.begin(status)
	}
	w.ResponseWriter.WriteHeader(status)
}

func (w *answerWriter) Write(p []byte) (int, error) {
	w.begin(http.StatusOK)
	_, _ = w.decision.Write(p) // it never fails
	return w.ResponseWriter.Write(p)
}

// FlushError is what http.ResponseController calls. Flush and Hijack are for handlers that assert types.
func (w *answerWriter) FlushError() error {
	w.begin(http.StatusOK)
	return http.NewResponseController(w.ResponseWriter).Flush()
}

func (w *answerWriter) Flush() { _ = w.FlushError() }

func (w *answerWriter) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	return http.NewResponseController(w.ResponseWriter).Hijack()
}

func (w *answerWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

type headerPeeker http.Header

func (h headerPeeker) Peek(name string) []byte { return []byte(http.Header(h).Get(name)) }
