package node

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/tidegate/tidegate/cluster"
	"github.com/tidegate/tidegate/cluster/store"
	"github.com/tidegate/tidegate/node/internal/ledger"
	"github.com/tidegate/tidegate/node/limiter"
)

const (
	drainTimeout = 3 * time.Second
	pollEvery    = 5 * time.Millisecond
)

func (n *Node) clusterConfig() cluster.Config {
	c := n.cfg.Cluster
	c.Name, c.Region, c.DataDir, c.Logger = n.cfg.Name, n.cfg.Region, n.cfg.DataDir, n.cfg.Logger
	c.OnMessage, c.OnPeers, c.OnAsk = n.receive, n.setPeers, n.answer
	return c
}

func (n *Node) answer(ctx context.Context, question []byte) ([]byte, error) {
	switch {
	case !bytes.HasPrefix(question, []byte(ledger.Prefix)):
		return n.answerSurvey(ctx, question)
	case !isClosed(n.started):
		return nil, errors.New("the node is starting")
	}
	return n.ledger.Answer(n.Now(), question)
}

func (n *Node) receive(msg []byte) {
	if !isClosed(n.started) {
		return // as good as lost on the way, and repaired likewise
	}
	now := n.now()
	if err := n.limiter.Receive(now, msg, n.cluster); err != nil && n.notes.unreadable.allows(now) {
		n.notes.add(slog.LevelWarn, "cannot read a peer's counters", slog.Any("error", err))
	}
}

func (n *Node) setPeers(peers []cluster.Peer) {
	n.limiter.SetPeers(n.now(), asPeers(peers))
	n.wakeLimiter()
}

func (n *Node) setRoster(roster store.Roster) {
	n.limiter.SetRoster(n.now(), asPeers(roster.Members))
}

func asPeers[Member cluster.Peer | store.Member](members []Member) []limiter.Peer {
	peers := make([]limiter.Peer, len(members))
	for i, m := range members {
		peers[i] = limiter.Peer(m)
	}
	return peers
}

func (n *Node) wakeLimiter() {
	select {
	case n.wake <- struct{}{}:
	default:
	}
}

// tickLimiter lets the limiter send and expire counts whenever it asks to.
func (n *Node) tickLimiter() {
	timer := time.NewTimer(0)
	for {
		select {
		case <-timer.C:
		case <-n.wake:
		case <-n.life.Done():
			return
		}
		next := n.limiter.Tick(n.now(), n.cluster)
		timer.Reset(min(time.Duration(next-n.now()), time.Second))
	}
}

// awaitFleet makes the node ready once it has its peers' store and counts.
func (n *Node) awaitFleet() {
	if poll(n.life, func() bool { return n.cluster.Synced() && n.limiter.Synced() }) == nil {
		n.refresh()
		close(n.ready)
		n.fillEmptyStore()
	}
}

// handOver sends what peers have not acknowledged, for as long as a stopping process can spare.
func (n *Node) handOver() {
	n.limiter.Drain(n.now())
	n.wakeLimiter()
	ctx, cancel := context.WithTimeout(n.life, drainTimeout)
	defer cancel()
	if poll(ctx, n.limiter.Drained) != nil {
		n.log().Warn("stopping before the peers have acknowledged the last counts", "waited", drainTimeout)
	}
}

func poll(ctx context.Context, done func() bool) error {
	for !done() {
		if err := sleep(ctx, pollEvery); err != nil {
			return err
		}
	}
	return nil
}
