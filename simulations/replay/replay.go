// Package replay runs an access log through rules and the real limiter, on the log's own clock, to
// show whom the rules would have refused.
package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/tidegate/tidegate/node/limiter"
	"github.com/tidegate/tidegate/rules"
	"github.com/tidegate/tidegate/simulations/internal/fleet"
	"github.com/tidegate/tidegate/simulations/replay/internal/accesslog"
)

const (
	// defaultBacklog is how many charges wait to be put in order of time. Half of them go at once.
	defaultBacklog = 1 << 20

	// MaxClients bounds the clients, over all rules, that have figures of their own.
	MaxClients = 5_000_000

	// tickInterval is how often, by the log's clock, idle keys may expire.
	tickInterval = time.Minute

	progressLines = 1 << 15
)

// Options are how a log is replayed.
type Options struct {
	Region   string          // whose overrides apply
	Host     string          // of the lines that name none
	Top      int             // how many of the most affected clients to report for each rule
	Progress func(lines int) // may be nil

	backlog int
}

// A replayer matches each line as it is read, and decides it later, in order of time.
type replayer struct {
	Options
	set     *rules.Set
	limiter *limiter.Limiter
	report  Report
	ledger  ledger

	backlog  []claim
	matches  []rules.Match
	charges  []limiter.Charge
	key      []byte
	now      int64 // of the latest decision
	nextTick int64
	fine     bool // some time had a fraction of a second
	host     []byte
	hostless int // requests
}

// A claim is what one line asks of one rule.
type claim struct {
	at     int64
	line   int
	terms  *terms
	key    limiter.Key
	client *client // nil beyond MaxClients
	cost   int64
	kept   bool // the answer's status counts
}

// Run replays a log. If the log breaks off, it returns the report so far as well as the error.
func Run(ctx context.Context, log io.Reader, set *rules.Set, options Options) (*Report, error) {
	in, err := accesslog.NewReader(log)
	if err != nil {
		return nil, err
	}
	options.backlog = cmp.Or(options.backlog, defaultBacklog)
	r := &replayer{Options: options, set: set, report: Report{Version: ReportVersion}, ledger: newLedger(set)}
	r.host = []byte(options.Host)
	r.backlog = make([]claim, 0, options.backlog+len(set.Rules))
	r.limiter = fleet.Alone(options.Region, MaxClients, 0)
	err = r.read(ctx, in)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	r.decideOldest(len(r.backlog))
	if r.report.Requests == 0 {
		return nil, cmp.Or(err, r.report.whyEmpty())
	}
	r.summarise()
	return &r.report, err
}

func (r *replayer) read(ctx context.Context, in *accesslog.Reader) error {
	for {
		entry, err := in.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if fault, ok := errors.AsType[accesslog.Fault](err); ok {
			r.report.Unreadable.add(in, fault)
		} else if err != nil {
			return fmt.Errorf("after line %d: %w", in.Number, err)
		} else {
			r.take(entry, in.Number)
		}
		if r.report.Lines++; r.report.Lines%progressLines == 0 {
			if err := ctx.Err(); err != nil {
				return err
			}
			if r.Progress != nil {
				r.Progress(r.report.Lines)
			}
		}
	}
}

func (r *replayer) take(entry *accesslog.Entry, line int) {
	if entry.At < r.now {
		r.report.Late++ // Deciding it now would make up a burst that never was.
		return
	}
	r.report.cover(entry.At)
	r.fine = r.fine || entry.At%int64(time.Second) != 0
	entry.Region = r.Region
	if len(entry.Host) == 0 {
		entry.Host = r.host
		r.hostless++
	}
	r.matches = r.set.Match(&entry.Request, r.matches[:0])
	first := len(r.backlog)
	for _, match := range r.matches {
		if !r.claim(match, entry, line) {
			r.backlog = r.backlog[:first]
			r.report.Rejected++
			return
		}
	}
	if len(r.backlog) >= r.Options.backlog {
		r.decideOldest(len(r.backlog) / 2)
	}
}

// claim adds what the entry asks of a rule to the backlog. It returns false if the request would have
// been turned away for its key, before any limit.
func (r *replayer) claim(match rules.Match, entry *accesslog.Entry, line int) bool {
	terms := r.ledger.terms(r.limiter, match.Rule, entry.Plan)
	policy, book := &terms.Policy, terms.book
	if policy.Algorithm == rules.Concurrency {
		return true
	}
	var result rules.KeyResult
	r.key, result = match.AppendKey(r.key[:0], &entry.Request)
	if result != rules.KeyFound {
		book.WithoutKey++
	}
	if result != rules.KeyFound && result != rules.KeyByAddress {
		return result == rules.KeySkipped || policy.Action == rules.Shadow
	}
	c := claim{at: entry.At, line: line, terms: terms, cost: policy.Cost.Of(&entry.Request)}
	if policy.Cost.FromResponse() {
		c.cost = max(c.cost, 1)
	}
	c.key, c.client = r.ledger.client(terms, r.key)
	c.kept = entry.Status == 0 || match.Rule.Counts(entry.Status)
	r.backlog = append(r.backlog, c)
	return true
}

// decideOldest decides the requests that the oldest count claims belong to.
func (r *replayer) decideOldest(count int) {
	slices.SortFunc(r.backlog, func(a, b claim) int {
		if a.at != b.at {
			return cmp.Compare(a.at, b.at)
		}
		return cmp.Or(a.line-b.line, a.terms.Rule.Index-b.terms.Rule.Index)
	})
	done := 0
	for done < count {
		end := done + 1
		for end < len(r.backlog) && r.backlog[end].line == r.backlog[done].line {
			end++
		}
		r.decide(r.backlog[done:end])
		done = end
	}
	r.backlog = slices.Delete(r.backlog, 0, done)
}

// decide decides one request.
func (r *replayer) decide(claims []claim) {
	if r.now = claims[0].at; r.now >= r.nextTick {
		r.limiter.Tick(r.now, fleet.Nobody{})
		r.nextTick = r.now + int64(tickInterval)
	}
	r.charges = r.charges[:0]
	for _, c := range claims {
		r.charges = append(r.charges, limiter.Charge{Allowance: c.terms.Allowance, Key: c.key, Cost: c.cost})
	}
	outcome, _ := r.limiter.Decide(r.now, r.charges)
	if outcome == limiter.Delayed {
		r.report.Delayed++
	} else if !outcome.Passes() {
		r.report.Refused++
	}
	for i := range claims {
		charge := &r.charges[i]
		claims[i].record(charge.Outcome, !outcome.Passes())
		if !claims[i].kept && outcome.Passes() && charge.Outcome.Passes() {
			r.limiter.Refund(r.now, r.now, charge)
		}
	}
}
