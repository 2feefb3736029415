package node

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/tidegate/tidegate/node/internal/top"
	"github.com/tidegate/tidegate/rules"
)

// A TopClient is a key of a rule and, by estimate, what it has sent in the last minute or two.
// Whatever may be a credential is masked.
type TopClient = top.Client

// Top lists the fleet's busiest clients.
type Top struct {
	Clients []TopClient `json:"clients"`
	Missing []string    `json:"missing,omitempty"` // nodes that did not answer
}

// busiest keeps apart the names that must not leave the region.
type busiest struct{ global, regional top.Sketch }

func (b *busiest) add(d *Decision, i int, refused bool) {
	t, c, sketch := d.stakes[i].tier, &d.charges[i], &b.global
	if t.policy.Scope != rules.ScopeGlobal {
		sketch = &b.regional
	}
	if weight := sketch.Sample(); weight > 0 {
		sketch.Add(top.Request{
			ID: uint64(c.Key) ^ t.rule.id, Rule: t.rule.Name, Label: d.label(i), Weight: weight, Refused: refused,
			Level: top.Level{Percent: percentUsed(c.Remaining, t.policy.Burst), At: d.now, Until: d.now + int64(c.Reset)},
		})
	}
}

func percentUsed(remaining, capacity int64) int {
	if remaining >= capacity {
		return 0
	}
	return int(100 * float64(capacity-remaining) / float64(capacity))
}

func (b *busiest) tick(now int64) {
	b.global.Tick(now)
	b.regional.Tick(now)
}

// Top asks every live node for its busiest clients under a rule, or under all if rule is "", and
// returns up to count of them. Clients of a rule that is not global are known only to the nodes of
// this node's region.
func (n *Node) Top(ctx context.Context, rule string, count int) Top {
	s := n.survey(ctx, question{Rule: rule, Clients: math.MaxInt32})
	return Top{Clients: first(s.Busiest, count), Missing: s.Missing}
}

// clientsFor lists the busiest clients that the asker may know of, and as many of the fullest.
func (n *Node) clientsFor(q question) []TopClient {
	clients := n.busiest.global.Top(n.now())
	if q.Region == n.cfg.Region {
		clients = append(clients, n.busiest.regional.Top(n.now())...)
	}
	clients = top.Merge(slices.DeleteFunc(clients, func(c TopClient) bool { return c.Rule != cmp.Or(q.Rule, c.Rule) }))
	busy := first(clients, q.Clients)
	return slices.Concat(busy, first(top.Fullest(clients[len(busy):]), q.Clients))
}

func first[T any](list []T, count int) []T { return list[:min(max(count, 0), len(list))] }
