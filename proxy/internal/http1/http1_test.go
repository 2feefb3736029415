package http1

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"
)

func readResponse(source io.Reader) (resp *Response, body []byte, trailer Fields, err error) {
	r, resp := &Reader{Source: source}, &Response{}
	if err := r.ReadHead(resp); err != nil || resp.Bodiless() {
		return resp, nil, nil, err
	}
	for r.StartBody(resp.Length); ; {
		piece, err := r.Next()
		body = append(body, piece...)
		if err == nil && len(piece) == 0 && !r.Ended() {
			err = r.Fill()
		}
		if err != nil || r.Ended() {
			return resp, body, r.Trailer(), err
		}
	}
}

const chunkedHead = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"

var goodResponses = map[string]struct {
	text, body, trailer string
	closes              bool
}{
	"fixed":            {text: "HTTP/1.1 200 OK\r\ncontent-LENGTH: 2\r\n\r\nhi", body: "hi"},
	"repeated length":  {text: "HTTP/1.1 200 OK\r\nContent-Length: 2\r\nContent-Length: 2\r\n\r\nhi", body: "hi"},
	"no reason":        {text: "HTTP/1.1 200\r\nContent-Length: 0\r\n\r\n"},
	"bare line feeds":  {text: "HTTP/1.1 200 OK\nContent-Length: 2\n\nhi", body: "hi"},
	"until the close":  {text: "HTTP/1.0 200 OK\r\n\r\nhi", body: "hi", closes: true},
	"old, kept alive":  {text: "HTTP/1.0 200 OK\r\nConnection: Keep-Alive\r\nContent-Length: 0\r\n\r\n"},
	"close in a list":  {text: "HTTP/1.1 204 No Content\r\nConnection: a, CLOSE\r\n\r\n", closes: true},
	"chunked":          {text: chunkedHead + "2;x=y\r\nhi\r\nA\r\n0123456789\r\n0\r\n\r\n", body: "hi0123456789"},
	"with a trailer":   {text: chunkedHead + "2\r\nhi\r\n0\r\nSum: 7\r\n\r\n", body: "hi", trailer: "7"},
	"almost too large": {text: "HTTP/1.1 204 OK\r\nA: " + strings.Repeat("a", MaxHead-24) + "\r\n\r\n"},
}

func TestResponsesAreReadHoweverTheyAreSplit(t *testing.T) {
	for name, c := range goodResponses {
		sources := []io.Reader{strings.NewReader(c.text), iotest.HalfReader(strings.NewReader(c.text)), iotest.OneByteReader(strings.NewReader(c.text))}
		for _, source := range sources {
			resp, body, trailer, err := readResponse(source)
			if err != nil || string(body) != c.body || trailer.Join("sum") != c.trailer || resp.Close != c.closes {
				t.Errorf("%s: body %q, trailer %q, close %v, error %v", name, body, trailer.Join("sum"), resp.Close, err)
			}
		}
	}
}

