package upstream

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"time"
)

// watch starts the host's background work, which lasts as long as ctx.
func (h *host) watch(ctx context.Context) {
	go every(ctx, sweepEvery, func(context.Context) { h.idle.sweep() })
	go every(ctx, time.Second, h.reconnect)
	go every(ctx, h.config.ResolveEvery, func(ctx context.Context) {
		if err := h.resolve(ctx); err != nil {
			h.log.Warn("cannot resolve the upstream's name", "error", err)
		}
	})
	if h.config.HealthPath != "" {
		check := h.healthCheck()
		go every(ctx, h.config.HealthInterval, check)
	}
}

func every(ctx context.Context, interval time.Duration, do func(context.Context)) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			limited, cancel := context.WithTimeout(ctx, connectTimeout)
			do(limited)
			cancel()
		}
	}
}

// reconnect finds out whether an unreachable host is back, perhaps at a new
// address, so that no request has to.
func (h *host) reconnect(ctx context.Context) {
	if h.unreachable.Load() {
		_ = h.resolve(ctx) // the last addresses are still worth a try
		if c := (&Conn{host: h}); c.dial() == nil {
			c.Close()
		}
	}
}

// healthCheck returns one round of checking. Two failures in a row take the
// host out of turn, and one success brings it back.
func (h *host) healthCheck() func(context.Context) {
	transport := &http.Transport{
		DialContext:       func(ctx context.Context, _, _ string) (net.Conn, error) { return h.dial(ctx) },
		TLSClientConfig:   h.tls,
		DisableKeepAlives: true,
	}
	failures := 0
	return func(ctx context.Context) {
		err := h.askHealth(ctx, transport)
		if failures++; err == nil {
			failures = 0
		}
		switch failing := failures >= 2; {
		case h.failingChecks.Swap(failing) == failing:
		case failing:
			h.log.Warn("upstream fails its health check", "error", err)
		default:
			h.log.Info("upstream passes its health check again")
		}
	}
}

func (h *host) askHealth(ctx context.Context, transport *http.Transport) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, h.url.String()+h.config.HealthPath, nil)
	if err != nil {
		return err
	}
	req.Host = cmp.Or(h.config.HostHeader, req.Host)
	req.Header.Set("User-Agent", "tidegate-health")
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode >= http.StatusBadRequest {
		return fmt.Errorf("status %d", resp.StatusCode)
	}
	return nil
}
