package node

import (
	"bytes"
	"net/http"
	"slices"
	"time"

	"github.com/tidegate/tidegate/node/internal/ledger"
	"github.com/tidegate/tidegate/node/internal/usage"
	"github.com/tidegate/tidegate/rules"
)

// A HeaderPeeker finds a header of the upstream's answer, whatever the case of its name.
type HeaderPeeker interface{ Peek(name string) []byte }

// Open reports whether Done has work to do. If not, Answered and Write have none either.
func (d *Decision) Open() bool { return d.open }

// ReadsBody reports whether a cost comes from the body of the answer. The door then asks the upstream
// not to compress it, and gives it to Write.
func (d *Decision) ReadsBody() bool {
	return d.open && slices.ContainsFunc(d.stakes, func(s stake) bool { return s.tier.usagePath != nil })
}

// Answered settles the costs that follow from the head of the answer. Call it before Headers, which
// then shows what is left. The header is nil for an answer that the door made up, such as a 502.
func (d *Decision) Answered(status int, header HeaderPeeker) {
	if !d.open {
		return
	}
	d.status = status
	if d.ReadsBody() {
		d.startMeters(header)
	}
	for i := range d.stakes {
		t := d.stakes[i].tier
		switch {
		case !d.holds(i) || t.policy.Algorithm == rules.Concurrency:
		case !t.rule.Counts(status):
			d.settle(i, 0)
		case t.policy.Cost.ResponseHeader != "" && header != nil:
			if cost, ok := usage.ParseCost(bytes.TrimSpace(header.Peek(t.policy.Cost.ResponseHeader))); ok {
				d.settle(i, cost)
			}
		}
	}
}

func (d *Decision) startMeters(header HeaderPeeker) {
	const eventStream = "text/event-stream"
	var mediaType []byte
	if header != nil {
		mediaType, _, _ = bytes.Cut(header.Peek("Content-Type"), []byte(";"))
	}
	d.meters = slices.Grow(d.meters[:0], len(d.stakes))[:len(d.stakes)]
	for i := range d.stakes {
		d.meters[i].Reset(d.stakes[i].tier.usagePath, isNamed(bytes.TrimSpace(mediaType), eventStream))
	}
}

// Write reads the body of the answer as it passes, after Answered. It keeps none of it and never fails.
func (d *Decision) Write(p []byte) (int, error) {
	for i := range d.stakes {
		if d.metered(i) {
			d.meters[i].Scan(p)
		}
	}
	return len(p), nil
}

func (d *Decision) metered(i int) bool {
	return d.open && d.status != 0 && d.stakes[i].tier.usagePath != nil && d.holds(i)
}

// Done ends an admitted request, however it went: it settles the remaining costs and frees the
// concurrency slots. A second call does nothing.
//
// An answer that does not state its cost keeps what was reserved, so that hanging up early gains
// nothing. An error that states none costs 1.
func (d *Decision) Done() {
	if !d.open {
		return
	}
	for i := range d.stakes {
		var cost int64
		var stated bool
		if d.metered(i) {
			cost, stated = d.meters[i].Value()
		}
		switch policy := d.stakes[i].tier.policy; {
		case !d.holds(i):
		case policy.Algorithm == rules.Concurrency:
			d.settle(i, 0)
		case stated:
			d.settle(i, cost)
		case policy.Cost.FromResponse() && d.status >= http.StatusBadRequest:
			d.settle(i, min(d.charges[i].Cost, 1))
		}
	}
	d.open, d.spent = false, false
}

// Refund ends an admitted request that was not served after all, and gives back all that it holds.
func (d *Decision) Refund() {
	for i := range d.stakes {
		if d.holds(i) {
			d.settle(i, 0)
		}
		if s := &d.stakes[i]; s.billed {
			s.billed = false
			d.bill(i, ledger.Counts{Requests: -1})
		}
	}
	d.open, d.spent = false, false
}

// holds reports whether a charge stands in the counts at a cost that may still change.
func (d *Decision) holds(i int) bool {
	s := &d.stakes[i]
	return d.spent && s.mode == spend && !s.settled && d.charges[i].Outcome.Passes()
}

// settle corrects a charge to its final cost, even past the limit.
func (d *Decision) settle(i int, cost int64) {
	d.stakes[i].settled = true
	c := &d.charges[i]
	if cost == c.Cost {
		return
	}
	if s := &d.stakes[i]; s.billed && s.tier.policy.Algorithm != rules.Concurrency {
		d.bill(i, ledger.Counts{Cost: cost - c.Cost})
	}
	now, correction := d.node.now(), *c
	if cost > c.Cost {
		correction.Cost = cost - c.Cost
		d.node.limiter.Force(now, &correction)
	} else {
		correction.Cost = c.Cost - cost
		d.node.limiter.Refund(now, d.now, &correction)
	}
	c.Remaining, c.Reset = correction.Remaining, correction.Reset+time.Duration(now-d.now)
}
