// Package metrics presents a node and its proxy to Prometheus. It reads what they count anyway, and
// only when it is scraped. No label grows with clients or paths.
package metrics

import (
	"net/http"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/tidegate/tidegate/node"
	"github.com/tidegate/tidegate/proxy"
)

// maxScrapes bounds the work that callers of an open endpoint can ask for at once.
const maxScrapes = 8

// Handler serves the metrics of the process, the node and the proxy, which may be nil.
func Handler(version string, n *node.Node, p *proxy.Proxy) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		collector{n.Region(), func(s scrape) {
			s.gauge("build_info", "The version of the program.", 1, "version", version)
		}},
		Node(n),
	)
	if p != nil {
		registry.MustRegister(Proxy(p, n.Region()))
	}
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{
		MaxRequestsInFlight: maxScrapes,
		ErrorHandling:       promhttp.ContinueOnError,
	})
}

// A collector describes nothing in advance, since its series come and go with rules, routes and peers.
type collector struct {
	region string
	read   func(scrape)
}

func (collector) Describe(chan<- *prometheus.Desc) {}
func (c collector) Collect(to chan<- prometheus.Metric) {
	c.read(scrape{to, c.region, map[string]*prometheus.Desc{}})
}

// A scrape takes samples. Their labels alternate names and values, and one metric always has the same names.
type scrape struct {
	to     chan<- prometheus.Metric
	region string // a label of every sample
	descs  map[string]*prometheus.Desc
}

func (s scrape) counter(name, help string, value uint64, labels ...string) {
	desc, values := s.describe(name, help, labels)
	s.to <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(value), values...)
}

func (s scrape) gauge(name, help string, value float64, labels ...string) {
	desc, values := s.describe(name, help, labels)
	s.to <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, values...)
}

func (s scrape) flag(name, help string, holds bool, labels ...string) {
	var value float64
	if holds {
		value = 1
	}
	s.gauge(name, help, value, labels...)
}

func (s scrape) histogram(name, help string, h proxy.Histogram, labels ...string) {
	desc, values := s.describe(name, help, labels)
	s.to <- prometheus.MustNewConstHistogram(desc, h.Count, h.Sum, h.Buckets, values...)
}

func (s scrape) describe(name, help string, labels []string) (desc *prometheus.Desc, values []string) {
	var names []string
	for pair := range slices.Chunk(labels, 2) {
		names, values = append(names, pair[0]), append(values, validLabel(pair[1]))
	}
	if s.descs[name] == nil {
		s.descs[name] = prometheus.NewDesc("tidegate_"+name, help, names, prometheus.Labels{"region": s.region})
	}
	return s.descs[name], values
}

// validLabel is for plans, which a trusted proxy may name with any bytes.
func validLabel(value string) string { return strings.ToValidUTF8(value, "\uFFFD") }
