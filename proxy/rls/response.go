package rls

import (
	"math"
	"slices"
	"time"

	"google.golang.org/grpc/mem"

	"github.com/tidegate/tidegate/node"
)

// respond renders the decision as a RateLimitResponse, which gRPC keeps until it is sent.
//
// Whatever is not admitted is OVER_LIMIT, since Envoy takes an error for leave to go on.
func (c *call) respond() mem.SliceBuffer {
	d, m := &c.decision, &c.response
	*m = (*m)[:0]
	m.addNumber(responseCode, code(d.Allowed()))
	for i := range c.items {
		standing, limited := d.Item(i)
		status := m.open(responseStatus)
		m.addNumber(statusCode, code(standing.Allowed))
		if limited {
			m.addStanding(&standing)
		}
		m.close(status)
	}
	for _, h := range d.Headers() {
		header := m.open(responseHeader)
		m.addBytes(pairKey, h.Name)
		m.addBytes(pairValue, h.Value)
		m.close(header)
	}
	if !d.Allowed() {
		m.addBytes(responseBody, d.Body())
	}
	return mem.SliceBuffer(slices.Clone(*m))
}

func code(allowed bool) uint64 {
	if allowed {
		return codeOK
	}
	return codeOverLimit
}

func (m *message) addStanding(s *node.Standing) {
	limit := m.open(statusLimit)
	unit, multiplier := unitOf(s.Period)
	m.addNumber(limitCount, uint64(min(s.Limit, math.MaxUint32)))
	m.addNumber(limitUnit, unit)
	m.addString(limitName, s.Rule)
	if multiplier > 1 {
		wrapper := m.open(limitMultiplier)
		m.addNumber(wrapperValue, multiplier)
		m.close(wrapper)
	}
	m.close(limit)

	m.addNumber(statusRemaining, uint64(min(s.Remaining, math.MaxUint32)))
	reset := m.open(statusReset)
	m.addNumber(durationSeconds, uint64((max(s.Reset, 0)+time.Second-1)/time.Second)) // Envoy drops a fraction
	m.close(reset)
}

// unitOf finds the longest unit that divides a period. It is 0, UNKNOWN, if none does.
func unitOf(period time.Duration) (unit, multiplier uint64) {
	for u, length := range units {
		if length > units[unit] && period%length == 0 {
			unit, multiplier = uint64(u), uint64(period/length)
		}
	}
	return unit, multiplier
}
