package cache

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidegate/tidegate/proxy/internal/http1"
)

func patient() (context.Context, context.CancelFunc) { return context.WithCancel(context.Background()) }

// origin takes a second to begin an answer, and then as long as body to end it.
type origin struct {
	t       *testing.T
	cache   *Cache
	fields  string
	body    time.Duration
	fetches atomic.Int64
}

// get returns how long it took for the answer to begin.
func (o *origin) get(fields string) time.Duration {
	began, req := time.Now(), Request{Method: "GET", Host: "h", Target: "/"}
	req.Fields, _ = http1.ParseFields(nil, []byte(fields))
	v := o.cache.Visit(req)
	defer v.Close()
	if v.Lookup(patient) != nil {
		return time.Since(began)
	}
	o.fetches.Add(1)
	time.Sleep(time.Second)
	var resp http1.Response
	if err := resp.Parse([]byte("HTTP/1.1 200 OK\n" + o.fields)); err != nil {
		o.t.Error(err)
	}
	v.Answered(&resp)
	took := time.Since(began)
	time.Sleep(o.body)
	v.Write([]byte("body"))
	v.Complete()
	return took
}

func TestEqualMissesShareOneFetch(t *testing.T) {
	const fresh = "Cache-Control: max-age=600\n"
	for name, c := range map[string]struct {
		fields  string
		body    time.Duration
		fetches int64
		longest time.Duration
	}{
		"shared":            {fresh, 0, 1, time.Second},
		"two variants":      {fresh + "Vary: Accept\n", 0, 2, 2 * time.Second},
		"private":           {"Cache-Control: private\n", 0, 20, 2 * time.Second},
		"an event stream":   {"Cache-Control: no-cache\n", time.Hour, 20, 2 * time.Second},
		"stale on arrival":  {fresh + "Age: 600\n", 0, 20, 2 * time.Second},
		"a very slow fetch": {fresh, time.Minute, 20, maxCollapse + time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				o := &origin{t: t, cache: New(1 << 20), fields: c.fields, body: c.body}
				var clients sync.WaitGroup
				for i := range 20 {
					clients.Go(func() {
						if took := o.get([]string{"Accept: a", "Accept: b"}[i%2]); took > c.longest {
							t.Errorf("a request waited %v, want at most %v", took, c.longest)
						}
					})
				}
				clients.Wait()
				if got := o.fetches.Load(); got != c.fetches {
					t.Errorf("%d fetches, want %d", got, c.fetches)
				}
			})
		})
	}
}

func TestAnAnswerExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := &origin{t: t, cache: New(1 << 20), fields: "Cache-Control: max-age=10\n"}
		o.get("")
		time.Sleep(8 * time.Second)
		early := o.get("")
		time.Sleep(time.Second) // the fetch itself took the tenth
		if late := o.get(""); early != 0 || late == 0 {
			t.Errorf("at 9s it took %v and at 10s %v, want a hit and then a fetch", early, late)
		}
	})
}

func TestAnAnswerFetchedAcrossAChangeIsNotStored(t *testing.T) {
	for name, change := range map[string]func(*Cache){
		"purge": func(c *Cache) { c.Purge("", "") },
		"PUT": func(c *Cache) {
			c.Visit(Request{Method: "PUT", Host: "h", Target: "/"}).Answered(&http1.Response{Status: 204})
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				o := &origin{t: t, cache: New(1 << 20), fields: "Cache-Control: max-age=600\n"}
				time.AfterFunc(time.Second/2, func() { change(o.cache) })
				if o.get(""); o.get("") == 0 {
					t.Error("the old answer was served")
				}
			})
		})
	}
}
