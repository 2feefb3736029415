package proxy

import (
	"time"

	"github.com/valyala/fasthttp"

	"github.com/tidegate/tidegate/node"
	"github.com/tidegate/tidegate/proxy/internal/accesslog"
	"github.com/tidegate/tidegate/proxy/internal/cache"
	"github.com/tidegate/tidegate/proxy/internal/door"
	"github.com/tidegate/tidegate/proxy/internal/http1"
	"github.com/tidegate/tidegate/proxy/internal/sock"
	"github.com/tidegate/tidegate/proxy/internal/surge"
	"github.com/tidegate/tidegate/proxy/internal/upstream"
)

// statusGone is logged, as nginx does, for a request that got no answer.
const statusGone = 499

// exchange is one request and its answer. Exchanges are reused with their
// buffers, so a request allocates nothing.
type exchange struct {
	proxy    *Proxy
	req      door.Request
	decision node.Decision
	question []byte // the request as the upstream gets it
	resp     http1.Response
	out      []byte // answer that is not sent yet

	readPatience, writePatience sock.Patience // bound once, which allocates

	progress
}

// progress is the part of an exchange that starts afresh with each request.
type progress struct {
	ctx    *fasthttp.RequestCtx
	client *door.Conn
	route  *route

	// What the request holds, until release.
	decided  bool
	visit    *cache.Visit
	inFlight bool
	ticket   surge.Ticket
	upstream *upstream.Conn
	upload   *upload

	began, asked time.Duration // by the clock
	status       int           // 0 unless the answer is sent past fasthttp
	chunked      bool          // towards the client
	bodyBytes    int64
}

var epoch = time.Now()

// clock is cheaper to read than the time of day.
func clock() time.Duration { return time.Since(epoch) }

func newExchange(p *Proxy) *exchange {
	x := &exchange{proxy: p}
	x.readPatience, x.writePatience = x.awaitAnswer, x.awaitRoom
	return x
}

func (p *Proxy) handle(ctx *fasthttp.RequestCtx) {
	x := p.exchangeOf(ctx)
	defer x.end()
	if x.decided || (x.findRoute() && x.readKeyedBody() && x.admit()) {
		x.forward()
	}
}

// expect decides before a client is told to send its body, unless the decision
// needs that body. An admitted exchange is then held for handle.
func (p *Proxy) expect(ctx *fasthttp.RequestCtx) bool {
	x := p.exchangeOf(ctx)
	defer x.end()
	if !x.findRoute() || (p.node.BodyLimit(&x.req.Request) == 0 && !x.admit()) {
		return false
	}
	x.client.Held = x
	return true
}

func (p *Proxy) exchangeOf(ctx *fasthttp.RequestCtx) *exchange {
	client := door.ConnOf(ctx)
	if x, held := client.Held.(*exchange); held {
		client.Held = nil
		return x
	}
	x := p.exchanges.Get().(*exchange)
	x.ctx, x.client = ctx, client
	if p.accessLog != nil {
		x.began = clock()
	}
	return x
}

// findRoute, like the steps after it, is false if it has answered the request.
func (x *exchange) findRoute() bool {
	if err := x.req.Load(x.ctx); err != nil {
		door.BadRequest(x.ctx, err)
		return false
	}
	if x.isHealthCheck() {
		x.answerHealth()
		return false
	}
	if x.asksForLimits() {
		x.answerLimits()
		return false
	}
	routes := *x.proxy.routes.Load()
	for i := range routes {
		if r := &routes[i]; r.match.Matches(&x.req.Request) {
			x.route = r
			return true
		}
	}
	door.Problem(x.ctx, fasthttp.StatusNotFound, "no route matches this request")
	return false
}

func (x *exchange) isHealthCheck() bool {
	return x.proxy.healthPath != "" && string(x.req.Path) == x.proxy.healthPath
}

func (x *exchange) answerHealth() {
	switch {
	case x.proxy.server.Draining():
		door.Unavailable(x.ctx, 0, "the node is stopping")
	case !x.proxy.node.Ready():
		door.Unavailable(x.ctx, 0, "the node is not ready")
	default:
		x.ctx.SuccessString("text/plain", "ok\n")
	}
}

// readKeyedBody reads the start of the body if a rule finds its key there.
func (x *exchange) readKeyedBody() bool {
	return x.req.BodyEnded() || x.readBody(x.proxy.node.BodyLimit(&x.req.Request))
}

func (x *exchange) readBody(limit int) bool {
	err := x.req.ReadBody(x.ctx, limit)
	if err != nil {
		door.BadRequest(x.ctx, err)
	}
	return err == nil
}

func (x *exchange) admit() bool {
	x.proxy.node.Decide(&x.req.Request, &x.decision)
	x.decided = true
	return door.Enforce(x.ctx, &x.decision)
}

// release gives back all that the request holds. It may be called again.
func (x *exchange) release() {
	x.dropUpstream()
	x.leaveGate()
	if x.visit != nil {
		x.visit.Close()
	}
	if x.decided {
		x.decision.Done()
	}
}

func (x *exchange) dropUpstream() {
	if x.upload != nil {
		x.upload.stop()
	}
	if x.upstream != nil {
		x.upstream.Close()
	}
	x.upload, x.upstream = nil, nil
}

func (x *exchange) leaveGate() {
	if x.inFlight {
		x.inFlight = false
		x.route.gate.Leave()
	}
}

// Close ends an exchange whose connection closed while it was held.
func (x *exchange) Close() error {
	x.release()
	return nil
}

// end is deferred by every step that fasthttp calls, so it runs after a panic too.
func (x *exchange) end() {
	if x.client.Held != nil {
		return
	}
	x.release()
	x.record()
	x.progress = progress{}
	x.proxy.exchanges.Put(x)
}

func (x *exchange) record() {
	if x.status == 0 {
		x.status, x.bodyBytes = x.ctx.Response.StatusCode(), int64(len(x.ctx.Response.Body()))
		if x.client.Muted() {
			x.status = statusGone
		}
	}
	if x.route != nil {
		x.route.counters.answered(x.status)
	}
	if x.proxy.accessLog == nil || x.isHealthCheck() {
		return
	}
	req := &x.req
	entry := accesslog.Entry{
		Duration: clock() - x.began, Status: x.status, Bytes: x.bodyBytes,
		Client: req.Addr, Method: req.Method, Host: req.Host, Path: req.Path, UserAgent: req.Header("User-Agent"),
		Consumer: req.Consumer, Plan: req.Plan,
	}
	if x.route != nil {
		entry.Route = x.route.name
	}
	x.proxy.accessLog.Add(&entry)
}
