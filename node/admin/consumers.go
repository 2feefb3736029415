package admin

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tidegate/tidegate/cluster/store"
	"github.com/tidegate/tidegate/node/admin/internal/consumerfile"
	"github.com/tidegate/tidegate/rules"
)

// MaxPage is the most consumers in one answer.
const MaxPage = 100_000

const maxWarnings = 100

// A Consumer is what the API shows of one. Not even the hashes of its keys are shown.
type Consumer struct {
	Name     string                 `json:"name"`
	Plan     string                 `json:"plan,omitempty"`
	Anchor   string                 `json:"anchor,omitempty"`
	Limits   map[string]rules.Limit `json:"limits,omitempty"`
	KeyCount int                    `json:"key_count"` // of those that work now
	Revoked  bool                   `json:"revoked,omitempty"`
}

// A ConsumerChange is a consumer after a change, or before its removal.
type ConsumerChange struct {
	Consumer
	Key      string   `json:"key,omitempty"` // a new API key, shown only this once
	Warnings []string `json:"warnings,omitempty"`
}

// A ConsumerPage is consumers in order of name. Next, if there are more, is the next page's "after".
type ConsumerPage struct {
	Consumers []Consumer `json:"consumers"`
	Next      string     `json:"next,omitempty"`
}

// Terms change a consumer. What is nil or absent stays, and an empty text takes a term away.
type Terms struct {
	Plan   *string           `json:"plan,omitempty"`
	Anchor *string           `json:"anchor,omitempty"`
	Limits map[string]string `json:"limits,omitempty"` // by rule
}

// A NewConsumer is a name and its terms.
type NewConsumer struct {
	Name string `json:"name"`
	Terms
}

// A Rotation says how long a consumer's old keys go on working, such as 24h. By default they stop.
type Rotation struct {
	Grace string `json:"grace,omitempty"`
}

func (t Terms) op(name string) (op store.SetConsumer, err error) {
	op.To.Name, op.Plan, op.Anchor = name, t.Plan != nil, t.Anchor != nil
	if op.Plan {
		op.To.Plan = *t.Plan
	}
	if op.Anchor && *t.Anchor != "" {
		if op.To.Anchor, err = consumerfile.ParseDate(*t.Anchor); err != nil {
			return op, invalidf("the anchor: %v", err)
		}
	}
	limits := map[string]rules.Limit{}
	for rule, text := range t.Limits {
		if text == "" {
			op.DropLimits = append(op.DropLimits, rule)
		} else if limits[rule], err = consumerfile.ParseLimit(rule, text); err != nil {
			return op, invalidf("%v", err)
		}
	}
	op.To = op.To.WithLimits(limits)
	if err := op.To.Check(); err != nil {
		return op, invalidf("%v", err)
	}
	return op, nil
}

func (s *Server) show(c store.Consumer) Consumer {
	shown := Consumer{Name: c.Name, Plan: c.Plan, Revoked: c.Revoked}
	if !c.Anchor.IsZero() {
		shown.Anchor = c.Anchor.Format(time.DateOnly)
	}
	if c.HasLimits() {
		shown.Limits = maps.Collect(c.Limits())
	}
	for k := range c.Keys() {
		if k.ValidAt(s.node.Now()) {
			shown.KeyCount++
		}
	}
	return shown
}

func (s *Server) listConsumers(r *http.Request) (ConsumerPage, error) {
	size, err := number(r, "limit", 1000, MaxPage)
	if err != nil {
		return ConsumerPage{}, err
	}
	query, all := r.URL.Query(), s.node.State().Consumers
	after, prefix, plan := query.Get("after"), query.Get("prefix"), query.Get("plan")
	var names []string
	var last string // no later name can be on the page, or be the one that shows that more follow
	for c := range all.All() {
		if c.Name <= after || last != "" && c.Name > last || !strings.HasPrefix(c.Name, prefix) || plan != "" && c.Plan != plan {
			continue
		}
		if names = append(names, c.Name); len(names) > 2*size {
			slices.Sort(names)
			names, last = names[:size+1], names[size]
		}
	}
	slices.Sort(names)
	page := ConsumerPage{Consumers: []Consumer{}}
	if len(names) > size {
		names, page.Next = names[:size], names[size-1]
	}
	for _, name := range names {
		c, _ := all.ByName(name)
		page.Consumers = append(page.Consumers, s.show(c))
	}
	return page, nil
}

