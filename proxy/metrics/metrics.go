// Package metrics presents a node and its proxy to Prometheus. It reads what they count anyway, and
// only when it is scraped. No label grows with clients or paths.
package metrics

import (
	"net/http"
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

func (collector) Describe(chan<- *prometheus.Desc)      {}
func (c collector) Collect(to chan<- prometheus.Metric) { c.read(scrape{to, c.region}) }

// A scrape takes samples. Their labels alternate names and values.
type scrape struct {
	to     chan<- prometheus.Metric
	region string // a label of every sample
}

func (s scrape) counter(name, help string, value uint64, labels ...string) {
	s.to <- prometheus.MustNewConstMetric(s.describe(name, help, labels), prometheus.CounterValue, float64(value))
}

func (s scrape) gauge(name, help string, value float64, labels ...string) {
	s.to <- prometheus.MustNewConstMetric(s.describe(name, help, labels), prometheus.GaugeValue, value)
}

func (s scrape) flag(name, help string, holds bool, labels ...string) {
	var value float64
	if holds {
		value = 1
	}
	s.gauge(name, help, value, labels...)
}

func (s scrape) histogram(name, help string, h proxy.Histogram, labels ...string) {
	s.to <- prometheus.MustNewConstHistogram(s.describe(name, help, labels), h.Count, h.Sum, h.Buckets)
}

func (s scrape) describe(name, help string, labels []string) *prometheus.Desc {
	values := prometheus.Labels{"region": s.region}
	for i := 0; i < len(labels); i += 2 {
		values[labels[i]] = validLabel(labels[i+1])
	}
	return prometheus.NewDesc("tidegate_"+name, help, nil, values)
}

// validLabel is for plans, which a trusted proxy may name with any bytes.
func validLabel(value string) string { return strings.ToValidUTF8(value, "\uFFFD") }
