package check

import (
	"errors"
	"strconv"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/tidegate/tidegate/node"
	"github.com/tidegate/tidegate/proxy/access"
	"github.com/tidegate/tidegate/proxy/internal/door"
)

const maxBody = 1 << 20

func (c *call) serveAPI(refund bool) {
	token := c.req.Header(TokenHeader)
	if token == nil {
		token = access.Bearer(c.req.Header("Authorization"))
	}
	if !c.admits(token) || !c.readBody() {
		return
	}
	err := c.question.parse(c.req.Body, refund)
	if err == nil {
		err = c.node.Check(c.question.items, &c.decision)
	}
	switch {
	case errors.Is(err, node.ErrUnknownRule):
		door.Problem(c.ctx, fasthttp.StatusNotFound, err.Error())
	case err != nil:
		door.Problem(c.ctx, fasthttp.StatusBadRequest, err.Error())
	case door.Await(c.ctx, &c.decision):
		c.sendAnswer()
	}
}

// readBody answers a request that has no fit body, and then returns false.
func (c *call) readBody() bool {
	const tooLarge = "the body is larger than 1 MiB"
	switch {
	case !c.ctx.IsPost():
		door.Problem(c.ctx, fasthttp.StatusMethodNotAllowed, "use POST, with a JSON body")
		c.ctx.Response.Header.Set("Allow", fasthttp.MethodPost)
	case c.access.Token == "" && c.req.Header("Origin") != nil:
		// Any page could post to a port that trusts the address of its reader's browser.
		door.Problem(c.ctx, fasthttp.StatusForbidden, "a web page may not call this port unless the port has a token")
	case c.req.Head.Length > maxBody:
		door.Problem(c.ctx, fasthttp.StatusRequestEntityTooLarge, tooLarge)
	default:
		if err := c.req.ReadBody(c.ctx, maxBody+1); err != nil {
			door.BadRequest(c.ctx, err)
		} else if len(c.req.Body) > maxBody {
			door.Problem(c.ctx, fasthttp.StatusRequestEntityTooLarge, tooLarge)
		} else {
			return true
		}
	}
	return false
}

func (c *call) sendAnswer() {
	d := &c.decision
	standing, limited := d.Standing()
	standing.Allowed, standing.RetryAfter = d.Allowed(), d.RetryAfter()
	b := appendStanding(c.answer[:0], &standing, limited)
	b = append(append(append(b, `,"outcome":"`...), d.Outcome.String()...), '"')
	if c.question.batch {
		b = c.appendItems(b)
	}
	c.answer = append(b, "}\n"...)

	if d.OverLimit() {
		c.ctx.SetStatusCode(fasthttp.StatusTooManyRequests) // a rule's own response is for clients
	} else {
		c.ctx.SetStatusCode(d.Status())
	}
	door.SetHeaders(c.ctx, d.Headers())
	c.ctx.SetContentType("application/json")
	c.ctx.SetBody(c.answer)
}

func (c *call) appendItems(b []byte) []byte {
	b = append(b, `,"checks":[`...)
	for i := range c.question.items {
		if i > 0 {
			b = append(b, ',')
		}
		standing, limited := c.decision.Item(i)
		b = append(appendStanding(b, &standing, limited), '}')
	}
	return append(b, ']')
}

// appendStanding leaves the object open. A rule's name needs no escapes.
func appendStanding(b []byte, s *node.Standing, limited bool) []byte {
	b = strconv.AppendBool(append(b, `{"allowed":`...), s.Allowed)
	if limited {
		b = append(append(b, `,"rule":"`...), s.Rule...)
		b = strconv.AppendInt(append(b, `","limit":`...), s.Limit, 10)
		b = strconv.AppendInt(append(b, `,"remaining":`...), s.Remaining, 10)
		b = appendMilliseconds(append(b, `,"reset_after_ms":`...), s.Reset)
	} else {
		b = append(b, `,"rule":null,"limit":null,"remaining":null,"reset_after_ms":null`...)
	}
	if b = append(b, `,"retry_after_ms":`...); !s.Allowed && s.RetryAfter == 0 {
		return append(b, "null"...) // no wait would help
	}
	return appendMilliseconds(b, s.RetryAfter)
}

// appendMilliseconds rounds up, so that a caller that waits as told gets in.
func appendMilliseconds(b []byte, d time.Duration) []byte {
	return strconv.AppendInt(b, (d + time.Millisecond - 1).Milliseconds(), 10)
}
