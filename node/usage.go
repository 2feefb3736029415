package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/tidegate/tidegate/cluster"
	"github.com/tidegate/tidegate/node/internal/ledger"
	"github.com/tidegate/tidegate/rules"
)

const (
	usageName = "usage"

	// Saving and copying slow down as the sheets grow, so that they take a bounded share of the
	// processor and the network.
	usageSaveShare   = 100 // times as long between saves as one takes
	usageBytesPerSec = 100 << 10
	usageCopyEvery   = 5 * time.Second
	usageMostPause   = time.Minute

	usageSurveyEvery = 10 * time.Minute // for days that are over
	usageAskTimeout  = 10 * time.Second
)

type (
	// A UsageQuery chooses usage and how to add it up.
	UsageQuery = ledger.Query
	// A UsageLine is what one consumer used on one plan, under one rule, in one region and period.
	UsageLine = ledger.Line
)

// ErrBadUsageQuery is wrapped by the error for a UsageQuery that cannot be answered as it stands.
var ErrBadUsageQuery = ledger.ErrBadQuery

// Usage is what consumers have used, in the whole fleet.
type Usage struct {
	Lines    []UsageLine `json:"usage"`
	Missing  []string    `json:"missing"`  // nodes that did not answer, whose latest usage may be lacking
	Withheld []string    `json:"withheld"` // regions with usage under rules whose counts stay there
}

// Gaps says what the report may lack, a sentence each.
func (u Usage) Gaps() (gaps []string) {
	for _, name := range u.Missing {
		gaps = append(gaps, "node "+name+" did not answer, so its latest usage may be lacking")
	}
	for _, region := range u.Withheld {
		gaps = append(gaps, "only the nodes of "+region+" report its usage under rules that are not global")
	}
	return gaps
}

// WriteCSV writes the lines. A name that a spreadsheet would take for a formula gets a ' before it.
func (u Usage) WriteCSV(w io.Writer) error { return ledger.WriteCSV(w, u.Lines) }

// Usage fetches what the node lacks from every live peer, and adds it up.
func (n *Node) Usage(ctx context.Context, q UsageQuery) (u Usage, err error) {
	span, err := q.Span(n.Now())
	if err != nil {
		return u, err
	}
	if err := n.ledger.Save(n.Now()); err != nil {
		return u, err
	}
	// Reading is what finds a damaged sheet, which a second round then replaces.
	for range 2 {
		u = n.gatherUsage(ctx, ledger.Want{Span: span, Report: true, Rule: q.Rule}, q.Region)
		if u.Lines, err = n.ledger.Report(ctx, span, q); !errors.Is(err, ledger.ErrDamaged) {
			break
		}
	}
	if err == nil && len(u.Lines) == 0 {
		err = n.checkUsageNames(q)
	}
	return u, err
}

// checkUsageNames keeps a misspelt name from passing for a bill of nothing.
func (n *Node) checkUsageNames(q UsageQuery) error {
	if set, _ := n.Rules(); q.Rule != "" && set.Rule(q.Rule) == nil {
		return fmt.Errorf("%w: there is no rule %.40q, and no usage under one", ErrBadUsageQuery, q.Rule)
	}
	inRegion := func(m cluster.Member) bool { return m.Region == q.Region }
	if q.Region != "" && q.Region != n.cfg.Region && !slices.ContainsFunc(n.cluster.Status().Members, inRegion) {
		return fmt.Errorf("%w: there is no node in region %.40q, and no usage from one", ErrBadUsageQuery, q.Region)
	}
	return nil
}

func (n *Node) gatherUsage(ctx context.Context, want ledger.Want, region string) Usage {
	u := Usage{Missing: []string{}, Withheld: []string{}}
	members := slices.DeleteFunc(n.cluster.Status().Members, func(m cluster.Member) bool {
		return m.Name == n.cfg.Name || m.State == cluster.Left || m.Region != cmp.Or(region, m.Region)
	})
	pulled, answered := make([]ledger.Pulled, len(members)), make([]bool, len(members))
	var asking sync.WaitGroup
	for i, m := range members {
		if m.State == cluster.Alive {
			asking.Go(func() {
				var err error
				pulled[i], err = n.ledger.Pull(ctx, n.usagePeer(m.Name, m.Region), want)
				answered[i] = err == nil
			})
		}
	}
	asking.Wait()
	for i, m := range members {
		if !answered[i] {
			u.Missing = append(u.Missing, m.Name)
		}
		if pulled[i].Withheld && m.Region != n.cfg.Region && !slices.Contains(u.Withheld, m.Region) {
			u.Withheld = append(u.Withheld, m.Region)
		}
	}
	return u
}

