package proxy

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
)

const cached = "cache: {size: 1MiB}"

// numbered is an upstream whose body is the number of the request. It sends the
// headers that the query names, and 304 for a tag that is still right.
func numbered(t *testing.T) *app {
	var n atomic.Int64
	return newApp(t, func(w http.ResponseWriter, r *http.Request) {
		for _, header := range r.URL.Query()["h"] {
			name, value, _ := strings.Cut(header, ": ")
			w.Header().Add(name, value)
		}
		number := n.Add(1)
		switch tag := w.Header().Get("ETag"); {
		case r.Header.Get("Fail") != "":
			w.WriteHeader(http.StatusServiceUnavailable)
		case tag != "" && r.Header.Get("If-None-Match") == tag:
			w.WriteHeader(http.StatusNotModified)
			return
		}
		fmt.Fprint(w, number)
	})
}

// with is the target for which numbered sends these headers, separated by |.
func with(headers string) string { return "/?" + url.Values{"h": strings.Split(headers, "|")}.Encode() }

const fresh = "Cache-Control: max-age=600"

func TestWhatIsServedFromTheCache(t *testing.T) {
	t.Parallel()
	const public, tag = "Cache-Control: public, max-age=600", `|ETag: "a"`
	for name, c := range map[string]struct {
		answer   string
		requests string // each one's header, separated by |
		want     string
	}{
		"max-age":             {fresh, "|", "11"},
		"s-maxage wins":       {"Cache-Control: max-age=600, s-maxage=0", "|", "12"},
		"Expires":             {"Expires: Fri, 01 Jan 2100 00:00:00 GMT", "|", "11"},
		"bad Expires":         {"Expires: 0", "|", "12"},
		"nothing stated":      {"Last-Modified: Mon, 01 Jan 2001 00:00:00 GMT", "|", "12"},
		"aged on its way":     {fresh + "|Age: 600", "|", "12"},
		"aged beyond measure": {fresh + "|Age: 99999999999999999999", "|", "12"},
		"no-store":            {fresh + ", no-store", "|", "12"},
		"in capitals":         {fresh + "|Cache-Control: Private", "|", "12"},
		"private":             {fresh + ", private", "|", "12"},
		"no-cache":            {fresh + ", no-cache", "|", "12"},
		"revalidated":         {"Cache-Control: no-cache" + tag, "||", "111"},
		"Vary":                {fresh + "|Vary: accept", "Accept: a|Accept: b|Accept: a||Accept: b", "12132"},
		"Vary: *":             {fresh + "|Vary: *", "|", "12"},
		"sets a cookie":       {fresh + "|Set-Cookie: a=1", "|", "12"},
		"Authorization":       {fresh, "Authorization: a|Authorization: b|", "123"},
		"Cookie":              {fresh, "Cookie: a=1|", "12"},
		"API key":             {fresh, "X-API-Key: a|", "12"},
		"then signed in":      {fresh, "|Authorization: a|", "121"},
		"public":              {public, "Authorization: a|Authorization: b|", "111"},
		"client's no-cache":   {fresh, "|Cache-Control: no-cache|", "122"},
		"client's no-store":   {fresh, "Cache-Control: no-store|", "12"},
		"client's max-age":    {fresh + "|Age: 60", "|Cache-Control: max-age=30", "12"},
		"client's max-stale":  {fresh + "|Age: 700", "|Cache-Control: max-stale=900", "11"},
		"another host":        {fresh, "Host: a|Host: b|Host: A", "121"},
		"a range":             {fresh, "|Range: bytes=0-0|", "121"},
		"stale-if-error":      {fresh + ", stale-if-error=600|Age: 700", "|Fail: 1|", "113"},
		"too stale for it":    {fresh + ", stale-if-error=60|Age: 700", "|Fail: 1", "12"},
		"must-revalidate":     {fresh + ", stale-if-error=600, must-revalidate|Age: 700", "|Fail: 1", "12"},
	} {
		t.Run(name, func(t *testing.T) {
			r, got := start(t, setup{upstream: numbered(t).URL, route: cached}), ""
			for header := range strings.SplitSeq(c.requests, "|") {
				got += r.get(with(c.answer), strings.FieldsFunc(header, func(rune) bool { return false })...).body
			}
			equal(t, "bodies", got, c.want)
		})
	}
}

