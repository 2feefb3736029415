package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidegate/tidegate/cluster/internal/calls"
	"github.com/tidegate/tidegate/cluster/internal/gossip"
	"github.com/tidegate/tidegate/cluster/internal/pause"
	"github.com/tidegate/tidegate/cluster/internal/replica"
	"github.com/tidegate/tidegate/cluster/internal/voters"
)

const (
	pledgeMethod  calls.Method = "pledge"
	maxPledgeSize              = maxNameSize

	// A pledge outlasts the attempt that asked for it, by long enough for news of a founding to arrive.
	foundingTimeout = 3 * time.Second
	pledgeLasts     = 2 * foundingTimeout

	lookingForFleet = "looking for one to join"
)

// A pledge is a node's word to help one founder and no other, for a time.
type pledge struct {
	founder string
	until   time.Time
}

// found runs until the node has a fleet. Of the nodes that expect one, the first by name founds it,
// once each has pledged to help nobody else.
func (c *Cluster) found() {
	for c.self().Fleet == 0 && pause.For(c.life, tendInterval/2) {
		founders, err := c.founders()
		if err == nil && founders[0].Name == c.config.Name {
			err = c.foundWith(founders)
		}
		if err != nil {
			c.waiting.Store(new(err.Error()))
		}
	}
}

// founders lists the first fleet, or says what it waits for.
func (c *Cluster) founders() ([]gossip.Member, error) {
	expect := c.config.Expect
	if expect == 0 || !c.network.members.Looked() {
		return nil, errors.New(lookingForFleet)
	}
	founders := slices.DeleteFunc(c.live(), func(m gossip.Member) bool { return m.Expect == 0 })
	for _, m := range founders {
		if m.Expect != expect {
			return nil, fmt.Errorf("this node has --expect %d, but %s has %d", expect, m.Name, m.Expect)
		}
	}
	if len(founders) < expect {
		return nil, fmt.Errorf("%d of the %d nodes of --expect are here", len(founders), expect)
	}
	if silent := c.network.members.Unanswered(); len(silent) > 0 {
		return nil, fmt.Errorf("the fleet may exist already, at an address of --join that does not answer: %s", strings.Join(silent, "; "))
	}
	return founders, nil
}

func (c *Cluster) foundWith(founders []gossip.Member) error {
	ctx, cancel := context.WithTimeout(c.life, foundingTimeout)
	defer cancel()
	errs := make([]error, len(founders))
	var asking sync.WaitGroup
	for i, m := range founders {
		if founder := []byte(c.config.Name); m.Name == c.config.Name {
			_, errs[i] = c.takePledge(ctx, founder)
		} else {
			asking.Go(func() { _, errs[i] = c.network.calls.Call(ctx, m.Name, pledgeMethod, founder, 0) })
		}
	}
	asking.Wait()

	c.tending.Lock()
	defer c.tending.Unlock()
	server := c.server.Load()
	if err := cmp.Or(errs...); err != nil || ctx.Err() != nil || server == nil || c.self().Fleet != 0 {
		return cmp.Or(err, ctx.Err())
	}
	others := slices.DeleteFunc(voters.Choose(c.candidates(), nil, server.ID), func(id replica.ID) bool { return id.Node() == c.config.Name })
	if err := c.beginLog(newLineage(), others); err != nil {
		return err
	}
	c.config.Logger.Info("founded the fleet", "nodes", len(founders))
	c.network.members.Publish(c.card())
	return nil
}

func (c *Cluster) takePledge(_ context.Context, request []byte) ([]byte, error) {
	c.tending.Lock()
	defer c.tending.Unlock()
	founder, now := string(request), time.Now()
	switch {
	case c.self().Fleet != 0:
		return nil, fmt.Errorf("%s has a fleet already", c.config.Name)
	case c.replica.Index() > 0 && founder != c.config.Name:
		return nil, fmt.Errorf("%s has a store, but has lost its %s; start it first, with --expect 1 and no --join", c.config.Name, identityFile)
	case founder != c.pledge.founder && now.Before(c.pledge.until):
		return nil, fmt.Errorf("%s is helping %s to found the fleet", c.config.Name, c.pledge.founder)
	}
	c.pledge = pledge{founder, now.Add(pledgeLasts)}
	return nil, nil
}
