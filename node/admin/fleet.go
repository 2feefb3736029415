package admin

import (
	"net/http"

	"github.com/tidegate/tidegate/node"
	"github.com/tidegate/tidegate/rules"
)

// Fleet is what the dashboard polls.
type Fleet struct {
	node.Survey
	Status   Status `json:"status"`
	Time     int64  `json:"time"`     // in Unix seconds, when the nodes were asked
	Writable bool   `json:"writable"` // with the caller's token
	Demo     bool   `json:"demo"`
}

func (s *Server) fleet(r *http.Request) (Fleet, error) {
	seconds, err := number(r, "seconds", 60, node.RecentSeconds)
	if err != nil {
		return Fleet{}, err
	}
	f := Fleet{Time: s.node.Now().Unix(), Writable: s.tokens.access(r) == Write, Demo: s.demo}
	f.Survey = s.node.Survey(r.Context(), seconds)
	f.Status, err = s.status(r)
	return f, err
}

// A RulesSummary is the rules in force as they apply in the node's region to a client without a plan.
type RulesSummary struct {
	Version uint64        `json:"version"`
	Rules   []RuleSummary `json:"rules"`
}

// A RuleSummary is a rule in a few words.
type RuleSummary struct {
	Name      string   `json:"name"`
	Key       string   `json:"key"`
	Limit     string   `json:"limit"`
	Terms     string   `json:"terms"`
	PerSecond float64  `json:"per_second,omitempty"` // requests of one key, if that is one figure for the whole fleet
	Plans     []string `json:"plans,omitempty"`
}

func (s *Server) summarizeRules(*http.Request) (RulesSummary, error) {
	set, version := s.node.Rules()
	summary := RulesSummary{Version: version, Rules: make([]RuleSummary, len(set.Rules))}
	for i, rule := range set.Rules {
		p := rule.Policy(s.node.Region(), "")
		summary.Rules[i] = RuleSummary{Name: rule.Name, Key: rule.Key.String(), Limit: p.Limit.String(), Terms: p.String(), Plans: rule.Plans()}
		uniform := p.Scope == rules.ScopeGlobal && len(rule.Plans())+len(rule.Regions()) == 0
		if uniform && p.Limit.Period > 0 && p.Cost == (rules.Cost{Units: 1}) {
			summary.Rules[i].PerSecond = float64(p.Limit.Count) / p.Limit.Period.Seconds()
		}
	}
	return summary, nil
}
