package proxy

import (
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/tidegate/tidegate/proxy/internal/door"
	"github.com/tidegate/tidegate/proxy/internal/http1"
	"github.com/tidegate/tidegate/proxy/internal/upstream"
)

const (
	// A body up to smallBody is read whole before it takes a place in flight, so
	// a slow sender holds none. It then goes out in one write with the head.
	smallBody = 64 << 10

	maxInterimAnswers = 32

	// hangUpGrace lets a client that closes only its sending side get a prompt answer.
	hangUpGrace = 300 * time.Millisecond
	longWait    = 2 * time.Second
)

var (
	errShed    = errors.New("the upstream has all the requests that it can take")
	errInterim = errors.New("an interim answer is out of place")
)

// forward gets the answer to an admitted request.
func (x *exchange) forward() {
	limit := 0
	if length := x.req.Head.Length; length > 0 && length <= smallBody {
		limit = smallBody
	}
	if !x.req.BodyEnded() && !x.readBody(limit) {
		return
	}
	x.writeHead()
	if x.route.cache != nil && x.answerFromCache() {
		return
	}
	x.endHead()
	if !x.enterGate() {
		x.fail(errShed)
		return
	}
	err := x.ask()
	if err != nil && x.upload != nil {
		if x.upload.stop(); x.upload.clientErr != nil {
			door.BadRequest(x.ctx, x.upload.clientErr)
			return
		}
	}
	x.report(err)
	if err != nil {
		x.fail(err)
		return
	}
	x.relay()
}

func (x *exchange) enterGate() bool {
	if x.route.gate == nil {
		return true
	}
	x.ticket, x.inFlight = x.route.gate.Enter(x.decision.Plan, x.client.WhileConnected)
	return x.inFlight
}

// ask sends the question and reads the head of the final answer.
func (x *exchange) ask() (err error) {
	stakes := upstream.OnlyOnce
	if !x.req.BodyEnded() {
		stakes = upstream.Streamed
	} else if http1.Safe(x.req.Method) {
		stakes = upstream.Repeatable
	}
	x.asked = clock()
	if x.upstream, err = x.route.pool.Connect(stakes); err != nil {
		return err
	}
	x.upstream.SetPatience(x.readPatience, x.writePatience)
	if stakes == upstream.Streamed {
		x.startUpload(x.sendBody)
		err = x.upstream.ReadHead(&x.resp)
	} else {
		err = x.upstream.Ask(x.question, stakes, &x.resp)
	}
	for interim := 0; err == nil && x.resp.Status < fasthttp.StatusOK; interim++ {
		switching := x.resp.Status == fasthttp.StatusSwitchingProtocols
		if switching && x.wantsWebSocket() && http1.EqualFold(x.resp.Fields.Peek("Upgrade"), "websocket") {
			break
		}
		if switching || interim == maxInterimAnswers {
			return errInterim
		}
		if err = x.relayInterim(); err == nil {
			err = x.upstream.ReadHead(&x.resp)
		}
	}
	return err
}

// awaitAnswer is the patience of reads from the upstream.
func (x *exchange) awaitAnswer(waited time.Duration) error {
	now := clock()
	if now-x.asked > longWait {
		x.upstream.Streaming()
	}
	if now-x.asked > hangUpGrace && x.client.Gone() {
		return upstream.ErrAbandoned
	}
	limit := x.route.IdleTimeout
	if x.status == 0 {
		limit, waited = x.route.Timeout, now-x.asked
	}
	if x.upload != nil { // an upstream that is being sent a body owes nothing yet
		waited = min(waited, x.upload.endedFor(now))
	}
	if waited >= limit {
		return upstream.ErrTimeout
	}
	return nil
}

// awaitRoom is the patience of writes to the upstream.
func (x *exchange) awaitRoom(waited time.Duration) error {
	switch {
	case waited >= x.route.Timeout:
		return upstream.ErrTimeout
	case waited > hangUpGrace && x.client.Gone():
		return upstream.ErrAbandoned
	}
	return nil
}

// report tells the breaker, the gate and the counters how the upstream did.
func (x *exchange) report(failure error) {
	if failure == nil {
		x.route.counters.took(clock() - x.asked)
		if status := x.resp.Status; status >= fasthttp.StatusBadGateway && status <= fasthttp.StatusGatewayTimeout {
			failure = fmt.Errorf("it answered %d", status)
		}
	} else if _, open := errors.AsType[*upstream.OpenError](failure); open || errors.Is(failure, upstream.ErrAbandoned) {
		return
	}
	if x.upstream != nil {
		x.upstream.Report(failure)
	}
	if x.inFlight {
		x.route.gate.Answered(x.ticket, failure != nil)
	}
	// An automatic limit learns only from answers that begin. If streams kept
	// their places, a few could fill it and none would begin again.
	if x.route.MaxInFlight == Auto {
		x.leaveGate()
	}
}

// fail answers a request that no upstream did.
func (x *exchange) fail(err error) {
	x.dropUpstream()
	if errors.Is(err, upstream.ErrAbandoned) {
		door.Drop(x.ctx)
		return
	}
	if x.visit != nil && x.serveCached(x.visit.Failed()) {
		return
	}
	open, isOpen := errors.AsType[*upstream.OpenError](err)
	netErr, isNet := errors.AsType[net.Error](err)
	switch {
	case isOpen:
		x.shed(open.RetryAfter, err)
	case errors.Is(err, errShed):
		x.shed(time.Second, err)
	case errors.Is(err, upstream.ErrTimeout) || (isNet && netErr.Timeout()):
		x.gatewayError(fasthttp.StatusGatewayTimeout, upstream.ErrTimeout.Error())
	default:
		x.gatewayError(fasthttp.StatusBadGateway, "the upstream could not be reached, or gave no valid answer")
	}
}

// shed refuses a request that the upstream never saw, and refunds it.
func (x *exchange) shed(retryAfter time.Duration, reason error) {
	x.decision.Refund()
	door.SetHeaders(x.ctx, x.decision.FailureHeaders())
	door.Unavailable(x.ctx, retryAfter, reason.Error())
}

func (x *exchange) gatewayError(status int, detail string) {
	x.decision.Answered(status, nil)
	door.SetHeaders(x.ctx, x.decision.FailureHeaders())
	door.Problem(x.ctx, status, detail)
}
