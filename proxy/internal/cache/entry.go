package cache

import (
	"bytes"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pquerna/cachecontrol/cacheobject"

	"github.com/tidegate/tidegate/proxy/internal/http1"
)

// entry is a stored answer. It does not change once its body is complete.
type entry struct {
	head     http1.Response
	headSize int
	body     []byte
	control  *cacheobject.ResponseCacheDirectives

	vary     []string
	selector string // the request's values for vary

	born     time.Time // when its age was zero
	lifetime time.Duration
}

// storableStatuses are those whose meaning does not depend on more of the
// request than its URL and what Vary names.
var storableStatuses = []int{200, 203, 204, 300, 301, 302, 307, 308, 404, 405, 410, 414, 501}

// newEntry returns nil if the answer to req, asked for at that time, may not be stored.
func newEntry(req *Request, resp *http1.Response, asked time.Time) *entry {
	control, err := cacheobject.ParseResponseCacheControl(resp.Fields.Join("Cache-Control"))
	if err != nil || control.NoStore || control.PrivatePresent || !slices.Contains(storableStatuses, resp.Status) {
		return nil
	}
	if personal := req.Credentials || resp.Fields.Peek("Set-Cookie") != nil; personal && !control.Public {
		return nil
	}
	if control.NoCachePresent && resp.Fields.Peek("ETag") == nil && resp.Fields.Peek("Last-Modified") == nil {
		return nil // it could never be used, and is often an endless stream
	}
	e := &entry{control: control}
	for name := range http1.Elements([]byte(resp.Fields.Join("Vary"))) {
		e.vary = append(e.vary, string(name))
	}
	now := time.Now()
	date, err := http.ParseTime(string(resp.Fields.Peek("Date")))
	if err != nil {
		date = now
	}
	lifetime, stated := freshnessLifetime(control, resp.Fields, date)
	if !stated || slices.Contains(e.vary, "*") || e.keepHead(resp) != nil {
		return nil
	}
	e.lifetime, e.selector = lifetime, selector(e.vary, req)
	// RFC 9111, section 4.2.3. Date is in whole seconds, so the difference is too.
	age, _ := strconv.ParseUint(string(resp.Fields.Peek("Age")), 10, 31)
	e.born = now.Add(-max(now.Sub(date).Truncate(time.Second), seconds(age)+now.Sub(asked)))
	return e
}

func freshnessLifetime(control *cacheobject.ResponseCacheDirectives, fields http1.Fields, date time.Time) (lifetime time.Duration, stated bool) {
	switch {
	case control.NoCachePresent:
		return 0, true
	case control.SMaxAge >= 0:
		return seconds(control.SMaxAge), true
	case control.MaxAge >= 0:
		return seconds(control.MaxAge), true
	}
	text := fields.Peek("Expires")
	if expires, err := http.ParseTime(string(text)); err == nil {
		return max(0, expires.Sub(date)), true
	}
	return 0, text != nil || control.Public
}

func seconds[N cacheobject.DeltaSeconds | uint64](n N) time.Duration {
	return time.Duration(n) * time.Second
}

// keepHead copies what of resp is for every client. A cookie never is.
func (e *entry) keepHead(resp *http1.Response) error {
	text := resp.AppendStatusLine(nil)
	for _, f := range resp.Fields {
		if f.EndToEnd() && !f.Is("Set-Cookie") && !f.Is("Age") && !f.Is("Trailer") {
			text = http1.AppendField(text, f.Name, f.Value)
		}
	}
	if resp.Fields.Peek("Date") == nil {
		text = http1.AppendField(text, "Date", time.Now().UTC().Format(http.TimeFormat))
	}
	e.headSize = len(text)
	return e.head.Parse(text)
}

func (e *entry) weight() int {
	const field = 56
	return overhead + e.headSize + field*cap(e.head.Fields) + len(e.selector) + cap(e.body)
}

func selector(vary []string, req *Request) string {
	var values strings.Builder
	for _, name := range vary {
		if req.Fields.Peek(name) != nil { // an empty field differs from none
			values.WriteString("=" + req.Fields.Join(name))
		}
		values.WriteByte('\n')
	}
	return values.String()
}

func (e *entry) selectedBy(req *Request) bool { return selector(e.vary, req) == e.selector }

// mayServe keeps the answer for strangers from a client that has signed in.
func (e *entry) mayServe(req *Request) bool { return e.control.Public || !req.Credentials }

func (e *entry) age() time.Duration { return time.Since(e.born) }

func (e *entry) stale() bool { return e.age() >= e.lifetime }

// fresh reports whether the entry satisfies a request without the upstream.
func (e *entry) fresh(wants *cacheobject.RequestCacheDirectives) bool {
	age, limit := e.age(), e.lifetime-seconds(max(0, wants.MinFresh))
	if e.mayBeStale() {
		if wants.MaxStaleSet {
			limit = age + 1
		}
		limit += seconds(max(0, wants.MaxStale))
	}
	return !wants.NoCache && age < limit && (wants.MaxAge < 0 || age < seconds(wants.MaxAge))
}

func (e *entry) mayBeStale() bool {
	c := e.control
	return !c.MustRevalidate && !c.ProxyRevalidate && !c.NoCachePresent && c.SMaxAge < 0
}

// coversError reports whether stale-if-error (RFC 5861) lets the entry stand in
// for a failed answer. Naming it is taken to override s-maxage's ban on that.
func (e *entry) coversError() bool {
	c := e.control
	return c.StaleIfError >= 0 && !c.MustRevalidate && !c.ProxyRevalidate && !c.NoCachePresent &&
		e.age() < e.lifetime+seconds(c.StaleIfError)
}

// freshened returns the stored head with the fields of a 304 in place of its own.
func (e *entry) freshened(notModified *http1.Response) *http1.Response {
	merged := &http1.Response{Status: e.head.Status, StatusText: e.head.StatusText}
	for _, f := range e.head.Fields {
		if notModified.Fields.Peek(string(f.Name)) == nil && !f.Is("Date") {
			merged.Fields = append(merged.Fields, f)
		}
	}
	merged.Fields = append(merged.Fields, notModified.Fields...)
	return merged
}

// satisfies reports whether the client's conditions show that it has this answer already.
func satisfies(head *http1.Response, request http1.Fields) bool {
	if head.Status != http.StatusOK {
		return false
	}
	if tags := request.Join("If-None-Match"); tags != "" {
		for tag := range http1.Elements([]byte(tags)) {
			if string(tag) == "*" || sameTag(tag, head.Fields.Peek("ETag")) {
				return true
			}
		}
		return false
	}
	since, err := http.ParseTime(string(request.Peek("If-Modified-Since")))
	if err != nil {
		return false
	}
	modified, err := http.ParseTime(string(head.Fields.Peek("Last-Modified")))
	return err == nil && !modified.After(since)
}

// sameTag is the weak comparison of entity tags.
func sameTag(a, b []byte) bool {
	weak := []byte("W/")
	return len(a) > 0 && bytes.Equal(bytes.TrimPrefix(a, weak), bytes.TrimPrefix(b, weak))
}
