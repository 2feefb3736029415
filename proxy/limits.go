package proxy

import (
	"encoding/json"

	"github.com/valyala/fasthttp"

	"github.com/tidegate/tidegate/proxy/internal/door"
)

func (x *exchange) asksForLimits() bool {
	return x.proxy.limitsPath != "" && string(x.req.Path) == x.proxy.limitsPath
}

// answerLimits tells a client its own limits.
func (x *exchange) answerLimits() {
	if !x.ctx.IsGet() && !x.ctx.IsHead() {
		door.Problem(x.ctx, fasthttp.StatusMethodNotAllowed, "ask for your limits with GET")
		x.ctx.Response.Header.Set("Allow", "GET, HEAD")
		return
	}
	x.ctx.Response.Header.Set("Cache-Control", "no-store")
	limits, ok := x.proxy.node.Limits(&x.req.Request, &x.decision)
	if !ok {
		door.Enforce(x.ctx, &x.decision)
		return
	}
	x.ctx.SetContentType("application/json")
	_ = json.NewEncoder(x.ctx).Encode(limits) // writing to memory cannot fail
}
