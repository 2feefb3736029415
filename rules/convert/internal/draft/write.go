package draft

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidegate/tidegate/rules"
	"github.com/tidegate/tidegate/rules/convert/internal/source"
)

// Len is the number of rules so far.
func (d *Draft) Len() int { return len(d.rules) }

// Findings returns the gaps and notes in order of file and line.
func (d *Draft) Findings() []Finding {
	return slices.SortedStableFunc(slices.Values(d.findings), func(a, b Finding) int {
		return cmp.Or(strings.Compare(a.File, b.File), a.Line-b.Line)
	})
}

// Finish writes a file that rules.Parse accepts. A rule that it would refuse becomes a gap.
func (d *Draft) Finish(title string) ([]byte, error) {
	if len(d.rules) > rules.MaxRules {
		return nil, fmt.Errorf("%w: it takes %d rules, and a file may hold %d", source.ErrTooMuch, len(d.rules), rules.MaxRules)
	}
	const name = "the imported rules"
	// Some faults hide others, so it can take a few rounds.
	for round := 0; ; round++ {
		conditions := d.conditions()
		text, _ := d.write(title, conditions, anchorsFor(conditions))
		if len(text) > rules.MaxSize {
			return nil, fmt.Errorf("%w: the rules would be larger than %d MiB", source.ErrTooMuch, rules.MaxSize>>20)
		}
		_, err := rules.Parse(name, text)
		if err == nil {
			return text, nil
		}
		// Without aliases, each fault is on the lines of its own rule.
		text, starts := d.write(title, conditions, nil)
		if _, plain := rules.Parse(name, text); plain != nil {
			err = plain
		}
		if problems, ok := errors.AsType[rules.Errors](err); !ok || round == 8 || !d.dropRefused(problems, starts) {
			return nil, err
		}
	}
}

// dropRefused turns the rules that have problems into gaps, and reports whether there were any.
func (d *Draft) dropRefused(problems rules.Errors, starts []int) bool {
	refused := map[int]bool{}
	for _, p := range problems {
		if i, _ := slices.BinarySearch(starts, p.Line+1); i > 0 {
			refused[i-1] = true
			d.Gap(d.rules[i-1].At, "this limit is left out, as a rule cannot hold it: %s", p.Message)
		}
	}
	var kept []Rule
	for i, r := range d.rules {
		if !refused[i] {
			kept = append(kept, r)
		}
	}
	d.rules = kept
	return len(refused) > 0
}

// conditions returns each rule's match and except in turn.
func (d *Draft) conditions() (all []condition) {
	for _, r := range d.rules {
		all = append(all, conditionOf(r.scope.Match), conditionOf(r.scope.Except))
	}
	return all
}

// write returns the file and the line at which each rule starts.
func (d *Draft) write(title string, conditions []condition, shared anchors) (text []byte, starts []int) {
	var p page
	p.comment("", title)
	beside := d.writeLooseFindings(&p)
	p.line("")
	d.writeIdentity(&p)
	if len(d.rules) == 0 {
		p.line("rules: []")
		return p.text, nil
	}
	p.line("rules:")
	names, counters := d.names()
	for i, r := range d.rules {
		if i > 0 {
			p.line("")
		}
		starts = append(starts, p.lines+1)
		p.comment("  ", fmt.Sprintf("%s: %.200s", r.At, r.About))
		for _, f := range beside[r.At] {
			p.comment("  ", f.label()+": "+f.Message)
		}
		delete(beside, r.At)
		p.line("  - name: " + scalar(names[i]))
		p.condition(names[i], "match", conditions[2*i], shared)
		p.condition(names[i], "except", conditions[2*i+1], shared)
		r.writeKey(&p)
		r.writeLimit(&p)
		p.field("counter", counters[i])
		r.writeCharge(&p)
		r.writeRefusal(&p)
	}
	return p.text, starts
}

func (f Finding) String() string {
	return fmt.Sprintf("%s: %s: %s", printable(f.Pos.String()), f.label(), f.Message)
}

