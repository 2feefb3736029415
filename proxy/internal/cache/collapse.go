package cache

import (
	"context"
	"time"
)

// maxCollapse is the longest that a request waits for another's fetch.
const maxCollapse = 10 * time.Second

// fetch names the requests that one answer is expected to serve.
type fetch struct {
	key
	selector string
}

type progress struct {
	fetch    fetch
	done     chan struct{}
	unshared bool // once done: the answer is of no use to those who waited
}

// leadOrFollow returns the fetch under way for f, and starts it if there is none.
func (c *Cache) leadOrFollow(f fetch) (p *progress, leads bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if p := c.fetches[f]; p != nil {
		return p, false
	}
	p = &progress{fetch: f, done: make(chan struct{})}
	c.fetches[f] = p
	return p, true
}

func (c *Cache) endFetch(p *progress) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.fetches, p.fetch)
	close(p.done)
}

// wait reports whether the fetch ended in time, and may have stored an answer.
func (p *progress) wait(watch func() (context.Context, context.CancelFunc)) bool {
	ctx, cancel := watch()
	defer cancel()
	select {
	case <-p.done:
		return !p.unshared
	case <-ctx.Done():
	case <-time.After(maxCollapse):
	}
	return false
}
