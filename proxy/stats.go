package proxy

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/tidegate/tidegate/proxy/internal/cache"
	"github.com/tidegate/tidegate/proxy/internal/door"
	"github.com/tidegate/tidegate/proxy/internal/surge"
	"github.com/tidegate/tidegate/proxy/internal/upstream"
)

// Stats are the proxy's counters. A route's start again when a reload changes it.
type Stats struct {
	ServerStats
	AccessLogDropped uint64 // lines
	Routes           []RouteStats
}

// RouteStats describe one route.
type RouteStats struct {
	Name      string
	Responses [5]uint64 // 1xx to 5xx, refusals included
	Latency   Histogram // from asking an upstream to the head of its answer
	Upstreams []UpstreamStats
	Gate      *GateStats  // nil without MaxInFlight
	Cache     *CacheStats // nil without a cache
}

type (
	// ServerStats describe the clients' connections.
	ServerStats = door.Stats
	// UpstreamStats describe one upstream.
	UpstreamStats = upstream.Stats
	// GateStats describe a route's requests in flight and its queue.
	GateStats = surge.Stats
	// CacheStats describe a route's cache.
	CacheStats = cache.Stats
)

// Histogram counts durations in seconds, in the form that Prometheus takes.
type Histogram struct {
	Count   uint64
	Sum     float64
	Buckets map[float64]uint64 // how many took at most so long
}

var latencyBounds = [...]time.Duration{
	time.Millisecond, 2500 * time.Microsecond, 5 * time.Millisecond, 10 * time.Millisecond, 25 * time.Millisecond,
	50 * time.Millisecond, 100 * time.Millisecond, 250 * time.Millisecond, 500 * time.Millisecond,
	time.Second, 2500 * time.Millisecond, 5 * time.Second, 10 * time.Second, 30 * time.Second,
}

type counters struct {
	responses    [5]atomic.Uint64
	microseconds atomic.Int64
	latencies    [len(latencyBounds) + 1]atomic.Uint64
}

func (c *counters) answered(status int) { c.responses[min(status/100, 5)-1].Add(1) }

func (c *counters) took(d time.Duration) {
	bucket, _ := slices.BinarySearch(latencyBounds[:], d)
	c.latencies[bucket].Add(1)
	c.microseconds.Add(d.Microseconds())
}

func (c *counters) histogram() Histogram {
	h := Histogram{Sum: float64(c.microseconds.Load()) / 1e6, Buckets: map[float64]uint64{}}
	for i, bound := range latencyBounds {
		h.Count += c.latencies[i].Load()
		h.Buckets[bound.Seconds()] = h.Count
	}
	h.Count += c.latencies[len(latencyBounds)].Load()
	return h
}

// Stats returns the present values.
func (p *Proxy) Stats() Stats {
	stats := Stats{ServerStats: p.server.Stats()}
	if p.accessLog != nil {
		stats.AccessLogDropped = p.accessLog.Dropped()
	}
	for _, r := range *p.routes.Load() {
		stats.Routes = append(stats.Routes, r.stats())
	}
	return stats
}

func (r route) stats() RouteStats {
	stats := RouteStats{Name: r.name, Latency: r.counters.histogram(), Upstreams: r.pool.Stats()}
	for class := range stats.Responses {
		stats.Responses[class] = r.counters.responses[class].Load()
	}
	if r.gate != nil {
		stats.Gate = new(r.gate.Stats())
	}
	if r.cache != nil {
		stats.Cache = new(r.cache.Stats())
	}
	return stats
}
