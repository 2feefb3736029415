package cache

import (
	"context"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pquerna/cachecontrol/cacheobject"

	"github.com/tidegate/tidegate/proxy/internal/http1"
)

// Request is a request as the upstream would get it.
type Request struct {
	Method, Host, Target string
	Fields               http1.Fields
	HasBody              bool
	Credentials          bool
}

// Answer is a response from the cache.
type Answer struct {
	Head http1.Response
	Body []byte
}

// Visit is one request's dealings with the cache. The order is Lookup, then if
// the upstream is asked, Answered or Failed, Write and Complete; always Close.
type Visit struct {
	cache *Cache
	req   Request
	key   key
	wants *cacheobject.RequestCacheDirectives // nil if the request bypasses the cache

	asked    time.Time
	version  uint64
	stored   *entry // what there is, though it would not do as it is
	leading  *progress
	incoming *entry
}

// Visit begins a request.
func (c *Cache) Visit(req Request) *Visit {
	v := &Visit{cache: c, req: req, key: key{
		host: strings.ToLower(req.Host), target: req.Target,
		via: req.Fields.Join("X-Forwarded-Proto") + " " + strings.ToLower(req.Fields.Join("X-Forwarded-Host")),
	}}
	wants, err := cacheobject.ParseRequestCacheControl(req.Fields.Join("Cache-Control"))
	if err != nil || wants.NoStore || !req.cacheable() {
		c.bypassed.Add(1)
		return v
	}
	v.wants = wants
	return v
}

func (r *Request) cacheable() bool {
	special := []string{"Range", "If-Match", "If-Unmodified-Since", "Upgrade"}
	return (r.Method == http.MethodGet || r.Method == http.MethodHead) && !r.HasBody &&
		!slices.ContainsFunc(special, func(name string) bool { return r.Fields.Peek(name) != nil })
}

// OnlyIfCached reports whether the client forbids asking the upstream.
func (v *Visit) OnlyIfCached() bool { return v.wants != nil && v.wants.OnlyIfCached }

// Lookup returns a fresh answer, or nil. If an equal request is fetching one,
// Lookup waits for it, within a context from watch.
func (v *Visit) Lookup(watch func() (context.Context, context.CancelFunc)) *Answer {
	if v.wants == nil {
		return nil
	}
	// The first wait may only reveal what the answer varies by; the second is
	// for the right variant.
	for waits := 0; ; waits++ {
		r, found := v.cache.resources.GetIfPresent(v.key)
		if !found {
			r = &resource{}
		}
		if v.stored = r.find(&v.req); v.stored != nil && v.stored.fresh(v.wants) {
			v.cache.hits.Add(1)
			return v.answer(&v.stored.head, v.stored.age(), "hit")
		}
		if v.leading != nil || waits == 2 || r.unshared || v.wants.NoCache || v.wants.OnlyIfCached || !v.collapse(r, watch) {
			break
		}
	}
	v.asked, v.version = time.Now(), v.cache.version(v.key)
	return nil
}

// collapse leads or follows the fetch of r, and reports whether to look again.
// A new leader does too, since the last may have finished a moment ago.
func (v *Visit) collapse(r *resource, watch func() (context.Context, context.CancelFunc)) bool {
	if v.req.Method != http.MethodGet {
		return false
	}
	f := fetch{key: v.key}
	if len(r.variants) > 0 {
		f.selector = selector(r.variants[0].vary, &v.req)
	}
	p, leads := v.cache.leadOrFollow(f)
	if leads {
		v.leading = p
	}
	return leads || p.wait(watch)
}

func (v *Visit) conditional() bool {
	return v.req.Fields.Peek("If-None-Match") != nil || v.req.Fields.Peek("If-Modified-Since") != nil
}

// AppendConditions appends the header lines that revalidate a stale answer.
func (v *Visit) AppendConditions(dst []byte) []byte {
	if v.stored == nil || v.conditional() {
		return dst
	}
	if tag := v.stored.head.Fields.Peek("ETag"); tag != nil {
		dst = http1.AppendField(dst, "If-None-Match", tag)
	}
	if date := v.stored.head.Fields.Peek("Last-Modified"); date != nil {
		dst = http1.AppendField(dst, "If-Modified-Since", date)
	}
	return dst
}

