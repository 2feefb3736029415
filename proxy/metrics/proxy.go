package metrics

import (
	"strconv"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tidegate/tidegate/proxy"
)

// Proxy collects a proxy's connections, routes, upstreams, queues and caches.
func Proxy(p *proxy.Proxy, region string) prometheus.Collector {
	return collector{region, func(s scrape) {
		stats := p.Stats()
		s.gauge("connections", "Open client connections.", float64(stats.Connections))
		s.counter("connections_turned_away_total", "Client connections closed because the node had its most.", stats.TurnedAway)
		s.counter("panics_total", "Requests that ended in a panic.", stats.Panics)
		s.counter("access_log_dropped_total", "Lines dropped because the access log fell behind.", stats.AccessLogDropped)
		for _, route := range stats.Routes {
			s.route(route)
		}
	}}
}

func (s scrape) route(r proxy.RouteStats) {
	for i, count := range r.Responses {
		s.counter("responses_total", "Answers to clients, refusals included.", count, "route", r.Name, "class", strconv.Itoa(i+1)+"xx")
	}
	s.histogram("upstream_latency_seconds", "From asking an upstream to the head of its answer.", r.Latency, "route", r.Name)
	for _, upstream := range r.Upstreams {
		s.upstream(upstream, "route", r.Name, "upstream", upstream.URL)
	}
	if gate := r.Gate; gate != nil {
		s.gauge("in_flight", "Requests at the route's upstreams.", float64(gate.InFlight), "route", r.Name)
		s.gauge("in_flight_limit", "The route's max_in_flight, as set or as found.", float64(gate.Limit), "route", r.Name)
		s.gauge("queued", "Requests that wait for a place in flight.", float64(gate.Queued), "route", r.Name)
		s.counter("shed_total", "Requests answered 503 for want of a place in flight.", gate.Shed, "route", r.Name)
	}
	if cache := r.Cache; cache != nil {
		s.gauge("cache_bytes", "The size of what the route's cache holds.", float64(cache.Bytes), "route", r.Name)
		for result, count := range map[string]uint64{
			"hit": cache.Hits, "miss": cache.Misses, "revalidated": cache.Revalidated, "stale": cache.Stale, "bypassed": cache.Bypassed,
		} {
			s.counter("cache_requests_total", "What the route's cache made of requests.", count, "route", r.Name, "result", result)
		}
	}
}

func (s scrape) upstream(u proxy.UpstreamStats, labels ...string) {
	s.flag("upstream_healthy", "Whether the upstream is taken to be healthy.", u.Healthy, labels...)
	s.counter("upstream_errors_total", "Connection errors, time-outs, and answers of 502, 503 and 504.", u.Errors, labels...)
	s.gauge("upstream_idle_connections", "Connections kept for the next request.", float64(u.Idle), labels...)
	if u.Breaker != "" {
		s.flag("breaker_open", "Whether the upstream's breaker is open or half open.", u.Breaker != "closed", labels...)
	}
}
