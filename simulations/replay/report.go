package replay

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tidegate/tidegate/rules"
	"github.com/tidegate/tidegate/simulations/replay/internal/accesslog"
)

// ReportVersion changes when a field of a Report's JSON goes or changes its meaning.
const ReportVersion = 1

const (
	maxLabel   = 120
	maxExample = 160
)

// A Report says what the rules would have done with a log.
type Report struct {
	Version int       `json:"version"`
	Lines   int       `json:"lines"`
	From    time.Time `json:"from"`
	To      time.Time `json:"to"`
	Counts
	Rejected   int          `json:"rejected"` // for a missing or ambiguous key
	Late       int          `json:"late"`     // too far out of order, and left out
	Unreadable Unreadable   `json:"unreadable"`
	Rules      []RuleReport `json:"rules"`
	Notes      []string     `json:"notes"`
}

// Counts are requests, and how many of them were refused or delayed.
type Counts struct {
	Requests int `json:"requests"`
	Refused  int `json:"refused"`
	Delayed  int `json:"delayed"`
}

// Unreadable counts the lines that were skipped, and describes the first.
type Unreadable struct {
	Count   int    `json:"count"`
	Line    int    `json:"line,omitempty"`
	Reason  string `json:"reason,omitempty"`
	Example string `json:"example,omitempty"`
}

// A RuleReport says what one rule would have done.
type RuleReport struct {
	Name   string `json:"name"`
	Limit  string `json:"limit"`
	Shadow bool   `json:"shadow"`
	Counts
	WithoutKey     int            `json:"without_key"`
	Clients        int            `json:"clients"`
	ClientsRefused int            `json:"clients_refused"`
	Spare          []Spare        `json:"spare"`
	Top            []ClientReport `json:"top"`
}

// A Spare is the lowest limit under which a share of one plan's clients has no request refused.
type Spare struct {
	Percent float64 `json:"percent"`
	Plan    string  `json:"plan,omitempty"`
	Limit   string  `json:"limit"`
	Burst   int64   `json:"burst,omitempty"` // if the rule's differs from its limit
}

// A ClientReport says what one rule would have done to one client.
type ClientReport struct {
	Client string `json:"client"`
	Plan   string `json:"plan,omitempty"`
	Counts
	Needs string `json:"needs"` // the lowest limit that spares it
}

func (r *Report) cover(at int64) {
	t := time.Unix(0, at).UTC()
	if r.Requests++; r.Requests == 1 || t.Before(r.From) {
		r.From = t
	}
	if t.After(r.To) {
		r.To = t
	}
}

// secrets finds what may be a credential in a line that could not be taken apart.
var secrets = regexp.MustCompile(`(?i)(\?|(?:key|token|secret|password|authorization|cookie)\W*(?:bearer |basic )?)[^\s"]+`)

func (u *Unreadable) add(in *accesslog.Reader, fault accesslog.Fault) {
	if u.Count++; u.Count == 1 {
		example := secrets.ReplaceAllString(string(in.Line[:min(len(in.Line), maxExample)]), "$1***")
		u.Line, u.Reason, u.Example = in.Number, fault.Error(), example
	}
}

func (u Unreadable) String() string {
	return fmt.Sprintf("line %d is unreadable, because %s: %s", u.Line, u.Reason, printable(u.Example))
}

func (r *Report) whyEmpty() error {
	if r.Unreadable.Count == 0 {
		return errors.New("the log is empty")
	}
	return fmt.Errorf("no line could be read; %v", r.Unreadable)
}

