package proxy

import (
	"io"
	"net"
	"sync/atomic"
	"time"

	"github.com/tidegate/tidegate/proxy/internal/http1"
)

// openTunnel joins client and upstream once fasthttp has let go of the connection.
// A WebSocket keeps its rules' concurrency slots, but is no longer in flight.
func (x *exchange) openTunnel() {
	x.leaveGate()
	x.startAnswer(&x.resp)
	x.client.Held = x
	x.client.Hijack(x.ctx, func(client io.Reader) {
		x.client.Held = nil
		defer x.end()
		x.tunnel(client)
	})
}

func (x *exchange) tunnel(client io.Reader) {
	var lastSent atomic.Int64
	x.upstream.Streaming()
	x.upstream.SetPatience(func(waited time.Duration) error {
		now := clock()
		clientLeft := min(waited, x.upload.endedFor(now)) > 0
		if idle := min(waited, now-time.Duration(lastSent.Load())); clientLeft || idle >= x.route.IdleTimeout {
			return net.ErrClosed
		}
		return nil
	}, x.writePatience)

	x.startUpload(func(*upload) {
		defer x.upstream.CloseWrite()
		for buffer := make([]byte, 4<<10); ; {
			n, readErr := client.Read(buffer)
			lastSent.Store(int64(clock()))
			if _, err := x.upstream.Write(buffer[:n]); err != nil || readErr != nil {
				return
			}
			if n == len(buffer) && n < 64<<10 { // most tunnels are quiet, and stay small
				buffer = make([]byte, 4*n)
			}
		}
	})
	x.upstream.StartBody(http1.Unstated)
	_ = x.relayBody() // however it ends, both sides are closed
}
