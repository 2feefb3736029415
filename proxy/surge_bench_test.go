package proxy

import (
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// BenchmarkSurge sends five times what an upstream can take through real sockets,
// then halves its workers, then lets the surge end. Run it with -benchtime 1x.
func BenchmarkSurge(b *testing.B) {
	const (
		workers  = 16
		work     = 100 * time.Millisecond
		capacity = workers * float64(time.Second/work)
	)
	busy := make(chan struct{}, workers)
	r := start(b, setup{
		node: trusting, rules: plansByHeader + "rules: [{name: a, key: consumer, limit: unlimited}]", route: "max_in_flight: auto, priority: [pro]",
		upstream: newApp(b, func(http.ResponseWriter, *http.Request) {
			busy <- struct{}{}
			time.Sleep(work)
			<-busy
		}).URL,
	})
	r.client.Transport.(*http.Transport).MaxIdleConnsPerHost = 2000

	calm := offer(r, 0.3*capacity, 0.2*capacity, 10*time.Second)
	surge := offer(r, 5*capacity, 0.2*capacity, 20*time.Second)
	for range workers / 2 {
		go func() { busy <- struct{}{} }()
	}
	halved := offer(r, 5*capacity, 0.2*capacity, 20*time.Second)
	for range workers / 2 {
		<-busy
	}
	offer(r, 0.6*capacity, 0.2*capacity, 10*time.Second)
	after := offer(r, 0.6*capacity, 0.2*capacity, 5*time.Second)

	b.ReportMetric(0, "ns/op")
	b.ReportMetric(surge.goodput/capacity, "surge-goodput")
	b.ReportMetric(surge.p99()/calm.p99(), "surge-p99")
	b.ReportMetric(halved.goodput/(capacity/2), "halved-goodput")
	b.ReportMetric(halved.p99()/calm.p99(), "halved-p99")
	b.ReportMetric(after.p99()/calm.p99(), "after-p99")
	b.ReportMetric(float64(after.failed.Load()), "after-failed")
}

// stretch is what came of the requests that one call of offer sent.
type stretch struct {
	goodput  float64 // a second
	failed   atomic.Int64
	requests sync.WaitGroup

	mu  sync.Mutex
	top []float64 // the top plan's latencies; an hour for a failure
}

// offer sends so many requests a second, some of them on the top plan, whatever the answers.
func offer(r *rig, rate, topRate float64, length time.Duration) *stretch {
	s, began, passed := &stretch{}, time.Now(), r.route().Responses[1]
	for i := 0.0; i < rate*length.Seconds(); i++ {
		time.Sleep(time.Until(began.Add(time.Duration(i / rate * float64(time.Second)))))
		plan := "free"
		if int(i*topRate/rate) != int((i+1)*topRate/rate) {
			plan = "pro"
		}
		s.requests.Go(func() { s.send(r, plan) })
	}
	s.goodput = float64(r.route().Responses[1]-passed) / time.Since(began).Seconds()
	return s
}

func (s *stretch) send(r *rig, plan string) {
	sent := time.Now()
	status := r.get("/", "X-User: a", "X-Plan: "+plan).status
	latency := time.Since(sent)
	if status != http.StatusOK {
		s.failed.Add(1)
		latency = time.Hour
	}
	if plan == "pro" {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.top = append(s.top, latency.Seconds())
	}
}

func (s *stretch) p99() float64 {
	s.requests.Wait()
	slices.Sort(s.top)
	return s.top[len(s.top)*99/100]
}
