package demo

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"
)

const (
	trafficTick    = 5 * time.Millisecond
	connections    = 8   // of the client, in each region
	backlog        = 256 // requests that may wait for a connection
	requestTimeout = 2 * time.Second
)

// A site is one region: its nodes, and the traffic that the client sends there.
type site struct {
	name    string
	members []*member

	cut                       atomic.Bool
	rate                      atomic.Int64
	admitted, refused, failed atomic.Uint64
}

func newSite(f *Fleet, name string, rate int) *site {
	s := &site{name: name}
	s.rate.Store(int64(rate))
	for i := range nodesPerRegion {
		s.members = append(s.members, &member{
			fleet: f, name: fmt.Sprintf("%s-%d", name, i+1), region: name,
			proxyAddr: loopback, adminAddr: loopback, clusterAddr: loopback,
		})
	}
	return s
}

// offer sends requests at the site's rate until ctx ends.
func (s *site) offer(ctx context.Context) {
	client := &fasthttp.Client{}
	defer client.CloseIdleConnections()
	turns := make(chan int, backlog)
	var senders sync.WaitGroup
	for range connections {
		senders.Go(func() {
			for turn := range turns {
				s.send(client, turn)
			}
		})
	}
	s.pace(ctx, turns)
	close(turns)
	senders.Wait()
}

// pace numbers the requests as they fall due. Those that this machine is too busy for are left out.
func (s *site) pace(ctx context.Context, turns chan<- int) {
	ticker := time.NewTicker(trafficTick)
	defer ticker.Stop()
	last, due, turn := time.Now(), 0.0, 0
	for {
		select {
		case <-ctx.Done():
			return
		case now := <-ticker.C:
			due = min(due+now.Sub(last).Seconds()*float64(s.rate.Load()), backlog)
			last = now
		}
		for ; due >= 1 && len(turns) < backlog; due, turn = due-1, turn+1 {
			turns <- turn
		}
	}
}

func (s *site) send(client *fasthttp.Client, turn int) {
	m := s.balance(turn)
	if m == nil {
		s.failed.Add(1)
		return
	}
	request, response := fasthttp.AcquireRequest(), fasthttp.AcquireResponse()
	defer fasthttp.ReleaseRequest(request)
	defer fasthttp.ReleaseResponse(response)
	request.SetRequestURI("http://" + m.proxyAddr + "/api/orders")
	request.Header.Set("X-Client", "acme")
	switch err := client.DoTimeout(request, response, requestTimeout); {
	case err == nil && response.StatusCode() == http.StatusOK:
		s.admitted.Add(1)
	case err == nil && response.StatusCode() == http.StatusTooManyRequests:
		s.refused.Add(1)
	default:
		s.failed.Add(1)
	}
}

// balance plays the region's load balancer: ready nodes take turns. It returns nil if there is none.
func (s *site) balance(turn int) *member {
	for i := range s.members {
		m := s.members[(turn+i)%len(s.members)]
		if l := m.life.Load(); l != nil && l.node.Ready() {
			return m
		}
	}
	return nil
}