func (f Finding) label() string {
	if f.Gap {
		return "not imported"
	}
	return "note"
}

// writeLooseFindings writes the findings that concern no rule's line, and returns the others.
func (d *Draft) writeLooseFindings(p *page) map[source.Pos][]Finding {
	beside := map[source.Pos][]Finding{}
	for _, r := range d.rules {
		beside[r.At] = nil
	}
	// What is said of several lines of a file is said once.
	var loose []Finding
	lines := map[Finding][]string{}
	for _, f := range d.Findings() {
		if others, ok := beside[f.Pos]; ok {
			beside[f.Pos] = append(others, f)
			continue
		}
		line := strconv.Itoa(f.Line)
		if f.Line = 0; lines[f] == nil {
			loose = append(loose, f)
		}
		lines[f] = append(lines[f], line)
	}
	if len(loose) > 0 {
		p.line("#")
	}
	for _, f := range loose {
		p.comment("", fmt.Sprintf("%s:%s: %s: %s", f.File, strings.Join(lines[f], ", "), f.label(), f.Message))
	}
	return beside
}

func (d *Draft) writeIdentity(p *page) {
	if place := flowMap("header", optional(d.KeyHeader), "query", optional(d.KeyQuery)); place != "" {
		p.line("identity:")
		p.line("  api_key: " + place)
		p.line("")
	}
}

// names returns each rule's name, and its counter if it shares that of an earlier rule.
func (d *Draft) names() (names, counters []string) {
	unique, owners := namer{}, map[string]string{}
	for _, r := range d.rules {
		name := unique.name(r.Name)
		counter := fmt.Sprint(r.Counter, r.Key, r.Limit, r.Algorithm, r.Anchor.Unix())
		names, counters = append(names, name), append(counters, optional(owners[counter]))
		if owners[counter] == "" {
			owners[counter] = name
		}
	}
	return names, counters
}

func (r *Rule) writeKey(p *page) {
	p.field("key", list(r.Key))
	if r.countsAddresses() {
		p.field("ipv6_prefix", "128") // other gateways count each address, not each /64
	}
	if r.OnMissing != rules.MissingByIP {
		p.field("on_missing", r.OnMissing.String())
	}
}

// countsAddresses reports whether the address is in the key, or stands in for a part that a client may leave out.
func (r *Rule) countsAddresses() bool {
	return slices.ContainsFunc(r.Key, func(part string) bool {
		kind, _, _ := strings.Cut(part, ":")
		return kind == "ip" || r.OnMissing == rules.MissingByIP && slices.Contains([]string{"consumer", "header", "query", "cookie", "form"}, kind)
	})
}

func (r *Rule) writeLimit(p *page) {
	if r.Limit.Period == 0 {
		p.field("concurrency", r.Limit.String())
		return
	}
	p.field("limit", r.Limit.String())
	usual := rules.TokenBucket
	if r.Limit.Calendar != rules.NoCalendar {
		usual = rules.FixedWindow
	}
	if r.Algorithm != usual {
		p.field("algorithm", r.Algorithm.String())
	}
	p.field("burst", number(r.Burst))
	if !r.Anchor.IsZero() {
		p.field("anchor", r.Anchor.UTC().Format(time.RFC3339))
	}
}

func (r *Rule) writeCharge(p *page) {
	if r.Cost > 1 {
		p.field("cost", number(r.Cost))
	} else {
		p.field("cost", flowMap("request_header", optional(r.CostHeader)))
	}
	p.field("count", flowMap("status", list(r.Statuses)))
}

func (r *Rule) writeRefusal(p *page) {
	switch {
	case r.Shadow:
		p.field("action", "shadow")
	case r.MaxDelay > 0:
		p.field("action", "delay")
		p.field("max_delay", r.MaxDelay.String())
	}
	const usualStatus = 429
	status := number(int64(r.Status))
	if r.Status == usualStatus {
		status = ""
	}
	p.field("response", flowMap("status", status, "body", optional(r.Body)))
}