func (n *Node) usagePeer(name, region string) ledger.Peer {
	return ledger.Peer{Region: region, Ask: func(ctx context.Context, question []byte) ([]byte, error) {
		ctx, cancel := context.WithTimeout(ctx, usageAskTimeout)
		defer cancel()
		return n.cluster.Ask(ctx, name, question)
	}}
}

// bill adds to the usage of a stake's consumer, on the day of the request.
func (d *Decision) bill(i int, counts ledger.Counts) {
	if s := &d.stakes[i]; s.consumer != "" && s.tier.rule != d.view.book.preflight {
		d.node.ledger.Add(d.stripe, ledger.Entry{
			Account:  ledger.Account{Consumer: s.consumer, Plan: s.plan, Rule: s.tier.rule.Name},
			Day:      ledger.DayOf(d.now),
			Regional: s.tier.policy.Scope != rules.ScopeGlobal,
		}, counts)
	}
}

// billRequest enters a concluded request under the rule of one stake.
func (d *Decision) billRequest(i int, refusedByRule bool) {
	s := &d.stakes[i]
	switch {
	case s.consumer == "" || s.mode != spend:
	case d.Outcome == Admitted || d.Outcome == Waiting || d.node.cfg.Shadow:
		counts := ledger.Counts{Requests: 1}
		if s.billed = true; d.holds(i) && s.tier.policy.Algorithm != rules.Concurrency {
			counts.Cost = d.charges[i].Cost
		}
		d.bill(i, counts)
	case refusedByRule:
		d.bill(i, ledger.Counts{Refused: 1})
	}
}

func (n *Node) openLedger() (err error) {
	dir := n.cfg.DataDir
	if dir != "" {
		dir = filepath.Join(dir, usageName)
	}
	n.ledger, err = ledger.Open(dir, n.cfg.Region)
	return err
}

func (n *Node) collectUsage() {
	if n.ledger.Collect() {
		n.warnings.set(usageMerged, fmt.Sprintf(
			"today's usage has over %d combinations of consumer, plan and rule; the rest is counted under no consumer", ledger.MaxAccounts))
	} else {
		n.warnings.clear(usageMerged)
	}
}

func (n *Node) saveUsage() {
	expired := time.Now()
	for pause := time.Second; sleep(n.life, pause) == nil; {
		began := time.Now()
		err := n.ledger.Save(n.Now())
		pause = min(max(usageSaveShare*time.Since(began), time.Second), usageMostPause)
		if time.Since(expired) > time.Hour {
			expired, err = time.Now(), errors.Join(err, n.ledger.Expire(n.Now()))
		}
		if err != nil {
			n.warnings.set(usageUnsaved, err.Error()+"; it is kept in memory meanwhile")
		} else {
			n.warnings.clear(usageUnsaved)
		}
	}
}

// copyUsage keeps a copy of every peer's usage, so that none is lost with a node's disk.
func (n *Node) copyUsage() {
	surveyed := map[string]time.Time{}
	for pause := time.Second; n.cfg.DataDir != "" && sleep(n.life, pause) == nil; {
		bytes := 0
		previous := surveyed
		surveyed = map[string]time.Time{}
		for _, peer := range n.cluster.Peers() {
			span, last := ledger.Recent(n.Now()), previous[peer.Name]
			if time.Since(last) > usageSurveyEvery {
				span, last = ledger.Kept(n.Now()), time.Now()
			}
			pulled, err := n.ledger.Pull(n.life, n.usagePeer(peer.Name, peer.Region), ledger.Want{Span: span})
			if bytes += pulled.Bytes; err == nil {
				surveyed[peer.Name] = last
			} else {
				n.log().Debug("cannot copy a peer's usage", "peer", peer.Name, "error", err)
			}
		}
		pause = min(usageCopyEvery+time.Duration(bytes/usageBytesPerSec)*time.Second, usageMostPause)
	}
}

// closeUsage saves the last usage and gives it to the peers, since this disk may not come back.
func (n *Node) closeUsage() error {
	err := n.ledger.Save(n.Now())
	if peers := n.cluster.Peers(); len(peers) > 0 {
		ctx, cancel := context.WithTimeout(context.Background(), drainTimeout)
		defer cancel()
		give := n.ledger.Bequest()
		var giving sync.WaitGroup
		for _, peer := range peers {
			giving.Go(func() {
				if err := give(ctx, n.usagePeer(peer.Name, peer.Region)); err != nil {
					n.log().Info("a peer did not take the last usage", "peer", peer.Name, "error", err)
				}
			})
		}
		giving.Wait()
	}
	return err
}
