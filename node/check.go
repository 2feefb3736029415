package node

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"

	"github.com/tidegate/tidegate/cluster/store"
	"github.com/tidegate/tidegate/node/internal/ledger"
	"github.com/tidegate/tidegate/rules"
)

// Bounds on a Check.
const (
	MaxItems   = 256
	MaxKeySize = 8 << 10
)

// What may be wrong with an Item, beside ErrUnknownRule.
var (
	ErrBadKey   = errors.New("bad key")
	ErrBadTerms = errors.New("bad terms")
)

// Terms say what to do with a bucket. The zero value spends what the rule says that a request costs.
type Terms struct {
	Cost int64 // 0 for the rule's own

	// At most one of these.
	Look   bool // spend nothing, and say whether one more would fit
	Force  bool // record work already done, even past the limit
	Refund bool // give back, never more than was spent

	Limit *rules.Limit // in place of the rule's
}

// An Item names a bucket by rule and key, or describes a request for the rules to match.
type Item struct {
	// Key is as a person would write it: a consumer's name, an address or a header's value, with commas
	// between the parts of a compound key. It is the same bucket as that key seen in a request. With
	// no Rule, the Limit of the Terms applies to it, in fixed windows.
	Rule, Key string
	Plan      string // by default the consumer's

	Request *rules.Request // in place of the above; see [Node.Decide]

	Terms
}

func (t *Terms) mode() mode {
	switch {
	case t.Look:
		return look
	case t.Force:
		return force
	case t.Refund:
		return refund
	}
	return spend
}

func (t *Terms) check() error {
	switch {
	case t.Cost < 0 || t.Cost > rules.MaxCount:
		return fmt.Errorf("%w: the cost is %d, and must be from 0 to %d", ErrBadTerms, t.Cost, rules.MaxCount)
	case t.Look && t.Force, t.Look && t.Refund, t.Force && t.Refund:
		return fmt.Errorf("%w: look, force and refund exclude each other", ErrBadTerms)
	case t.Limit == nil || t.Limit.Unlimited:
	case t.Limit.Count < 0 || t.Limit.Count > rules.MaxCount || t.Limit.Period < rules.MinPeriod || t.Limit.Period > rules.MaxPeriod:
		return fmt.Errorf("%w: a limit of %d per %v is out of range", ErrBadTerms, t.Limit.Count, t.Limit.Period)
	}
	return nil
}

// Check decides on several items at once, all or nothing. Forced costs and refunds are applied first
// and refuse nothing. After an error nothing has changed, and the decision is a refusal.
//
// It is for callers that never see the upstream's answer. So a cost that would come from the answer
// is 1, every request counts whatever its status, and rules of concurrency are skipped.
func (n *Node) Check(items []Item, d *Decision) error {
	d.begin(n)
	return d.check(items)
}

// DecideOnly is a Check of one request.
func (n *Node) DecideOnly(req *rules.Request, terms Terms, d *Decision) error {
	return n.Check([]Item{{Request: req, Terms: terms}}, d)
}

func (d *Decision) check(items []Item) error {
	if err := d.stakeItems(items); err != nil {
		d.Outcome, d.charges, d.stakes = Unavailable, d.charges[:0], d.stakes[:0]
		return err
	}
	if d.denial == Admitted {
		d.applyUnconditional()
	}
	d.decide()
	return nil
}

func (d *Decision) stakeItems(items []Item) error {
	d.Client, d.Consumer, d.Plan = netip.Addr{}, "", ""
	if len(items) > MaxItems {
		return fmt.Errorf("%w: %d items, and the most is %d", ErrBadTerms, len(items), MaxItems)
	}
	for i := range items {
		if err := d.stakeItem(&items[i], i); err != nil {
			if len(items) > 1 {
				return fmt.Errorf("item %d: %w", i, err)
			}
			return err
		}
	}
	return nil
}

func (d *Decision) stakeItem(item *Item, index int) error {
	if err := item.check(); err != nil {
		return err
	}
	if item.Request == nil {
		return d.stakeNamed(item, index)
	}
	d.stakeRequest(item.Request, &item.Terms, index)
	return nil
}

