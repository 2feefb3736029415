package node

import (
	"fmt"
	"net/netip"
	"strings"
	"time"

	"github.com/tidegate/tidegate/node/limiter"
	"github.com/tidegate/tidegate/rules"
)

// KeyState is where one key stands under one rule, as this node knows it.
type KeyState struct {
	Rule         string `json:"rule"`
	Key          string `json:"key"` // with whatever may be a credential masked
	Plan         string `json:"plan,omitempty"`
	Limit        string `json:"limit"`
	Used         int64  `json:"used"` // may be more than the limit
	Remaining    int64  `json:"remaining"`
	Banned       bool   `json:"banned"`
	ResetAfterMS int64  `json:"reset_after_ms"`
	RetryAfterMS int64  `json:"retry_after_ms"`
}

// Key looks at a key and spends nothing. The key is named as in an [Item], or as "ip:" and the address
// of requests that lack it. The plan may be "" for the consumer's own. The error wraps ErrUnknownRule
// or ErrBadKey.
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
	if addr, ok := standIn(item.Key); ok {
		d.keys = t.rule.Key.AppendAddress(d.keys[:0], addr)
	}
	d.stake(t, 0, 0, look, 0)
	c := &d.charges[0]
	visit(d.now, c)

	state := KeyState{Rule: item.Rule, Key: string(d.label(0)), Plan: who.plan, Limit: t.policy.Limit.String()}
	if !t.policy.Limit.Unlimited {
		state.Used = n.limiter.Used(d.now, c)
		n.limiter.Decide(d.now, d.charges)
		state.Remaining, state.Banned = c.Remaining, c.Outcome == limiter.Banned
		state.ResetAfterMS, state.RetryAfterMS = milliseconds(c.Reset), milliseconds(c.Wait)
	}
	return state, nil
}

// standIn reads the label of an address that is counted for want of a key.
func standIn(label string) (netip.Addr, bool) {
	network, ok := strings.CutPrefix(label, "ip:")
	host, _, _ := strings.Cut(network, "/")
	addr, err := netip.ParseAddr(host)
	return addr, ok && err == nil
}

func milliseconds(d time.Duration) int64 { return (d + time.Millisecond - 1).Milliseconds() }