func TestAHit(t *testing.T) {
	t.Parallel()
	a := numbered(t)
	r := start(t, setup{upstream: a.URL, route: cached, rules: "{name: a, limit: 4/h}"})
	target := with(`Cache-Control: public, max-age=600|Age: 100|ETag: "a"|Set-Cookie: a=1`)
	equal(t, "the first client's cookie", r.get(target).header.Get("Set-Cookie"), "a=1")
	hit := r.get(target)
	equal(t, "the second's", hit.header.Get("Set-Cookie"), "")
	equal(t, "Cache-Status", hit.header.Get("Cache-Status"), "tidegate; hit")
	equal(t, "Age is a little over 100", len(hit.header.Get("Age")), 3)
	equal(t, "remaining", hit.remaining(), "2")
	equal(t, "HEAD", r.do("HEAD", target, nil).header.Get("Content-Length"), "1")
	equal(t, "a client that has it", r.get(target, `If-None-Match: "b", W/"a"`).status, 304)
	equal(t, "over the limit", r.get(target).status, 429)
	equal(t, "requests at the upstream", a.requests.Load(), 1)
}

func TestAStaleAnswerCoversADeadUpstream(t *testing.T) {
	t.Parallel()
	a := numbered(t)
	r := start(t, setup{upstream: a.URL, route: cached + ", breaker: {failures: 1}"})
	target := with("Cache-Control: max-age=0, stale-if-error=600")
	r.get(target)
	a.CloseClientConnections()
	a.Config.SetKeepAlivesEnabled(false)
	a.Config.Close()
	equal(t, "before and after the breaker opens", r.bodies(2, target), "11")
	equal(t, "only-if-cached", r.get("/", "Cache-Control: only-if-cached").status, 504)
}

func TestAChangeOrAPurgeEndsAnAnswer(t *testing.T) {
	t.Parallel()
	r := start(t, setup{upstream: numbered(t).URL, route: cached})
	a, b := "/a"+with(fresh), "/b"+with(fresh)
	both := func() string { return r.get(a).body + r.get(b).body }
	purge := func(body string) string {
		w := httptest.NewRecorder()
		r.PurgeHandler().ServeHTTP(w, httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body)))
		return fmt.Sprint(w.Code, " ", strings.TrimSpace(w.Body.String()))
	}
	equal(t, "at first", both(), "12")
	r.do("DELETE", a, nil)
	equal(t, "after DELETE", both(), "42")
	equal(t, "another host", purge(`{"host": "other"}`), `200 {"purged":0}`)
	equal(t, "a misspelt name", purge(`{"pth": "/b"}`)[:3], "400")
	equal(t, "a path", purge(`{"host": "127.0.0.1", "path": "/b"}`), `200 {"purged":1}`)
	equal(t, "after the purge", both(), "45")
	equal(t, "everything", purge(""), `200 {"purged":2}`)
}

func TestABrokenAnswerIsNotStored(t *testing.T) {
	t.Parallel()
	r := start(t, setup{route: cached, upstream: answers(t, "HTTP/1.1 200 OK\n"+fresh+"\nContent-Length: 9\n\nhi")})
	r.bodies(2, "/")
	equal(t, "hits", r.route().Cache.Hits, 0)
}

func TestTheCacheKeepsToItsSize(t *testing.T) {
	t.Parallel()
	r := start(t, setup{route: "cache: {size: 100KiB}", upstream: newApp(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Cache-Control", "max-age=600")
		w.Write(make([]byte, 10<<10))
	}).URL})
	for i := range 100 {
		r.get(fmt.Sprint("/", i))
	}
	if used := r.route().Cache.Bytes; used < 50<<10 || used > 100<<10 {
		t.Errorf("it holds %d bytes", used)
	}
}
