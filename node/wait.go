package node

import (
	"context"
	"errors"
	"time"

	"github.com/tidegate/tidegate/node/limiter"
)

// Delay is how long Wait will hold the request back so that it keeps to the rule's pace.
func (d *Decision) Delay() time.Duration {
	if d.Outcome != Waiting || d.verdict != limiter.Delayed {
		return 0
	}
	return d.delay
}

// Wait makes an Outcome of Waiting final, and does nothing with any other. It waits for a peer to
// grant a strict rule's rights, and then for the request's turn under a rule that delays. Turns are
// reserved, so requests leave in the order in which they came.
//
// If ctx ends first, or is going to, the request gets its charges back and is Unavailable.
func (d *Decision) Wait(ctx context.Context) error {
	if d.Outcome == Waiting && d.verdict == limiter.Pending {
		if err := d.awaitRights(ctx); err != nil {
			return err
		}
	}
	if d.Outcome != Waiting {
		return nil
	}
	if err := sleepWithin(ctx, d.delay-time.Duration(d.node.now()-d.now)); err != nil {
		d.Refund()
		d.Outcome = Unavailable
		return err
	}
	d.Outcome = Admitted
	return nil
}

func (d *Decision) awaitRights(ctx context.Context) error {
	limited, cancel := context.WithTimeout(ctx, limiter.MaxRightsWait)
	defer cancel()
	for d.verdict == limiter.Pending {
		select {
		case <-d.onRights():
			d.now = d.node.now()
			d.decide()
		case <-limited.Done():
			d.verdict = limiter.Unreachable
			d.conclude()
			return ctx.Err()
		}
	}
	return nil
}

// onRights returns a channel that is closed when the first pending charge is worth repeating.
func (d *Decision) onRights() <-chan struct{} {
	granted := make(chan struct{})
	for i := range d.charges {
		if c := &d.charges[i]; c.Outcome == limiter.Pending && !c.Shadow {
			d.node.limiter.OnRights(c, func() { close(granted) })
			break
		}
	}
	return granted
}

// refuseDelay turns a reserved turn into a refusal.
func (d *Decision) refuseDelay() {
	d.Refund()
	d.verdict = limiter.Refused
	for i := range d.charges {
		if c := &d.charges[i]; c.Outcome == limiter.Delayed {
			c.Outcome = limiter.Refused
		}
	}
}

// sleepWithin does not begin a sleep that ctx would cut short.
func sleepWithin(ctx context.Context, d time.Duration) error {
	if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) < d {
		return errors.Join(ctx.Err(), context.DeadlineExceeded)
	}
	return sleep(ctx, d)
}
