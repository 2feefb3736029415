package accesslog

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
)

const (
	combined = `192.0.2.1 - - [17/May/2015:10:05:03 +0000] "GET /a?b=c HTTP/1.1" 200 12 "-" "curl/8"`
	jsonLine = `{"time":"2015-05-17T10:05:03Z","client":"192.0.2.1","method":"GET","path":"/a?b=c","status":200,"user_agent":"curl/8"}`

	// plain is how describe puts either of them.
	plain = "10:05:03 192.0.2.1 GET /a ?b=c 200 User-Agent=curl/8"
)

func describe(e *Entry) string {
	text := fmt.Sprintf("%s %v %s %s%s ?%s %d", time.Unix(0, e.At).UTC().Format("15:04:05.999999999"), e.Addr, e.Method, e.Host, e.Path, e.Query, e.Status)
	for _, header := range e.Headers {
		text += fmt.Sprintf(" %s=%s", header.Name, header.Value)
	}
	return strings.TrimSpace(text + " " + e.Consumer + " " + e.Plan)
}

// readAll describes each line, or gives its fault.
func readAll(log []byte) (lines []string, err error) {
	r, err := NewReader(bytes.NewReader(log))
	for err == nil {
		var e *Entry
		if e, err = r.Next(); err == nil {
			lines = append(lines, describe(e))
		} else if fault, ok := errors.AsType[Fault](err); ok {
			lines, err = append(lines, fault.Error()), nil
		}
	}
	if errors.Is(err, io.EOF) {
		return lines, nil
	}
	return lines, err
}

var samples = []struct{ name, line, want string }{
	{"combined", combined, plain},
	{"common", `2001:db8::1 - alice [17/May/2015:12:05:03 +0200] "POST /a HTTP/2.0" 401 -`, "10:05:03 2001:db8::1 POST /a ? 401 alice"},
	{"virtual host", "example.com:443 " + combined, "10:05:03 192.0.2.1 GET example.com:443/a ?b=c 200 User-Agent=curl/8"},
	{"nginx main", combined + ` "203.0.113.9, 10.0.0.1"`, plain + " X-Forwarded-For=203.0.113.9, 10.0.0.1"},
	{"cut short", strings.TrimSuffix(combined, `"`), plain},
	{"escaped quotes", `192.0.2.1 - - [17/May/2015:10:05:03 +0000] "GET /\"a\\" 404 0 "r" "u \"v\""`, `10:05:03 192.0.2.1 GET /\"a\\ ? 404 Referer=r User-Agent=u \"v\"`},
	{"whole URL", `::ffff:192.0.2.1 - a b [17/May/2015:10:05:03.25 +0000] "GET http://example.com/a HTTP/1.1" 200 0`, "10:05:03.25 192.0.2.1 GET example.com/a ? 200 a b"},
	{"JSON", jsonLine, plain},
	{"JSON with a plan", `{"ts":1431857103250,"ip":"[2001:db8::1]:80","consumer":"acme","plan":"pro"}`, "10:05:03.25 2001:db8::1 GET / ? 0 acme pro"},
	{
		"nginx", `{"time_local":"17/May/2015:10:05:03 +0000","remote_addr":"192.0.2.1","request":"GET /a?b=c HTTP/1.1","status":"200","request_time":0.1,"http_x_api_key":"k","http_referer":"-"}`,
		"10:05:03 192.0.2.1 GET /a ?b=c 200 x-api-key=k",
	},
	{
		"Caddy", `{"ts":1431857103.5,"request":{"remote_ip":"10.0.0.1","client_ip":"192.0.2.1","method":"GET","host":"h","uri":"/a?b=c","headers":{"Accept":["*/*"]}},"user_id":"","status":200,"resp_headers":{"Server":["Caddy"]}}`,
		"10:05:03.5 192.0.2.1 GET h/a ?b=c 200 Accept=*/*",
	},
	{
		"Traefik", `{"ClientAddr":"10.0.0.1:5","ClientHost":"192.0.2.1","ClientUsername":"-","DownstreamStatus":200,"RequestMethod":"GET","RequestPath":"/a?b=c","StartUTC":"2015-05-17T10:05:03.5Z","request_X-Id":"7","time":"2015-05-17T10:05:09Z"}`,
		"10:05:03.5 192.0.2.1 GET /a ?b=c 200 X-Id=7",
	},
	{
		"Envoy", `{"start_time":"2015-05-17T10:05:03.000Z","method":"GET","path":"/a?b=c","response_code":200,"downstream_remote_address":"192.0.2.1:5","user_agent":"curl/8","x_forwarded_for":null}`,
		plain,
	},
	{"a title", "Access log of May", errFormat.Error()},
	{"old Mac line ends", combined + "\r" + combined, errReturn.Error()},
	{"a host name", strings.Replace(combined, "192.0.2.1", "example.com", 1), errAddress.Error()},
	{"no request", `192.0.2.1 - - [17/May/2015:10:05:03 +0000] "-" 408 0`, errRequest.Error()},
	{"no such day", strings.Replace(combined, "17/May", "32/May", 1), errTime.Error()},
	{"far future", strings.Replace(combined, "2015", "9999", 1), errTime.Error()},
	{"JSON without a time", `{"ip":"192.0.2.1"}`, errTime.Error()},
	{"broken JSON", jsonLine[:40], errJSON.Error()},
	{"deep JSON", strings.Repeat(`{"request":`, 1000), errJSON.Error()},
}

