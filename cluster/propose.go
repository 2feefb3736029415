package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/tidegate/tidegate/cluster/internal/calls"
	"github.com/tidegate/tidegate/cluster/internal/pause"
	"github.com/tidegate/tidegate/cluster/internal/replica"
	"github.com/tidegate/tidegate/cluster/store"
)

const (
	proposeMethod   calls.Method = "propose"
	maxProposalSize              = store.MaxCommandSize

	electionPatience = 8 * time.Second  // for which a write is tried again
	newsPatience     = time.Second      // the same with no quorum: news of its return may be on the way
	commitTimeout    = 30 * time.Second // of one try: a large command takes long to cross an ocean
	retryPause       = 50 * time.Millisecond
)

// Propose commits a command through the leader, and returns once this node's store shows it. The error
// is the command's refusal, a *store.Error, or wraps [ErrNoQuorum]. After the latter the command may
// yet take effect, and proposing the same one again is safe.
func (c *Cluster) Propose(ctx context.Context, command store.Command) (store.Result, error) {
	data, err := command.Encode()
	if err != nil {
		return store.Result{}, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.life, cancel)()

	for began := time.Now(); ; {
		council := c.council()
		if err := c.quorumLoss(council); err != nil && time.Since(began) > newsPatience {
			return store.Result{}, err
		}
		result, err := c.commitAt(ctx, council.Leader, data)
		if err == nil {
			shown, cancel := context.WithTimeout(ctx, commitTimeout)
			c.replica.Await(shown, result.Index)
			cancel()
			return result, result.Err()
		}
		diskFault := c.network == nil && len(c.health.Faults()) > 0 // no election will mend it
		if diskFault || time.Since(began) > electionPatience || !pause.For(ctx, retryPause) {
			return result, fmt.Errorf("%w: the change may or may not take effect: %w", ErrNoQuorum, err)
		}
	}
}

func (c *Cluster) commitAt(ctx context.Context, leader replica.ID, command []byte) (result store.Result, err error) {
	ctx, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	if c.network == nil || leader.Node() == c.config.Name {
		return c.commit(ctx, command)
	}
	if leader == "" {
		return result, errors.New("the voters have elected no leader")
	}
	go func() { // a leader that was cut off would never answer
		for pause.For(ctx, retryPause) && c.council().Leader == leader {
		}
		cancel()
	}()
	answer, err := c.network.calls.Call(ctx, leader.Node(), proposeMethod, command, MaxMessageSize)
	if err != nil {
		return result, fmt.Errorf("the leader, %s: %w", leader.Node(), err)
	}
	err = json.Unmarshal(answer, &result)
	return result, err
}

func (c *Cluster) commit(ctx context.Context, command []byte) (store.Result, error) {
	server := c.server.Load()
	if server == nil {
		return store.Result{}, errors.New(c.health.Fault(serverTopic))
	}
	return server.Commit(ctx, command)
}

func (c *Cluster) takeProposal(ctx context.Context, command []byte) ([]byte, error) {
	result, err := c.commit(ctx, command)
	if err != nil {
		return nil, err
	}
	return json.Marshal(result)
}
