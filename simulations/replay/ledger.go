package replay

import (
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/tidegate/tidegate/node/limiter"
	"github.com/tidegate/tidegate/rules"
)

// A ledger keeps the figures of every rule and client.
type ledger struct {
	books   []book // by the rule's index
	clients int
	label   []byte
}

type book struct {
	RuleReport
	byPlan map[string]*terms
}

// terms are a rule as it applies to one plan, and the clients that it has seen under that plan.
type terms struct {
	*limiter.Allowance
	book    *book
	plan    string
	clients map[limiter.Key]*client
}

type client struct {
	ClientReport
	need need
}

func newLedger(set *rules.Set) ledger {
	books := make([]book, len(set.Rules))
	for i := range books {
		books[i].byPlan = make(map[string]*terms)
	}
	return ledger{books: books}
}

func (l *ledger) terms(engine *limiter.Limiter, rule *rules.Rule, plan string) *terms {
	book := &l.books[rule.Index]
	if plan != "" && !slices.Contains(rule.Plans(), plan) {
		plan = ""
	}
	t := book.byPlan[plan]
	if t == nil {
		t = &terms{engine.Allowance(rule, limiter.Holder{Plan: plan}), book, plan, make(map[limiter.Key]*client)}
		book.byPlan[plan] = t
	}
	return t
}

func (l *ledger) client(t *terms, key []byte) (limiter.Key, *client) {
	hash := limiter.Key(xxh3.Hash(key))
	c := t.clients[hash]
	if c == nil && l.clients < MaxClients {
		l.label = t.Rule.Key.AppendLabel(l.label[:0], key)
		c = &client{ClientReport: ClientReport{Client: string(l.label[:min(len(l.label), maxLabel)]), Plan: t.plan}}
		t.clients[hash] = c
		l.clients++
	}
	return hash, c
}

// record counts what the claim's rule made of a request, which another rule may have refused.
func (c *claim) record(outcome limiter.Outcome, requestRefused bool) {
	c.terms.book.add(outcome, requestRefused)
	if c.client == nil {
		return
	}
	c.client.add(outcome, requestRefused)
	var kept int64
	if c.kept {
		kept = c.cost
	}
	c.client.need.add(&c.terms.Policy, c.at, c.cost, kept)
}

func (c *Counts) add(outcome limiter.Outcome, requestRefused bool) {
	c.Requests++
	if !outcome.Passes() {
		c.Refused++
	} else if outcome == limiter.Delayed && !requestRefused {
		c.Delayed++
	}
}
