package upstream

import (
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/sony/gobreaker/v2"
)

// OpenError is the refusal of a circuit breaker.
type OpenError struct{ RetryAfter time.Duration }

func (*OpenError) Error() string { return "the upstream is failing, and is being left to recover" }

// errNoVerdict ends a request that says nothing about its upstream.
var errNoVerdict = errors.New("no verdict")

// breaker opens after so many failures in a row. When its time is up, one
// request at a time probes the upstream.
type breaker struct {
	*gobreaker.TwoStepCircuitBreaker[struct{}]
	probeAt atomic.Pointer[time.Time]
}

func newBreaker(failures int, openFor time.Duration, log *slog.Logger) *breaker {
	b := &breaker{}
	b.TwoStepCircuitBreaker = gobreaker.NewTwoStepCircuitBreaker[struct{}](gobreaker.Settings{
		Timeout:     openFor,
		ReadyToTrip: func(counts gobreaker.Counts) bool { return int(counts.ConsecutiveFailures) >= failures },
		IsExcluded:  func(err error) bool { return errors.Is(err, errNoVerdict) },
		OnStateChange: func(_ string, _, to gobreaker.State) {
			switch to {
			case gobreaker.StateOpen:
				b.probeAt.Store(new(time.Now().Add(openFor)))
				log.Warn("circuit breaker opened", "for", openFor)
			case gobreaker.StateClosed:
				log.Info("circuit breaker closed")
			}
		},
	})
	return b
}

func (b *breaker) allow() (verdict func(error), err error) {
	if verdict, err = b.Allow(); err != nil {
		return nil, &OpenError{RetryAfter: time.Until(*b.probeAt.Load())}
	}
	return verdict, nil
}

// moreTelling picks a real failure over an open breaker, and otherwise the
// breaker that is next to be probed.
func moreTelling(earlier, later error) error {
	a, earlierOpen := errors.AsType[*OpenError](earlier)
	b, laterOpen := errors.AsType[*OpenError](later)
	if earlier != nil && laterOpen && (!earlierOpen || a.RetryAfter < b.RetryAfter) {
		return earlier
	}
	return later
}