func TestLines(t *testing.T) {
	for _, tc := range samples {
		got, err := readAll([]byte(tc.line + "\n" + combined))
		if err != nil || len(got) != 2 || got[0] != tc.want || got[1] != plain {
			t.Errorf("%s: got %q, %v; want %q and the line after it", tc.name, got, err, tc.want)
		}
	}
}

func zipped(text string) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	io.WriteString(w, text)
	w.Close()
	return out.Bytes()
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	text := combined + "\n" + jsonLine + "\n"
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes([]byte(text))
	for name, log := range map[string][]byte{
		"CRLF and blank lines": []byte("\r\n" + strings.ReplaceAll(text, "\n", "\r\n\r\n")),
		"byte order mark":      []byte("\ufeff" + text),
		"UTF-16":               wide,
		"gzip, twice over":     append(zipped(combined+"\n"), zipped(jsonLine)...),
	} {
		if got, err := readAll(log); err != nil || len(got) != 2 || got[0] != plain || got[1] != plain {
			t.Errorf("%s: %q, %v", name, got, err)
		}
	}
	if got, err := readAll([]byte(strings.Repeat("x", 3*MaxLine) + "\n" + combined)); err != nil || len(got) != 2 || got[0] != errTooLong.Error() {
		t.Errorf("a long line: %.80q, %v", got, err)
	}
	if _, err := readAll(zipped(text)[:60]); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("a gzip file that was cut short: %v", err)
	}
}

func TestALineAllocatesNothing(t *testing.T) {
	for _, line := range []string{combined, jsonLine} {
		r, _ := NewReader(strings.NewReader(strings.Repeat(line+"\n", 200)))
		if allocs := testing.AllocsPerRun(100, func() { r.Next() }); allocs > 0 {
			t.Errorf("%v allocations for %s", allocs, line)
		}
	}
}

func FuzzLine(f *testing.F) {
	for _, tc := range samples {
		f.Add([]byte(tc.line))
	}
	f.Fuzz(func(t *testing.T, line []byte) {
		for _, parse := range []func(*Reader, []byte) error{(*Reader).parseCombined, (*Reader).parseJSON} {
			r := &Reader{names: make(names)}
			if parse(r, line) == nil && (!r.entry.Addr.IsValid() || r.entry.At <= 0) {
				t.Fatalf("accepted as %s", describe(&r.entry))
			}
		}
	})
}
