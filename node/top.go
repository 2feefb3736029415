package node

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/tidegate/tidegate/node/internal/top"
	"github.com/tidegate/tidegate/rules"
)

const (
	topVersion = 1
	topTimeout = 2 * time.Second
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
	t, sketch := d.stakes[i].tier, &b.global
	if t.policy.Scope != rules.ScopeGlobal {
		sketch = &b.regional
	}
	if weight := sketch.Sample(); weight > 0 {
		sketch.Add(uint64(d.charges[i].Key)^t.rule.id, t.rule.Name, d.label(i), weight, refused)
	}
}

func (b *busiest) tick(now int64) {
	b.global.Tick(now)
	b.regional.Tick(now)
}

type topQuery struct {
	Version int    `json:"top"`
	Region  string `json:"region"` // of the node that asks
}

// Top asks every live node for its busiest clients under a rule, or under all if rule is "", and
// returns up to count of them. Clients of a rule that is not global are known only to the nodes of
// this node's region.
func (n *Node) Top(ctx context.Context, rule string, count int) Top {
	ctx, cancel := context.WithTimeout(ctx, topTimeout)
	defer cancel()
	peers := n.cluster.Peers()
	answers, errs := make([][]TopClient, len(peers)), make([]error, len(peers))
	var asking sync.WaitGroup
	for i, peer := range peers {
		asking.Go(func() { answers[i], errs[i] = n.askTop(ctx, peer.Name) })
	}
	asking.Wait()

	var result Top
	clients := n.topFor(n.cfg.Region)
	for i, peer := range peers {
		if clients = append(clients, answers[i]...); errs[i] != nil {
			result.Missing = append(result.Missing, peer.Name)
		}
	}
	clients = top.Merge(slices.DeleteFunc(clients, func(c TopClient) bool { return c.Rule != cmp.Or(rule, c.Rule) }))
	result.Clients = clients[:min(max(count, 0), len(clients))]
	return result
}

func (n *Node) askTop(ctx context.Context, peer string) (clients []TopClient, err error) {
	query, _ := json.Marshal(topQuery{Version: topVersion, Region: n.cfg.Region}) // a number and a string
	answer, err := n.cluster.Ask(ctx, peer, query)
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal(answer, &clients)
	return clients, err
}

func (n *Node) answerTop(_ context.Context, request []byte) ([]byte, error) {
	var query topQuery
	switch err := json.Unmarshal(request, &query); {
	case query.Version > topVersion:
		return nil, fmt.Errorf("top clients format %d is from a newer tidegate, and this one reads format %d", query.Version, topVersion)
	case err != nil || query.Version != topVersion:
		return nil, errors.New("not a query for top clients")
	}
	return json.Marshal(n.topFor(query.Region))
}

func (n *Node) topFor(region string) []TopClient {
	clients := n.busiest.global.Top()
	if region == n.cfg.Region {
		clients = append(clients, n.busiest.regional.Top()...)
	}
	return clients
}
