package door

import (
	"github.com/valyala/fasthttp"

	"github.com/tidegate/tidegate/node"
	"github.com/tidegate/tidegate/proxy/internal/http1"
)

// Enforce waits out a decision's delay, for as long as the client stays. If the
// request is not let in, it answers with the refusal and returns false.
func Enforce(ctx *fasthttp.RequestCtx, d *node.Decision) bool {
	switch {
	case !Await(ctx, d):
	case d.Allowed():
		return true
	case d.Outcome == node.Dropped:
		Drop(ctx)
	default:
		ctx.SetStatusCode(d.Status())
		SetHeaders(ctx, d.Headers())
		ctx.SetBody(d.Body())
	}
	return false
}

// Await makes a decision final. If the client leaves first, it drops the
// connection and returns false.
func Await(ctx *fasthttp.RequestCtx, d *node.Decision) bool {
	if d.Outcome != node.Waiting {
		return true
	}
	connected, cancel := ConnOf(ctx).WhileConnected()
	defer cancel()
	if d.Wait(connected) != nil && connected.Err() != nil {
		Drop(ctx)
		return false
	}
	return true
}

// SetHeaders puts a decision's headers on the response, spelt as they are.
func SetHeaders(ctx *fasthttp.RequestCtx, headers []node.Header) {
	c := ConnOf(ctx)
	for _, h := range headers {
		if h.Plain {
			c.fields = http1.AppendField(c.fields, h.Name, h.Value)
		} else {
			ctx.Response.Header.SetCanonical(h.Name, h.Value)
		}
	}
}
