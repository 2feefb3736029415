package aws

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidegate/tidegate/rules"
	"github.com/tidegate/tidegate/rules/convert/internal/draft"
	"github.com/tidegate/tidegate/rules/convert/internal/traffic"
)

func (c *converter) convertPlan(p *plan) {
	if p.quota == nil && len(p.throttles) == 0 {
		c.Note(p.Pos, "the plan %.60s has no limits, so it has no rule", p.name)
		return
	}
	requests := c.planRequests(p)
	base := draft.Rule{Name: p.name, About: "usage plan " + p.name, Key: []string{"consumer"}, OnMissing: rules.MissingSkip}
	c.addThrottles(p.throttles, base, requests)
	if p.quota != nil {
		c.addQuota(p.quota, base, requests)
	}
}

func (c *converter) convertStage(s *stage) {
	requests := traffic.All()
	base := draft.Rule{Name: "stage-" + s.name, About: "stage " + s.name, Key: []string{"none"}}
	switch {
	case len(c.stages) > 1 && slices.Contains(s.api.stages, s.name):
		c.Note(s.throttles[0].Pos, "with several stages, each one's limits apply to the paths under its name")
		requests = traffic.Of(traffic.Is(traffic.Path, "/"+s.name+"/*"))
	case len(c.stages) > 1:
		c.Gap(s.throttles[0].Pos, "this stage cannot be told from the others by its path; give its rules a match")
	}
	if i := slices.IndexFunc(s.throttles, func(t throttle) bool { return t.method == nil }); i >= 0 && len(s.api.methods) != 1 {
		c.Gap(s.throttles[i].Pos, "AWS may give each method a bucket of this size; here they share one")
	}
	c.addThrottles(s.throttles, base, requests)
}

// addThrottles adds a rule for each throttle. That of a method replaces the general one.
func (c *converter) addThrottles(throttles []throttle, base draft.Rule, requests traffic.Set) {
	var special []*method
	for _, t := range throttles {
		if t.method != nil {
			special = append(special, t.method)
		}
	}
	table := append(routeTable(special), traffic.Route[*method]{})
	for _, t := range throttles {
		r := base
		r.At, r.Name, r.About = t.Pos, r.Name+"-rate", r.About+", throttle"
		if t.method != nil {
			r.Name, r.About = base.Name+"-"+t.method.verb+"-"+t.method.path, r.About+" of "+t.method.verb+" "+t.method.path
		}
		if c.bucket(t, &r) {
			c.Add(r, requests.And(traffic.FirstMatch(table, func(m *method) bool { return m == t.method })))
		}
	}
}

func (c *converter) bucket(t throttle, r *draft.Rule) (ok bool) {
	rate, err := strconv.ParseFloat(t.rate.Text(), 64)
	if err != nil || !(rate >= 0 && rate < 1e9) {
		c.Gap(t.Pos, "the rate is %.60q, not a number from 0 up, so this throttle is left out", t.rate.Text())
		return false
	}
	r.Limit = perSecond(rate)
	if !t.burst.Exists() {
		c.Note(t.Pos, "no burst is given, so a second's worth may pass at once")
		r.Burst = int64(math.Ceil(rate))
		return true
	}
	r.Burst, ok = c.Whole(t.burst.Pos, "the burst", t.burst.Text(), 0)
	if r.Burst == 0 || rate == 0 {
		r.Limit.Count, r.Burst = 0, 0
	}
	return ok
}

// perSecond finds a period in which a rate like 0.5 comes to a whole number.
func perSecond(rate float64) (limit rules.Limit) {
	for _, period := range []time.Duration{time.Second, time.Minute, time.Hour, 1000 * time.Second, 24 * time.Hour} {
		count := rate * period.Seconds()
		if limit = draft.Per(int64(math.Round(count)), period); math.Abs(count-math.Round(count)) < 1e-6 {
			break
		}
	}
	return limit
}

func (c *converter) addQuota(q *quota, r draft.Rule, requests traffic.Set) {
	period := strings.ToLower(q.period.Text())
	if !slices.Contains([]string{"day", "week", "month"}, period) {
		c.Gap(q.Pos, "the period is %.60q, not DAY, WEEK or MONTH, so this quota is left out", q.period.Text())
		return
	}
	count, ok := c.Whole(q.limit.Pos, "the limit", q.limit.Text(), 0)
	if !ok {
		return
	}
	if q.offset.Exists() && !q.offset.Is("0") {
		c.Gap(q.offset.Pos, "the offset, which AWS takes from a key's first period, is ignored")
	}
	if period == "week" {
		c.Note(q.Pos, "weeks are taken to begin on Monday, in UTC")
	}
	r.At, r.Name, r.About, r.Algorithm = q.Pos, r.Name+"-quota", r.About+", quota", rules.FixedWindow
	r.Limit, _ = rules.ParseLimit("1/" + period)
	r.Limit.Count = count
	c.Add(r, requests)
}