func (s *Server) getConsumer(r *http.Request) (Consumer, error) {
	c, ok := s.node.State().Consumers.ByName(r.PathValue("name"))
	if !ok {
		return Consumer{}, problemf(http.StatusNotFound, "there is no consumer %q", r.PathValue("name"))
	}
	return s.show(c), nil
}

func (s *Server) addConsumer(r *http.Request, c NewConsumer) (ConsumerChange, error) {
	terms, err := c.op(c.Name)
	if err != nil {
		return ConsumerChange{}, err
	}
	key := store.NewAPIKey()
	op := store.AddConsumer{Consumer: terms.To.WithKeys(store.Key{Hash: store.HashAPIKey([]byte(key))})}
	return s.changeConsumer(r, op, "consumer added", c.Name, key)
}

func (s *Server) setConsumer(r *http.Request, t Terms) (ConsumerChange, error) {
	op, err := t.op(r.PathValue("name"))
	if err != nil {
		return ConsumerChange{}, err
	}
	return s.changeConsumer(r, op, "consumer changed", op.To.Name, "")
}

func (s *Server) rotateConsumer(r *http.Request, rotation Rotation) (ConsumerChange, error) {
	grace, err := ParseSpan(cmp.Or(rotation.Grace, "0"))
	if err != nil {
		return ConsumerChange{}, err
	}
	key := store.NewAPIKey()
	op := store.RotateConsumer{Name: r.PathValue("name"), Key: store.HashAPIKey([]byte(key)), Grace: grace}
	return s.changeConsumer(r, op, "consumer's key rotated", op.Name, key)
}

func (s *Server) revokeConsumer(r *http.Request) (ConsumerChange, error) {
	op := store.RevokeConsumer{Name: r.PathValue("name")}
	return s.changeConsumer(r, op, "consumer revoked", op.Name, "")
}

func (s *Server) removeConsumer(r *http.Request) (ConsumerChange, error) {
	op := store.RemoveConsumer{Name: r.PathValue("name")}
	before, _ := s.node.State().Consumers.ByName(op.Name)
	_, err := s.change(r, op, "consumer removed", "consumer", op.Name)
	return ConsumerChange{Consumer: s.show(before)}, err
}

func (s *Server) changeConsumer(r *http.Request, op store.Op, what, name, key string) (ConsumerChange, error) {
	if _, err := s.change(r, op, what, "consumer", name); err != nil {
		return ConsumerChange{}, err
	}
	c, _ := s.node.State().Consumers.ByName(name)
	return ConsumerChange{s.show(c), key, s.idleTerms(slices.Values([]store.Consumer{c}))}, nil
}

// idleTerms warns of limits and plans that look misspelt. They are no errors, as the rules may follow.
func (s *Server) idleTerms(consumers iter.Seq[store.Consumer]) (warnings []string) {
	plans, limited := map[string]bool{}, map[string]bool{}
	for c := range consumers {
		plans[c.Plan] = true
		for rule := range c.Limits() {
			limited[rule] = true
		}
	}
	set, _ := s.node.Rules()
	known, alike := map[string]bool{}, map[string]string{}
	for _, rule := range set.Rules {
		delete(limited, rule.Name)
		for _, plan := range rule.Plans() {
			known[plan], alike[consumerfile.Plain(plan)] = true, plan
		}
	}
	for rule := range limited {
		warnings = append(warnings, fmt.Sprintf("there is no rule %q, so a limit under it has no effect", rule))
	}
	for plan := range plans {
		if near := alike[consumerfile.Plain(plan)]; near != "" && plan != "" && !known[plan] {
			warnings = append(warnings, fmt.Sprintf("plan %+q is not the rules' %+q: spelling and letter case matter", plan, near))
		}
	}
	slices.Sort(warnings)
	return warnings[:min(len(warnings), maxWarnings)]
}