func (d *Decision) stakeNamed(item *Item, index int) error {
	var who identity
	start := len(d.keys)
	t, err := d.resolve(item, &who)
	if err != nil {
		return err
	}
	d.Client, d.Consumer, d.Plan = netip.Addr{}, who.name, who.plan
	if t.rule.byAddress && d.view.state.Blocks.Len() > 0 {
		d.Client, _ = netip.ParseAddr(item.Key) // any other text is not blocked
	}
	switch {
	case d.denyIfBlocked(&item.Terms):
	case who.fault != nil && !item.Force && !item.Refund && t.policy.Action != rules.Shadow:
		d.fault = who.fault
		d.deny(Unauthorized, t)
	default:
		d.stakeTerms(t, start, t.policy.Cost.Units, &item.Terms, index)
	}
	return nil
}

// resolve appends a named key to d.keys, and finds whose it is and on what terms.
func (d *Decision) resolve(item *Item, who *identity) (t *tier, err error) {
	book := d.view.book
	r := book.adHoc
	if item.Rule != "" || item.Limit == nil {
		if r, err = book.find(item.Rule); err != nil {
			return nil, err
		}
	}
	if len(item.Key) > MaxKeySize {
		return nil, fmt.Errorf("%w: it has %d bytes, and the most is %d", ErrBadKey, len(item.Key), MaxKeySize)
	}
	if item.Key == "" && !r.keyless {
		return nil, fmt.Errorf("%w: it is empty, and rule %q counts by %s", ErrBadKey, r.Name, r.Key)
	}
	d.text = append(d.text[:0], item.Key...)
	if who.plan = item.Plan; r.namesConsumer {
		*who = d.view.named(d.consumerFor(item.Key), item.Plan)
		d.text = append(d.text[:0], who.name...)
	}
	d.keys = r.Key.AppendNamed(d.keys, d.text)
	return book.tier(r, who, item.Limit), nil
}

// consumerFor takes an API key, which d.text holds too, for its consumer. As a name it would get an
// allowance of its own, and reach the log.
func (d *Decision) consumerFor(key string) string {
	if consumers := d.view.state.Consumers; consumers.Len() > 0 {
		if _, known := consumers.ByName(key); !known {
			if owner, ok := consumers.Owner(store.HashAPIKey(d.text)); ok {
				return owner
			}
		}
	}
	return key
}

// stakeTerms adds a charge on the caller's terms. The rule's own cost is the default.
func (d *Decision) stakeTerms(t *tier, keyStart int, cost int64, terms *Terms, item int) {
	if t.followsUp && !d.seesAnswer {
		d.node.explainBlindness(t)
		if t.policy.Algorithm == rules.Concurrency {
			return
		}
		if t.policy.Cost.FromResponse() {
			cost = 1
		}
	}
	if cost = cmp.Or(terms.Cost, cost); terms.Look {
		cost = 0
	}
	d.stake(t, keyStart, cost, terms.mode(), item)
}

// applyUnconditional makes the refunds and forced charges, and leaves a look in place of each.
func (d *Decision) applyUnconditional() {
	for i := range d.stakes {
		c := &d.charges[i]
		switch d.stakes[i].mode {
		case force:
			d.node.limiter.Force(d.now, c)
			d.bill(i, ledger.Counts{Cost: c.Cost})
		case refund:
			d.node.limiter.Refund(d.now, d.now, c)
			d.bill(i, ledger.Counts{Cost: -c.Cost})
		default:
			continue
		}
		c.Cost, c.Shadow = 0, true
	}
}

func (n *Node) explainBlindness(t *tier) {
	if !t.rule.explained.Load() && !t.rule.explained.Swap(true) {
		n.notes.add(slog.LevelWarn, "a caller that never sees the upstream's answer uses a rule that needs it: "+
			"there a cost from the answer is 1, every status counts and a concurrency is skipped", slog.String("rule", t.rule.Name))
	}
}