var badResponses = map[string]struct {
	text string
	want error
}{
	"not HTTP":           {"SSH-2.0-OpenSSH\r\n\r\n", errStatusLine},
	"short status":       {"HTTP/1.1 20 OK\r\n\r\n", errStatusLine},
	"long status":        {"HTTP/1.1 2000 OK\r\n\r\n", errStatusLine},
	"two lengths":        {"HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\n", errFraming},
	"signed length":      {"HTTP/1.1 200 OK\r\nContent-Length: +1\r\n\r\n", errFraming},
	"length and chunks":  {"HTTP/1.1 200 OK\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n", errFraming},
	"chunks and length":  {"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\nContent-Length: 1\r\n\r\n", errFraming},
	"another coding":     {"HTTP/1.1 200 OK\r\nTransfer-Encoding: gzip, chunked\r\n\r\n", errFraming},
	"chunks in 1.0":      {"HTTP/1.0 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n", errFraming},
	"folded line":        {"HTTP/1.1 200 OK\r\nA: b\r\n c\r\n\r\n", errField},
	"space before colon": {"HTTP/1.1 200 OK\r\nA : b\r\n\r\n", errField},
	"return in a value":  {"HTTP/1.1 200 OK\r\nA: b\rC: d\r\n\r\n", errField},
	"head too large":     {"HTTP/1.1 200 OK\r\nA: " + strings.Repeat("a", MaxHead), ErrTooLarge},
	"too many fields":    {"HTTP/1.1 200 OK\r\n" + strings.Repeat("A: b\r\n", maxFields+1) + "\r\n", ErrTooLarge},
	"body cut short":     {"HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\nhi", io.EOF},
	"no last chunk":      {chunkedHead + "2\r\nhi\r\n", io.EOF},
	"chunk runs over":    {chunkedHead + "1\r\nhi\r\n0\r\n\r\n", errChunk},
	"chunk size too big": {chunkedHead + "ffffffffffffffff\r\n", errChunk},
	"chunk size with 0x": {chunkedHead + "0x2\r\nhi\r\n0\r\n\r\n", errChunk},
	"chunk line feed":    {chunkedHead + "2\nhi\r\n0\r\n\r\n", errChunk},
	"endless chunk line": {chunkedHead + "2;" + strings.Repeat("a", MaxHead), ErrTooLarge},
	"malformed trailer":  {chunkedHead + "0\r\nno colon\r\n\r\n", errField},
}

func TestBadResponsesAreRefused(t *testing.T) {
	for name, c := range badResponses {
		if _, _, _, err := readResponse(strings.NewReader(c.text)); !errors.Is(err, c.want) {
			t.Errorf("%s: error %v, want %v", name, err, c.want)
		}
	}
}

func TestConnectionNamesFieldsOfThisHopButNeverTheFraming(t *testing.T) {
	var h Head
	err := h.Parse([]byte("Host: h\r\nX-A: 1\r\nConnection: x-a, Host, Content-Length\r\nX-B: 2\r\nContent-Length: 5\r\nTE: trailers\r\n\r\n"))
	var passed []string
	for _, f := range h.Fields {
		if f.EndToEnd() {
			passed = append(passed, string(f.Name))
		}
	}
	if got := strings.Join(passed, " "); err != nil || got != "Host X-B" || h.Length != 5 {
		t.Errorf("passed %q with length %d, error %v", got, h.Length, err)
	}
}

// Whatever is accepted, written out again, means the same to net/http.
func FuzzResponse(f *testing.F) {
	for _, c := range goodResponses {
		f.Add([]byte(c.text[:min(200, len(c.text))]))
	}
	for _, c := range badResponses {
		f.Add([]byte(c.text[:min(200, len(c.text))]))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		resp, body, _, err := readResponse(bytes.NewReader(text))
		_, trickled, _, trickledErr := readResponse(iotest.OneByteReader(bytes.NewReader(text)))
		if (err == nil) != (trickledErr == nil) || !bytes.Equal(body, trickled) {
			t.Fatalf("whole: %q, %v; a byte at a time: %q, %v", body, err, trickled, trickledErr)
		}
		if err != nil || resp.Bodiless() {
			return
		}
		out := resp.AppendStatusLine(nil)
		for _, f := range resp.Fields {
			if f.EndToEnd() && !f.Is("Trailer") {
				out = AppendField(out, f.Name, f.Value)
			}
		}
		out = AppendLastChunk(AppendChunk(append(AppendFraming(out, Chunked), "\r\n"...), body), nil)
		theirs, err := http.ReadResponse(bufio.NewReader(bytes.NewReader(out)), nil)
		if err != nil {
			t.Fatalf("%q: %v", out, err)
		}
		if got, err := io.ReadAll(theirs.Body); err != nil || !bytes.Equal(got, body) || theirs.StatusCode != resp.Status {
			t.Fatalf("%q reads as %d %q, %v", out, theirs.StatusCode, got, err)
		}
	})
}
