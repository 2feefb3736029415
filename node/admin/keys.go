package admin

import (
	"fmt"
	"net/http"

	"github.com/tidegate/tidegate/node"
)

const maxTop = 1000

// A Bucket is one key under one rule. It travels in a body since a key may be a credential, and
// URLs get logged.
type Bucket struct {
	Rule string `json:"rule"`
	Key  string `json:"key"`
	Plan string `json:"plan,omitempty"` // where the store does not know the key's plan
}

// A Usage says how much of its limit a bucket has used.
type Usage struct {
	Bucket
	Used *int64 `json:"used"`
}

func (s *Server) getKey(_ *http.Request, b Bucket) (node.KeyState, error) {
	return s.node.Key(b.Rule, b.Key, b.Plan)
}

func (s *Server) setKey(r *http.Request, u Usage) (node.KeyState, error) {
	if u.Used == nil {
		return node.KeyState{}, invalidf("used is missing")
	}
	state, err := s.node.SetKey(u.Rule, u.Key, u.Plan, *u.Used)
	if err == nil {
		s.record(r, "usage of a key set", "rule", u.Rule, "used", *u.Used)
	}
	return state, err
}

func (s *Server) resetKey(r *http.Request, b Bucket) (node.KeyState, error) {
	return s.setKey(r, Usage{b, new(int64)})
}

func (s *Server) topKeys(r *http.Request) (node.Top, error) {
	count, err := number(r, "count", 20, maxTop)
	if err != nil {
		return node.Top{}, err
	}
	rule := r.URL.Query().Get("rule")
	if set, _ := s.node.Rules(); rule != "" && set.Rule(rule) == nil {
		return node.Top{}, fmt.Errorf("%w %q", node.ErrUnknownRule, rule)
	}
	return s.node.Top(r.Context(), rule, count), nil
}
