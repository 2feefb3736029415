// Package cache is a shared HTTP cache, as RFC 9111 describes one. It stores
// only what an upstream says may be stored, and never guesses at freshness.
package cache

import (
	"hash/maphash"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/maypok86/otter/v2"
)

const (
	maxBody     = 8 << 20
	maxVariants = 16
	// overhead stands for the structures around a key or an entry.
	overhead = 400
)

// Cache holds answers up to a number of bytes.
type Cache struct {
	size      int64
	resources *otter.Cache[key, *resource]
	gathering atomic.Int64 // bytes of answers that are on their way in

	// An answer that was fetched across a purge, or a change of its URL, is not stored.
	purges  atomic.Uint64
	changes [1024]atomic.Uint64 // by the hash of a key
	seed    maphash.Seed

	mu      sync.Mutex
	fetches map[fetch]*progress

	hits, misses, revalidated, stale, bypassed atomic.Uint64
}

type key struct {
	host, target string
	via          string // the scheme and host that the upstream is told of
}

// resource is what is known of one URL. It is replaced, never changed.
type resource struct {
	variants []*entry // newest first
	unshared bool     // its last answer was of no use to other requests, so none waits for another
}

// New returns an empty cache of that size in bytes.
func New(size int64) *Cache {
	return &Cache{
		size:    size,
		seed:    maphash.MakeSeed(),
		fetches: map[fetch]*progress{},
		resources: otter.Must(&otter.Options[key, *resource]{
			MaximumWeight: uint64(size),
			Weigher:       weigh,
			Executor:      func(evict func()) { evict() }, // at once, so that the size is a real bound
		}),
	}
}

func weigh(k key, r *resource) uint32 {
	bytes := overhead + len(k.host) + len(k.target) + len(k.via)
	for _, e := range r.variants {
		bytes += e.weight()
	}
	return uint32(bytes)
}

func (c *Cache) changesOf(k key) *atomic.Uint64 {
	return &c.changes[maphash.Comparable(c.seed, k)%uint64(len(c.changes))]
}

func (c *Cache) version(k key) uint64 { return c.purges.Load() + c.changesOf(k).Load() }

// update replaces the variant that req selects with e, which may be nil.
func (c *Cache) update(k key, req *Request, e *entry) {
	c.resources.Compute(k, func(old *resource, found bool) (*resource, otter.ComputeOp) {
		next := &resource{unshared: e == nil || e.stale()}
		if e != nil {
			next.variants = []*entry{e}
		}
		if found {
			for _, other := range old.variants {
				if len(next.variants) < maxVariants && !(other.selectedBy(req) && other.mayServe(req)) {
					next.variants = append(next.variants, other)
				}
			}
		}
		return next, otter.WriteOp
	})
}

func (r *resource) find(req *Request) *entry {
	i := slices.IndexFunc(r.variants, func(e *entry) bool { return e.selectedBy(req) && e.mayServe(req) })
	if i < 0 {
		return nil
	}
	return r.variants[i]
}

// Purge removes the answers for a host, with any port, whose path and query
// start with prefix, and returns how many there were. "" stands for any.
func (c *Cache) Purge(host, prefix string) (removed int) {
	c.purges.Add(1)
	for k, r := range c.resources.All() {
		name := (&url.URL{Host: k.host}).Hostname()
		if (host == "" || strings.EqualFold(host, k.host) || strings.EqualFold(host, name)) && strings.HasPrefix(k.target, prefix) {
			c.resources.Invalidate(k)
			removed += len(r.variants)
		}
	}
	return removed
}

// Stats describe a cache. Each request is counted under one outcome.
type Stats struct {
	Bytes       uint64
	Hits        uint64
	Misses      uint64
	Revalidated uint64 // served after the upstream answered 304
	Stale       uint64 // served because the upstream failed
	Bypassed    uint64 // of a kind that is never cached
}

// Stats returns the present values.
func (c *Cache) Stats() Stats {
	return Stats{
		Bytes: c.resources.WeightedSize(), Hits: c.hits.Load(), Misses: c.misses.Load(),
		Revalidated: c.revalidated.Load(), Stale: c.stale.Load(), Bypassed: c.bypassed.Load(),
	}
}
