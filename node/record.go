package node

import (
	"log/slog"

	"github.com/tidegate/tidegate/node/limiter"
)

// reasons says why a charge did not fit.
var reasons = map[limiter.Outcome]string{
	limiter.Refused:     "over the limit",
	limiter.Banned:      "banned",
	limiter.TooLarge:    "the cost can never fit",
	limiter.Pending:     "rights did not arrive",
	limiter.Unreachable: "rights are out of reach",
}

// record enters a decision in the tallies, the top clients and, now and then, the log.
func (d *Decision) record() {
	if d.denial != Admitted && d.Outcome == d.denial {
		d.recordDenial()
	}
	for i := range d.stakes {
		s := &d.stakes[i]
		if s.mode != spend && s.mode != penalty {
			continue
		}
		r, counts := d.resultOf(i)
		turnedAway := counts && r > delayed
		d.node.busiest.add(d, i, turnedAway || s.mode == penalty)
		d.billRequest(i, turnedAway)
		if policy := s.tier.policy; counts && r == admitted && !policy.Limit.Unlimited && policy.Burst > 0 {
			s.tier.tally.admit(d.stripe, d.charges[i].Remaining, policy.Burst)
		} else if counts {
			s.tier.tally.add(d.stripe, r)
		}
		if turnedAway && d.mayLog(s.tier.tally) {
			d.logRefusal(r, reasons[d.charges[i].Outcome], slog.String("rule", s.tier.rule.Name), slog.String("key", string(d.label(i))))
		}
	}
}

// resultOf says what the rule of a charge made of the request, if it had a say.
func (d *Decision) resultOf(i int) (r result, counts bool) {
	c := &d.charges[i]
	shadow := c.Shadow || d.node.cfg.Shadow
	switch {
	case c.Outcome == limiter.Admitted:
		return admitted, d.spent && d.denial == Admitted
	case c.Outcome == limiter.Delayed:
		return delayed, d.spent && d.denial == Admitted
	case c.Outcome == limiter.Pending && (shadow || d.Outcome != Unavailable):
		return 0, false
	case shadow:
		return shadowed, true
	case c.Outcome == limiter.Banned:
		return banned, true
	case c.Outcome == limiter.Pending, c.Outcome == limiter.Unreachable:
		return unavailable, true
	}
	return refused, true
}

func (d *Decision) recordDenial() {
	r, tally, rule := blocked, d.node.tallies.blocks, ""
	if t := d.deniedBy; t != nil {
		r, tally, rule = unauthorized, t.tally, t.rule.Name
	}
	if d.node.cfg.Shadow {
		r = shadowed
	} else if d.denial == Ambiguous {
		r = refused
	}
	tally.add(d.stripe, r)
	if d.mayLog(tally) {
		d.logRefusal(r, d.denialReason(), slog.String("rule", rule))
	}
}

func (d *Decision) denialReason() string {
	switch {
	case d.denial == Blocked:
		return "blocked"
	case d.denial == Ambiguous:
		return "the key has different values"
	case d.fault != nil:
		return d.fault.Error()
	}
	return "the key is missing"
}

// label names the key of a charge, with whatever may be a credential masked.
func (d *Decision) label(i int) []byte {
	s := &d.stakes[i]
	d.text = s.tier.rule.Key.AppendLabel(d.text[:0], d.keys[s.keyStart:s.keyEnd])
	return d.text
}

// mayLog samples for each rule and plan, so that a flood under one does not hide the others.
func (d *Decision) mayLog(t *tally) bool {
	return t.logs.allows(d.now) && d.node.notes.refusals.allowsEvery(d.now, refusalGap)
}

func (d *Decision) logRefusal(r result, reason string, attrs ...slog.Attr) {
	attrs = append(attrs, slog.String("reason", reason), slog.String("region", d.node.cfg.Region))
	if d.Client.IsValid() {
		attrs = append(attrs, slog.String("client", d.Client.String()))
	}
	if d.Consumer != "" {
		attrs = append(attrs, slog.String("consumer", d.Consumer))
	}
	if r == shadowed {
		d.node.notes.add(slog.LevelInfo, "request would be refused", attrs...)
	} else {
		d.node.notes.add(slog.LevelInfo, "request refused", attrs...)
	}
}
