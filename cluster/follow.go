package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"hash/maphash"
	"io"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/tidegate/tidegate/cluster/internal/calls"
	"github.com/tidegate/tidegate/cluster/internal/pause"
	"github.com/tidegate/tidegate/cluster/internal/replica"
	"github.com/tidegate/tidegate/cluster/internal/voters"
)

const (
	followMethod calls.Method = "follow"

	pollWait     = 2 * time.Second        // how long a source holds a poll that it has no news for
	pollPatience = pollWait + time.Second // how long it may be silent beyond that, and within an answer
	pollPause    = 100 * time.Millisecond
)

// A poll is what a follower has.
type poll struct {
	Index uint64 `json:"index"`
	council
}

// news is the answer to a poll. If Whole is set, a snapshot of the store follows it.
type news struct {
	council
	Entries []replica.Entry `json:"entries,omitempty"`
	Whole   bool            `json:"whole,omitempty"`
}

// follow copies the store from other nodes whenever no leader sends it to this one. It stays with a
// source that has a leader, and otherwise goes round them all, so even a fleet with no quorum comes to
// agree on the last that was committed.
func (c *Cluster) follow() {
	order := maphash.MakeSeed()
	for turn := 0; c.life.Err() == nil; {
		sources := c.sources(order)
		if c.ownCouncil().Leader != "" || len(sources) == 0 {
			c.hearsay.Store(new(council{}.updated(c.council())))
			pause.For(c.life, pollPause)
			continue
		}
		heard, err := c.poll(sources[turn%len(sources)].ID.Node())
		if err == nil {
			c.caughtUp.Store(true)
		}
		known := c.council()
		if heard.Leader == "" {
			heard = heard.updated(known)
		}
		c.hearsay.Store(&heard)
		switch {
		case !slices.Equal(heard.Voters, known.Voters):
			turn = 0
		case heard.Leader == "":
			turn = nextTurn(turn, len(known.Voters), len(sources))
			pause.For(c.life, pollPause)
		}
	}
}

// nextTurn goes round the voters, who come first among the sources, and one other node at random,
// in case all the voters have changed.
func nextTurn(turn, voting, sources int) int {
	switch {
	case sources <= voting:
		return (turn + 1) % sources
	case turn+1 < voting:
		return turn + 1
	case turn >= voting && voting > 0:
		return 0
	}
	return voting + rand.N(sources-voting)
}

// sources lists the nodes to follow, best first: voters, then any but the leader, then the nearest.
// Each node breaks ties in an order of its own, which spreads a large fleet over the voters.
func (c *Cluster) sources(order maphash.Seed) []voters.Candidate {
	council := c.council()
	rank := func(s voters.Candidate) (rank int) {
		for _, worse := range []bool{!slices.Contains(council.Voters, s.ID), s.ID == council.Leader, s.Region != c.config.Region} {
			if rank *= 2; worse {
				rank++
			}
		}
		return rank
	}
	sources := slices.DeleteFunc(c.candidates(), func(s voters.Candidate) bool { return s.ID.Node() == c.config.Name })
	slices.SortFunc(sources, func(a, b voters.Candidate) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(maphash.Comparable(order, a), maphash.Comparable(order, b)))
	})
	return sources
}

func (c *Cluster) poll(source string) (council, error) {
	ctx, cancel := context.WithCancel(c.life)
	defer cancel()
	silence := time.AfterFunc(pollPatience, cancel)
	defer silence.Stop()

	request, _ := json.Marshal(poll{c.replica.Index(), *c.hearsay.Load()}) // numbers and text
	answer, err := c.network.calls.Open(ctx, source, followMethod, request)
	if err != nil {
		return council{}, err
	}
	defer answer.Close()
	body := watchedReader{answer, silence}
	decoder := json.NewDecoder(body)
	var news news
	if err := decoder.Decode(&news); err != nil {
		return council{}, err
	}
	for _, e := range news.Entries {
		if _, err := c.replica.Apply(e.Index, e.Data); err != nil {
			return council{}, err
		}
	}
	if news.Whole {
		if err := c.replica.Restore(io.MultiReader(decoder.Buffered(), body)); err != nil {
			return council{}, err
		}
	}
	return news.council, nil
}

// A watchedReader holds off a timer for as long as bytes arrive.
type watchedReader struct {
	io.Reader
	silence *time.Timer
}

func (r watchedReader) Read(b []byte) (int, error) {
	r.silence.Reset(pollPatience)
	return r.Reader.Read(b)
}

func (c *Cluster) takeFollower(ctx context.Context, request io.Reader, answer io.Writer) error {
	var has poll
	if err := json.NewDecoder(io.LimitReader(request, MaxMessageSize)).Decode(&has); err != nil {
		return err
	}
	news := news{council: c.awaitNews(ctx, has)}
	if news.Leader == "" {
		news.council = news.updated(c.council())
	}
	entries, atHand := c.replica.Since(has.Index)
	news.Entries, news.Whole = entries, !atHand
	text, err := json.Marshal(news)
	if err == nil {
		_, err = answer.Write(text)
	}
	if err == nil && news.Whole {
		err = c.Store().State().WriteSnapshot(answer)
	}
	return err
}

// awaitNews waits until there is something that a follower lacks, unless this node has no leader
// to hear it from.
func (c *Cluster) awaitNews(ctx context.Context, has poll) council {
	ctx, cancel := context.WithTimeout(ctx, pollWait)
	defer cancel()
	for {
		state, changed := c.Store().Watch()
		own := c.ownCouncil()
		if ctx.Err() != nil || state.Index > has.Index || own.Leader == "" || own.Leader != has.Leader || !slices.Equal(own.Voters, has.Voters) {
			return own
		}
		select {
		case <-changed:
		case <-time.After(2 * pollPause):
		case <-ctx.Done():
		}
	}
}
