package node

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/tidegate/tidegate/cluster"
	"github.com/tidegate/tidegate/node/internal/top"
)

const (
	surveyVersion = 1
	surveyTimeout = 3 * time.Second

	surveyClients = 10
	// A client may be among the fleet's first without being among those of each node.
	clientsPerReport = 3 * surveyClients
)

// A Survey is what the nodes in reach say of themselves.
type Survey struct {
	Reports []Report    `json:"reports"` // sorted by name
	Busiest []TopClient `json:"busiest"`
	Fullest []TopClient `json:"fullest"`           // the nearest to their limits
	Missing []string    `json:"missing,omitempty"` // nodes that did not answer
}

// A Report is one node's part of a Survey. It names no client.
type Report struct {
	Node         string   `json:"node"`
	Region       string   `json:"region"`
	Ready        bool     `json:"ready"`
	Shadow       bool     `json:"shadow"`
	RulesVersion uint64   `json:"rules_version"`
	Keys         int      `json:"keys"`
	Warnings     []string `json:"warnings"`
	Links        []Link   `json:"links"`
	Seconds      []Second `json:"seconds"`
}

// A Link is how a node hears the other nodes of one region. The times are the worst among those heard.
type Link struct {
	Region      string  `json:"region"`
	Heard       int     `json:"heard"`
	RoundTripMS float64 `json:"round_trip_ms"`
	LagMS       float64 `json:"lag_ms"`
}

// A question and a reply are what a survey sends between nodes. docs/dashboard.md lists their
// content for those who must know what leaves a region: keep it in step.
type question struct {
	Version int    `json:"survey"`
	Region  string `json:"region"` // of the node that asks
	Seconds int    `json:"seconds"`
	Clients int    `json:"clients"`
	Rule    string `json:"rule"` // of the clients; "" for all
}

type reply struct {
	Report  Report      `json:"report"`
	Clients []TopClient `json:"clients"`
}

// Survey asks every node for its state, its traffic in the last so many seconds, up to
// [RecentSeconds], and its clients as in [Node.Top].
func (n *Node) Survey(ctx context.Context, seconds int) Survey {
	s := n.survey(ctx, question{Seconds: seconds, Clients: clientsPerReport})
	s.Busiest, s.Fullest = first(s.Busiest, surveyClients), first(s.Fullest, surveyClients)
	return s
}

func (n *Node) survey(ctx context.Context, q question) Survey {
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	q.Version, q.Region = surveyVersion, n.cfg.Region
	members := slices.DeleteFunc(n.Status().Members, func(m Member) bool { return m.State == cluster.Left })
	replies := make([]*reply, len(members))
	var asking sync.WaitGroup
	for i, m := range members {
		if m.Name == n.cfg.Name {
			replies[i] = n.reply(q)
		} else if m.heard() { // asking the others would only wait out the timeout
			asking.Go(func() { replies[i] = n.ask(ctx, m.Name, q) })
		}
	}
	asking.Wait()

	var s Survey
	for i, r := range replies {
		if r == nil {
			s.Missing = append(s.Missing, members[i].Name)
		} else {
			s.Reports, s.Busiest = append(s.Reports, r.Report), append(s.Busiest, r.Clients...)
		}
	}
	s.Busiest = top.Merge(s.Busiest)
	s.Fullest = top.Fullest(s.Busiest)
	return s
}

func (m Member) heard() bool { return m.State == cluster.Alive && !m.Silent }

// ask returns nil if the peer gives no reply that can be read.
func (n *Node) ask(ctx context.Context, peer string, q question) (r *reply) {
	request, _ := json.Marshal(q) // numbers and strings
	answer, err := n.cluster.Ask(ctx, peer, request)
	if err == nil {
		err = json.Unmarshal(answer, &r)
	}
	if err != nil {
		n.log().Debug("a peer did not answer a survey", "peer", peer, "error", err)
		return nil
	}
	return r
}

func (n *Node) answerSurvey(_ context.Context, request []byte) ([]byte, error) {
	var q question
	switch err := json.Unmarshal(request, &q); {
	case q.Version > surveyVersion:
		return nil, fmt.Errorf("survey format %d is from a newer tidegate, and this one reads format %d", q.Version, surveyVersion)
	case err != nil || q.Version != surveyVersion:
		return nil, errors.New("not a survey")
	case !isClosed(n.started):
		return nil, errors.New("the node is starting")
	}
	return json.Marshal(n.reply(q))
}

func (n *Node) reply(q question) *reply {
	s := n.Status()
	return &reply{Clients: n.clientsFor(q), Report: Report{
		Node: s.Node, Region: s.Region, Ready: s.Ready, Shadow: s.Shadow, RulesVersion: s.RulesVersion, Keys: s.Keys,
		Warnings: s.Warnings, Links: s.links(), Seconds: n.recent.since(n.Now().Unix() - int64(q.Seconds)),
	}}
}

// links sums up members by region, so that a survey grows with the fleet and not with its square.
func (s *Status) links() (links []Link) {
	for _, m := range s.Members {
		if m.Name == s.Node || m.State == cluster.Left {
			continue
		}
		i := slices.IndexFunc(links, func(l Link) bool { return l.Region == m.Region })
		if i < 0 {
			i, links = len(links), append(links, Link{Region: m.Region})
		}
		if l := &links[i]; m.heard() {
			l.Heard, l.RoundTripMS, l.LagMS = l.Heard+1, max(l.RoundTripMS, m.RoundTripMS), max(l.LagMS, m.LagMS)
		}
	}
	return links
}
