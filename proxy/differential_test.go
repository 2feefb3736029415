package proxy

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"regexp"
	"strings"
	"testing"
	"time"
)

// sample is a request that each real client sends twice: straight to mirror, and through the proxy.
type sample struct {
	method, target string
	size           int // of the body
	headers        []string
}

func (s sample) body() []byte { return bytes.Repeat([]byte("\x00\xff\r\n0a"), s.size/6) }

var samples = []sample{
	{"GET", "/", 0, nil},
	{"GET", "//a/%2e%2E/b%2Fc;d=e?q=%41+b&&q&q=2", 0, nil},
	{"GET", "/", 0, []string{"Cookie: a=%41;b=\"c\"", "X-Twice: 1", "X-Twice: 2", "Authorization: Bearer a", "Large: " + strings.Repeat("x", 32<<10)}},
	{"HEAD", "/file", 0, nil},
	{"GET", "/file", 0, nil},
	{"GET", "/file", 0, []string{"Range: bytes=70000-70009"}},
	{"GET", "/file", 0, []string{"Range: bytes=9999999-"}},
	{"GET", "/file", 0, []string{`If-None-Match: "tag"`}},
	{"GET", "/gzip", 0, []string{"Accept-Encoding: gzip"}},
	{"GET", "/events", 0, nil},
	{"GET", "/moved", 0, nil},
	{"DELETE", "/nothing", 0, nil},
	{"OPTIONS", "/", 0, []string{"Origin: https://a.example", "Access-Control-Request-Method: PUT"}},
	{"POST", "/", 600, []string{"Content-Type: multipart/form-data; boundary=a"}},
	{"PATCH", "/", 600, []string{"Transfer-Encoding: chunked"}},
	{"PUT", "/", 3 << 20, []string{"Expect: 100-continue"}},
	{"POST", "/", 3 << 20, []string{"Transfer-Encoding: chunked", "Content-Encoding: gzip"}},
}

// mirror answers in many ways, and in a header gives a digest of the request that it saw.
func mirror(w http.ResponseWriter, r *http.Request) {
	for _, name := range []string{forwardedFor, forwardedHost, forwardedProto, "Connection", "Expect"} {
		r.Header.Del(name)
	}
	body, _ := io.ReadAll(r.Body)
	seen := fmt.Sprintf("%s %s %q %q body %x", r.Method, r.RequestURI, r.TransferEncoding, r.Header, sha256.Sum256(body))
	h := w.Header()
	h.Set("Seen", fmt.Sprintf("%.300s %x", seen, sha256.Sum256([]byte(seen))))
	h["Date"], h["Set-Cookie"], h["Etag"] = []string{"Mon, 01 Jan 2001 00:00:00 GMT"}, []string{"a=1", "a=2; Path=/"}, []string{`"tag"`}
	switch r.URL.Path {
	case "/file":
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(sample{size: 1 << 20}.body()))
	case "/gzip":
		h.Set("Content-Encoding", "gzip")
		packer := gzip.NewWriter(w)
		io.WriteString(packer, "packed")
		packer.Close()
	case "/events":
		for i := range 3 {
			fmt.Fprintf(w, "data: %d\n\n", i)
			http.NewResponseController(w).Flush()
		}
	case "/moved":
		http.Redirect(w, r, "/file", http.StatusPermanentRedirect)
	case "/nothing":
		w.WriteHeader(http.StatusNoContent)
	default:
		h["Content-Type"] = nil
		w.Write(body)
	}
}

// framing is the lines that describe one hop. A client prints them in an order of its own.
var framing = regexp.MustCompile(`(?im)^(connection|transfer-encoding|content-length):.*\n`)

// compareWithDirect fails if ask, which prints an answer, can tell the proxy from the upstream.
func compareWithDirect(t *testing.T, ask func(s sample, origin string) string) {
	a := newApp(t, mirror)
	r := start(t, setup{upstream: a.URL})
	for _, s := range samples {
		direct, proxied := ask(s, a.URL), ask(s, "http://"+r.addr)
		name := fmt.Sprintf("%s %s %.40q", s.method, s.target, s.headers)
		equal(t, name+" reaches the upstream", strings.Contains(strings.ToLower(direct), "\nseen: "), true)
		equal(t, name, framing.ReplaceAllString(proxied, ""), framing.ReplaceAllString(direct, ""))
		equal(t, name+" is framed alike", fmt.Sprint(framing.FindAllString(proxied, -1)), fmt.Sprint(framing.FindAllString(direct, -1)))
	}
}

func TestGoCannotTellTheProxyFromTheUpstream(t *testing.T) {
	t.Parallel()
	transport := &http.Transport{ExpectContinueTimeout: patience}
	defer transport.CloseIdleConnections()
	compareWithDirect(t, func(s sample, origin string) string {
		req, err := http.NewRequest(s.method, origin+s.target, bytes.NewReader(s.body()))
		must(t, err)
		for _, header := range s.headers {
			name, value, _ := strings.Cut(header, ": ")
			if req.Header.Add(name, value); name == "Transfer-Encoding" {
				req.ContentLength = -1
			}
		}
		resp, err := transport.RoundTrip(req)
		must(t, err)
		head, err := httputil.DumpResponse(resp, false)
		must(t, err)
		got := readAnswer(resp)
		must(t, got.err)
		return string(head) + got.body
	})
}
