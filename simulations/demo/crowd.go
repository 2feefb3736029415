package demo

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/valyala/fasthttp"
)

// crowdRules are for the crowd, and follow the demo's own in its file.
const crowdRules = `  - name: search
    match: {path: /search}
    key: header:X-Client
    limit: 300/minute
    burst: 60
  - name: exports           # never over, whatever the network does
    match: {path: /exports}
    key: header:X-Client
    limit: 30/minute
    algorithm: sliding-window
    consistency: strict
  - name: profiles          # names and counts stay in their region
    match: {path: /profiles}
    key: header:X-Client
    limit: 200/minute
    algorithm: sliding-window
    scope: region
`

// A bystander is a client that is no part of the demo's figures. It gives the dashboard more than
// one name to show.
type bystander struct {
	name, path string
	perSecond  float64 // on average, in each region
}

var crowd = []bystander{
	{"globex", "/search", 3},
	{"initech", "/search", 1.8},
	{"hooli", "/search", 0.7},
	{"umbrella", "/exports", 0.3},
	{"initech", "/exports", 0.12},
	{"globex", "/profiles", 2.5},
}

// visit sends the bystander's requests to a region, at random times, until ctx ends.
func (b bystander) visit(ctx context.Context, s *site) {
	client := &fasthttp.Client{}
	defer client.CloseIdleConnections()
	var request fasthttp.Request
	request.Header.Set("X-Client", b.name)
	for turn := 0; ; turn++ {
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Duration(rand.ExpFloat64() / b.perSecond * float64(time.Second))):
		}
		if m := s.balance(turn); m != nil {
			request.SetRequestURI("http://" + m.proxyAddr + b.path)
			_ = client.DoTimeout(&request, nil, requestTimeout) // the nodes count what becomes of it
		}
	}
}
