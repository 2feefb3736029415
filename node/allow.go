package node

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tidegate/tidegate/node/limiter"
)

// ErrRefused is wrapped by the error of a Wait that no waiting would end.
var ErrRefused = errors.New("refused")

// Allow reports whether the key may make one request under the rule now, and counts it if so. The key
// is named as in an [Item], and the error wraps ErrUnknownRule or ErrBadKey.
//
// A rule that would delay the request refuses it. Only a strict rule makes Allow wait, for one round
// trip to a peer.
func (n *Node) Allow(rule, key string) (bool, error) {
	d := n.decisions.Get().(*Decision)
	d.begin(n)
	d.impatient = true
	err := d.check([]Item{{Rule: rule, Key: key}})
	if d.Outcome == Waiting {
		err = d.Wait(context.Background())
	}
	allowed := d.Allowed()
	n.decisions.Put(d)
	return allowed, err
}

// Wait blocks until the key may make one request under the rule, and counts it. It gives up at once
// if ctx would end first.
//
// Under a rule that delays, callers go on in the order in which they came. Under any other they try
// again when the rule says to, and each try that fails is a refusal like any other.
func (n *Node) Wait(ctx context.Context, rule, key string) error {
	d := n.decisions.Get().(*Decision)
	defer n.decisions.Put(d)
	for ctx.Err() == nil {
		if err := n.Check([]Item{{Rule: rule, Key: key}}, d); err != nil {
			return err
		}
		if err := d.Wait(ctx); err != nil || d.Allowed() {
			return err
		}
		if d.denial != Admitted || d.verdict == limiter.TooLarge {
			return fmt.Errorf("%w under rule %q: %s", ErrRefused, rule, d.reason())
		}
		if err := sleepWithin(ctx, max(d.RetryAfter(), time.Millisecond)); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (d *Decision) reason() string {
	if d.denial != Admitted {
		return d.denialReason()
	}
	return reasons[d.verdict]
}
