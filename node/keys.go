package node

import (
	"fmt"
	"time"

	"github.com/tidegate/tidegate/node/limiter"
	"github.com/tidegate/tidegate/rules"
)

// KeyState is where one key stands under one rule, as this node knows it.
type KeyState struct {
	Rule         string `json:"rule"`
	Key          string `json:"key"`
	Plan         string `json:"plan,omitempty"`
	Limit        string `json:"limit"`
	Used         int64  `json:"used"` // may be more than the limit
	Remaining    int64  `json:"remaining"`
	Banned       bool   `json:"banned"`
	ResetAfterMS int64  `json:"reset_after_ms"`
	RetryAfterMS int64  `json:"retry_after_ms"`
}

// Key looks at a key, named as in an [Item], and spends nothing. The plan may be "" for the
// consumer's own. The error wraps ErrUnknownRule or ErrBadKey.
func (n *Node) Key(rule, key, plan string) (KeyState, error) {
	return n.visitKey(Item{Rule: rule, Key: key, Plan: plan}, func(int64, *limiter.Charge) {})
}

// SetKey is as Key, but first sets what the key has used, in the whole fleet. With 0 it starts afresh.
func (n *Node) SetKey(rule, key, plan string, used int64) (KeyState, error) {
	if used < 0 || used > rules.MaxCount {
		return KeyState{}, fmt.Errorf("%w: a key cannot have used %d", ErrBadTerms, used)
	}
	return n.visitKey(Item{Rule: rule, Key: key, Plan: plan}, func(now int64, c *limiter.Charge) { n.limiter.SetUsed(now, c, used) })
}

func (n *Node) visitKey(item Item, visit func(now int64, c *limiter.Charge)) (KeyState, error) {
	var d Decision
	var who identity
	d.begin(n)
	t, err := d.resolve(&item, &who)
	if err != nil {
		return KeyState{}, err
	}
	d.stake(t, 0, 0, look, 0)
	visit(d.now, d.part(0, 0))
	n.limiter.Decide(d.now, d.charges)

	c := &d.charges[0]
	state := KeyState{Rule: item.Rule, Key: item.Key, Plan: who.plan, Limit: t.policy.Limit.String()}
	if !t.policy.Limit.Unlimited {
		state.Used, state.Remaining = n.limiter.Used(d.now, d.part(0, 0)), max(c.Remaining, 0)
		state.Banned = c.Outcome == limiter.Banned
		state.ResetAfterMS, state.RetryAfterMS = milliseconds(c.Reset), milliseconds(c.Wait)
	}
	return state, nil
}

func milliseconds(d time.Duration) int64 { return (d + time.Millisecond - 1).Milliseconds() }
