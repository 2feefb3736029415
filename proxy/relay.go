package proxy

import (
	"errors"
	"io"

	"github.com/valyala/fasthttp"

	"github.com/tidegate/tidegate/node"
	"github.com/tidegate/tidegate/proxy/internal/http1"
	"github.com/tidegate/tidegate/proxy/internal/upstream"
)

// relay passes on the answer whose head has been read.
func (x *exchange) relay() {
	resp := &x.resp
	if resp.Status == fasthttp.StatusSwitchingProtocols {
		x.openTunnel()
		return
	}
	length := resp.Length
	if resp.Bodiless() || x.ctx.IsHead() {
		length = 0
	}
	x.upstream.StartBody(length)
	if x.visit != nil {
		if stored := x.visit.Answered(resp); stored != nil {
			x.keepUpstream(length == 0)
			x.serveCached(stored)
			return
		}
	}
	x.startAnswer(resp)
	if err := x.relayBody(); err != nil {
		x.breakOff(err)
		return
	}
	if x.chunked {
		x.out = http1.AppendLastChunk(x.out, x.upstream.Trailer())
	}
	if x.visit != nil {
		x.visit.Complete()
	}
	if x.upload != nil && resp.Status < fasthttp.StatusMultipleChoices && !resp.Close {
		x.finishUpload()
	}
	x.keepUpstream(length != http1.Unstated)
	x.finishAnswer()
}

// startAnswer puts the client's version of a final head in out.
func (x *exchange) startAnswer(resp *http1.Response) {
	x.client.Answered()
	x.status = resp.Status
	x.decision.Answered(resp.Status, &resp.Fields)
	own := x.decision.Headers()
	out := appendPassedFields(resp.AppendStatusLine(x.out[:0]), resp.Fields, own)
	for _, h := range own {
		out = http1.AppendField(out, h.Name, h.Value)
	}
	if names := x.decision.ExposeHeaders(); names != "" {
		out = http1.AppendField(out, "Access-Control-Expose-Headers", names)
	}
	if resp.Status == fasthttp.StatusSwitchingProtocols {
		x.out = append(out, "Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n"...)
		return
	}
	x.out = append(x.appendFraming(out, resp), "\r\n"...)
}

// appendPassedFields leaves out the upstream's rate headers if tidegate has its own.
func appendPassedFields(out []byte, fields http1.Fields, own []node.Header) []byte {
	for i := range fields {
		if f := &fields[i]; f.EndToEnd() && (len(own) == 0 || !isRateHeader(f)) {
			out = http1.AppendField(out, f.Name, f.Value)
		}
	}
	return out
}

func isRateHeader(f *http1.Field) bool {
	name := f.Name
	if http1.HasPrefixFold(name, "X-") {
		name = name[len("X-"):]
	}
	if !http1.HasPrefixFold(name, "RateLimit") {
		return false
	}
	for _, ending := range [...]string{"", "-Policy", "-Limit", "-Remaining", "-Reset"} {
		if http1.EqualFold(name[len("RateLimit"):], ending) {
			return true
		}
	}
	return false
}

// appendFraming says how the body ends, and whether the connection does.
func (x *exchange) appendFraming(out []byte, resp *http1.Response) []byte {
	request := &x.ctx.Request.Header
	hasBody := !resp.Bodiless() && !x.ctx.IsHead()
	closing := request.ConnectionClose() || x.proxy.server.Draining() || (x.upload != nil && !x.upload.received.Load())
	switch {
	case resp.Status == fasthttp.StatusNoContent:
	case resp.Length >= 0:
		out = http1.AppendFraming(out, resp.Length)
	case !hasBody:
	case request.IsHTTP11():
		out, x.chunked = http1.AppendFraming(out, http1.Chunked), true
	default:
		closing = true
	}
	if closing {
		x.ctx.SetConnectionClose()
		return append(out, "Connection: close\r\n"...)
	}
	if !request.IsHTTP11() {
		return append(out, "Connection: keep-alive\r\n"...)
	}
	return out
}

// relayInterim passes on an answer such as 103 Early Hints.
func (x *exchange) relayInterim() error {
	if x.resp.Status == fasthttp.StatusContinue || !x.ctx.Request.Header.IsHTTP11() {
		return nil
	}
	x.out = append(appendPassedFields(x.resp.AppendStatusLine(x.out[:0]), x.resp.Fields, nil), "\r\n"...)
	return x.flush()
}

// relayBody sends all that has arrived each time before it waits for more. It
// leaves the end of the body in out.
func (x *exchange) relayBody() error {
	for {
		piece, err := x.upstream.Next()
		x.pass(piece)
		if err != nil || x.upstream.Ended() {
			return err
		}
		if len(piece) > 0 {
			continue
		}
		if err := x.flush(); err != nil {
			return err
		}
		if err := x.upstream.Fill(); err != nil {
			return err
		}
	}
}

func (x *exchange) pass(piece []byte) {
	x.bodyBytes += int64(len(piece))
	if x.decision.ReadsBody() {
		_, _ = x.decision.Write(piece) // it takes anything
	}
	if x.visit != nil {
		x.visit.Write(piece)
	}
	if x.chunked {
		x.out = http1.AppendChunk(x.out, piece)
	} else {
		x.out = append(x.out, piece...)
	}
}

func (x *exchange) flush() error {
	out := x.out
	x.out = x.out[:0]
	if len(out) > 0 && x.client.Send(out) != nil {
		return upstream.ErrAbandoned
	}
	return nil
}

// keepUpstream ends the use of the upstream's connection, and keeps it for
// another request if both messages on it are known to have ended.
func (x *exchange) keepUpstream(answerEnded bool) {
	if answerEnded && !x.resp.Close && (x.upload == nil || x.upload.delivered()) {
		x.upstream.Release()
		x.upstream, x.upload = nil, nil
	}
	x.dropUpstream()
}

// finishAnswer settles before it sends the last bytes, so that a client's next
// request finds its slot free and its cost charged.
func (x *exchange) finishAnswer() {
	x.release()
	if x.flush() != nil {
		x.ctx.SetConnectionClose()
	}
}

// breakOff ends an answer part way. Closing the connection shows that it is incomplete.
func (x *exchange) breakOff(err error) {
	if x.upload != nil {
		x.upload.stop()
	}
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	if !errors.Is(err, upstream.ErrAbandoned) && (x.upload == nil || x.upload.clientErr == nil) {
		x.upstream.Report(err)
	}
	x.ctx.SetConnectionClose()
	x.finishAnswer()
}