func (r *replayer) summarise() {
	r.report.Rules, r.report.Notes = []RuleReport{}, []string{}
	for i, rule := range r.set.Rules {
		book, policy := &r.ledger.books[i], rule.Policy(r.Region, "")
		book.Name, book.Limit, book.Shadow = rule.Name, policy.Limit.String(), policy.Action == rules.Shadow
		book.summarise(r.Top)
		r.report.Rules = append(r.report.Rules, book.RuleReport)
		r.annotate(rule, &policy, book)
	}
	if r.hostless > 0 && r.Host == "" && slices.ContainsFunc(r.set.Rules, (*rules.Rule).ReadsHost) {
		r.note("Some rules depend on the host, which the log lacks for %d requests. Give it with --host.", r.hostless)
	}
	if r.ledger.clients == MaxClients {
		r.note("Only the first %d clients have figures of their own.", MaxClients)
	}
	if r.report.Late > 0 {
		r.note("%d lines were too far out of order and are left out. Sort the log by time.", r.report.Late)
	}
}

func (r *replayer) note(format string, args ...any) {
	r.report.Notes = append(r.report.Notes, fmt.Sprintf(format, args...))
}

// annotate says where the log cannot tell what the rule would have seen.
func (r *replayer) annotate(rule *rules.Rule, policy *rules.Policy, book *book) {
	if policy.Algorithm == rules.Concurrency {
		r.note("%s is skipped: a log does not show which requests overlapped.", rule.Name)
		return
	}
	if book.WithoutKey > 0 {
		r.note("%s: the log lacks its key (%v) for %d requests, so on_missing: %v applied.", rule.Name, rule.Key, book.WithoutKey, rule.OnMissing)
	}
	if policy.Cost.FromResponse() {
		r.note("%s takes its cost from the answer, which the log lacks: each request costs its reserve, or 1.", rule.Name)
	}
	if slack, _ := allowanceOf(policy); !r.fine && book.Refused > 0 && slack < int64(2*time.Second) {
		r.note("%s may look stricter than it is: the log has whole seconds, so each second's requests come at once.", rule.Name)
	}
}

func (b *book) summarise(top int) {
	b.Spare, b.Top = []Spare{}, []ClientReport{}
	for _, plan := range slices.Sorted(maps.Keys(b.byPlan)) {
		t := b.byPlan[plan]
		var needs []int64
		for _, c := range t.clients {
			if c.Requests == 0 {
				continue
			}
			needs = append(needs, c.need.limit())
			if c.Refused > 0 {
				b.ClientsRefused++
			}
			if c.Refused+c.Delayed > 0 {
				c.Needs = t.spare(c.need.limit()).Limit
				b.Top = append(b.Top, c.ClientReport)
			}
		}
		b.Clients += len(needs)
		if len(needs) > 0 && !t.Policy.Limit.Unlimited {
			b.Spare = append(b.Spare, t.spares(needs)...)
		}
	}
	slices.SortFunc(b.Top, func(x, y ClientReport) int {
		return cmp.Or(y.Refused-x.Refused, y.Delayed-x.Delayed, y.Requests-x.Requests,
			strings.Compare(x.Client, y.Client), strings.Compare(x.Plan, y.Plan), strings.Compare(x.Needs, y.Needs))
	})
	b.Top = b.Top[:min(len(b.Top), top)]
}

func (t *terms) spares(needs []int64) (spares []Spare) {
	slices.Sort(needs)
	for _, perMille := range []int{990, 999} {
		spare := t.spare(needs[(len(needs)*perMille+999)/1000-1])
		spare.Percent = float64(perMille) / 10
		spares = append(spares, spare)
	}
	return spares
}

// unattainable stands for the need of a client that no rate spares, as when a burst of 0 meets two
// requests of one instant.
const unattainable = "none"

func (t *terms) spare(count int64) Spare {
	spare, limit := Spare{Plan: t.plan, Limit: unattainable}, t.Policy.Limit
	if slack, _ := allowanceOf(&t.Policy); count <= rules.MaxCount && count > 0 && (slack > 0 || count < int64(limit.Period)) {
		limit.Count = count
		spare.Limit = limit.String()
		if t.Policy.Burst != t.Policy.Limit.Count {
			spare.Burst = int64(math.Ceil(burstRatio(&t.Policy) * float64(count) * (1 - 1e-12)))
		}
	}
	return spare
}