// Answered takes the head of the upstream's answer. It returns what to send in
// its place, or nil to pass it on.
func (v *Visit) Answered(resp *http1.Response) *Answer {
	switch {
	case v.wants == nil:
		if !http1.Safe(v.req.Method) && resp.Status < http.StatusBadRequest {
			v.cache.changesOf(v.key).Add(1)
			v.cache.resources.Invalidate(v.key)
		}
		return nil
	case resp.Status == 500 || (resp.Status >= 502 && resp.Status <= 504):
		return v.Failed()
	case resp.Status == http.StatusNotModified && v.stored != nil &&
		(!v.conditional() || sameTag(resp.Fields.Peek("ETag"), v.stored.head.Fields.Peek("ETag"))):
		return v.revalidated(resp)
	}
	v.cache.misses.Add(1)
	if v.req.Method == http.MethodGet && resp.Status != http.StatusNotModified {
		if v.incoming = newEntry(&v.req, resp, v.asked); v.incoming == nil || resp.Length > v.cache.maxBody() {
			v.store(nil)
		} else if v.leading != nil && v.incoming.stale() {
			v.leading.unshared = true
			v.stopLeading()
		}
	}
	return nil
}

func (c *Cache) maxBody() int64 { return min(maxBody, c.size/8) }

func (v *Visit) revalidated(notModified *http1.Response) *Answer {
	v.cache.revalidated.Add(1)
	head := v.stored.freshened(notModified)
	e := newEntry(&v.req, head, v.asked)
	if e != nil {
		e.body = v.stored.body
	}
	v.store(e)
	return v.answer(head, 0, "fwd=stale; fwd-status=304")
}

// Failed returns a stale answer that may stand in for a failure, or nil.
func (v *Visit) Failed() *Answer {
	if v.wants == nil {
		return nil
	}
	if v.stored == nil || !v.stored.coversError() {
		v.cache.misses.Add(1)
		return nil
	}
	v.cache.stale.Add(1)
	return v.answer(&v.stored.head, v.stored.age(), "hit; detail=stale-if-error")
}

// Write takes a piece of the body that is being passed on.
func (v *Visit) Write(piece []byte) {
	e := v.incoming
	if e == nil {
		return
	}
	e.body = append(e.body, piece...)
	if v.cache.gathering.Add(int64(len(piece))) > v.cache.size || int64(len(e.body)) > v.cache.maxBody() {
		v.store(nil)
	}
}

// Complete stores the answer, whose body has ended as it should.
func (v *Visit) Complete() {
	if e := v.incoming; e != nil {
		e.body = slices.Clone(e.body) // without the room that it grew into
		v.store(e)
	}
}

func (v *Visit) store(e *entry) {
	if v.version == v.cache.version(v.key) {
		v.cache.update(v.key, &v.req, e)
	}
	v.Close()
}

// Close lets those who wait for this request go on. It may be called again.
func (v *Visit) Close() {
	if v.incoming != nil {
		v.cache.gathering.Add(-int64(len(v.incoming.body)))
		v.incoming = nil
	}
	v.stopLeading()
}

func (v *Visit) stopLeading() {
	if v.leading != nil {
		v.cache.endFetch(v.leading)
		v.leading = nil
	}
}

// answer is the stored body under head, or a 304 for a client that has it.
func (v *Visit) answer(head *http1.Response, age time.Duration, status string) *Answer {
	a := &Answer{Head: http1.Response{Status: head.Status, StatusText: head.StatusText}, Body: v.stored.body}
	a.Head.Length = int64(len(a.Body))
	a.Head.Fields = append(make(http1.Fields, 0, len(head.Fields)+2), head.Fields...)
	if satisfies(head, v.req.Fields) {
		a.Head.Status, a.Head.StatusText = http.StatusNotModified, []byte("304 Not Modified")
		a.Head.Fields = slices.DeleteFunc(a.Head.Fields, func(f http1.Field) bool {
			return http1.HasPrefixFold(f.Name, "Content-") && !f.Is("Content-Location")
		})
	}
	if a.Head.Bodiless() {
		a.Head.Length, a.Body = http1.Unstated, nil
	}
	if age > 0 {
		a.Head.Fields = append(a.Head.Fields, http1.Field{Name: []byte("Age"), Value: strconv.AppendInt(nil, int64(age/time.Second), 10)})
	}
	a.Head.Fields = append(a.Head.Fields, http1.Field{Name: []byte("Cache-Status"), Value: []byte("tidegate; " + status)})
	return a
}
