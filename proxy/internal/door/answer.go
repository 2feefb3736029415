package door

import (
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/valyala/fasthttp"
)

// Problem answers with an error of tidegate's own, as RFC 9457 describes.
func Problem(ctx *fasthttp.RequestCtx, status int, detail string) {
	ctx.SetStatusCode(status)
	ctx.SetContentType("application/problem+json")
	_ = json.NewEncoder(ctx).Encode(struct { // writing to memory cannot fail
		Title  string `json:"title"`
		Status int    `json:"status"`
		Detail string `json:"detail"`
	}{http.StatusText(status), status, detail})
}

// Unavailable answers 503, and says when to try again.
func Unavailable(ctx *fasthttp.RequestCtx, retryAfter time.Duration, detail string) {
	Problem(ctx, fasthttp.StatusServiceUnavailable, detail)
	seconds := max(1, (retryAfter+time.Second-1)/time.Second)
	ctx.Response.Header.Set("Retry-After", strconv.Itoa(int(seconds)))
}

// BadRequest answers a request that could not be read. The connection is
// closed, because where the next request would begin is not known.
func BadRequest(ctx *fasthttp.RequestCtx, cause error) {
	status := fasthttp.StatusBadRequest
	switch {
	case errors.Is(cause, errHeadTooLarge):
		status = fasthttp.StatusRequestHeaderFieldsTooLarge
	case errors.Is(cause, ErrSlowClient):
		status = fasthttp.StatusRequestTimeout
	}
	Problem(ctx, status, cause.Error())
	ctx.SetConnectionClose()
}

// Drop closes the connection with nothing more said.
func Drop(ctx *fasthttp.RequestCtx) {
	c := ConnOf(ctx)
	c.Answered()
	c.unread = false
	ctx.SetConnectionClose()
}
