package apigee

import (
	"cmp"
	"regexp"
	"strings"
	"time"

	"github.com/tidegate/tidegate/rules"
	"github.com/tidegate/tidegate/rules/convert/internal/draft"
	"github.com/tidegate/tidegate/rules/convert/internal/source"
	"github.com/tidegate/tidegate/rules/convert/internal/traffic"
)

const day = 24 * time.Hour

var (
	rateSyntax = regexp.MustCompile(`^(\d+)\s*p([sm])$`)
	units      = map[string]time.Duration{
		"second": time.Second, "minute": time.Minute, "hour": time.Hour, "day": day, "week": 7 * day, "month": 28 * day,
	}
	calendars = map[string]rules.Calendar{"day": rules.Day, "week": rules.Week, "month": rules.Month}
	aMonday   = time.Date(1970, time.January, 5, 0, 0, 0, 0, time.UTC)
)

func isTrue(text string) bool  { return strings.EqualFold(text, "true") }
func isFalse(text string) bool { return strings.EqualFold(text, "false") }

func (c *converter) spikeArrest(policy *source.Element, r *draft.Rule) bool {
	rate := policy.Child("Rate")
	c.reportReference(rate, "ref")
	m := rateSyntax.FindStringSubmatch(strings.ToLower(rate.Text()))
	if m == nil {
		c.Gap(policy.Pos, "the Rate is %.60q, not one like 10ps or 30pm, so this policy is left out", rate.Text())
		return false
	}
	count, ok := c.Whole(rate.Pos, "the Rate", m[1], 1)
	r.Limit, r.Burst = draft.Per(count, time.Second), 1
	if m[2] == "m" {
		r.Limit.Period = time.Minute
	}
	if effective := policy.Child("UseEffectiveCount"); isTrue(effective.Text()) {
		r.Algorithm, r.Burst = draft.Sliding(count), 0
		c.Note(effective.Pos, "imported as on Apigee X, where the whole rate may pass at once; for Edge, use token-bucket with burst 1")
	} else if policy.Child("MessageWeight").Attr("ref") != "" {
		c.Gap(policy.Pos, "a weight above the rule's burst can never pass; raise burst to the heaviest request")
	}
	return ok
}

func (c *converter) quota(policy *source.Element, r *draft.Rule) bool {
	for _, name := range []string{"CountOnly", "EnforceOnly"} {
		if e := policy.Child(name); isTrue(e.Text()) && name == "CountOnly" {
			c.Gap(e.Pos, "a count-only policy is left out: the rule of its enforcing partner counts every request")
			return false
		} else if isTrue(e.Text()) {
			c.Gap(e.Pos, "the rule counts every request itself, whatever its count-only partner counted")
		}
	}
	settings := policy
	if product := policy.Child("UseQuotaConfigInAPIProduct"); product != nil {
		c.Gap(product.Pos, "the limits of API products are not in these files; the default is used, and plans can hold the others")
		settings = cmp.Or(product.Child("DefaultConfig"), policy)
	}
	return c.window(policy, settings, r) && (policy.Child("Allow").Child("Class") != nil || c.allowance(settings, r))
}

func (c *converter) allowance(settings *source.Element, r *draft.Rule) (ok bool) {
	allow := settings.Child("Allow")
	c.reportReference(allow, "countRef")
	if allow.Attr("count") == "" && allow.Text() != "" && !settings.Is("DefaultConfig") {
		c.Note(allow.Pos, "Allow has no count, so its text is taken for one")
	}
	r.Limit.Count, ok = c.Whole(cmp.Or(allow, settings).Pos, "the count", cmp.Or(allow.Attr("count"), allow.Text()), 0)
	if r.Algorithm != rules.FixedWindow {
		r.Algorithm = draft.Sliding(r.Limit.Count)
	}
	return ok
}

func (c *converter) window(policy, settings *source.Element, r *draft.Rule) bool {
	interval, unit := settings.Child("Interval"), settings.Child("TimeUnit")
	c.reportReference(interval, "ref")
	c.reportReference(unit, "ref")
	word := strings.ToLower(unit.Text())
	if units[word] == 0 {
		c.Gap(policy.Pos, "the TimeUnit is %.60q, not one like minute or day, so this policy is left out", word)
		return false
	}
	n, ok := c.Whole(cmp.Or(interval, policy).Pos, "the Interval", interval.Text(), 1)
	if !ok {
		return false
	}
	r.Limit.Period, r.Algorithm = draft.Times(n, units[word]), rules.FixedWindow
	switch kind := strings.ToLower(policy.Attr("type")); {
	case kind == "flexi":
		c.Gap(policy.Pos, "a flexi window renews at once, a period after a client's first request; the rule's window slides")
		r.Algorithm = rules.SlidingWindow
	case kind == "rollingwindow":
		r.Algorithm = rules.SlidingWindow
	case kind == "calendar":
		c.startTime(policy, word, r)
	case n == 1 && calendars[word] != rules.NoCalendar:
		r.Limit.Calendar = calendars[word]
	case word == "week":
		r.Anchor = draft.StartingAt(aMonday, r.Limit.Period)
	case word == "month":
		c.Gap(interval.Pos, "several calendar months are imported as 30 days each")
		r.Limit.Period = draft.Times(n, 30*day)
	}
	if r.Limit.Calendar == rules.Month {
		r.Limit.Period = 30 * day // the nominal length
	}
	return true
}

func (c *converter) startTime(policy *source.Element, unit string, r *draft.Rule) {
	e := policy.Child("StartTime")
	text, endOfDay := strings.CutSuffix(e.Text(), "24:00:00")
	if endOfDay {
		text += "0:0:0"
	}
	start, err := time.Parse("2006-1-2 15:4:5", text)
	if err != nil {
		c.Gap(policy.Pos, "the StartTime is %.60q, not one like 2024-01-31 10:00:00; windows are counted from 1970", e.Text())
		return
	}
	if endOfDay {
		start = start.Add(day)
	}
	if unit == "month" {
		c.Note(policy.Pos, "a month is taken for 28 days, as Apigee documents for this type")
	}
	r.Anchor = draft.StartingAt(start, r.Limit.Period)
}

func (c *converter) reportReference(e *source.Element, attr string) {
	if variable := e.Attr(attr); variable != "" {
		c.Gap(e.Pos, "%.100s is not known here; only the value written beside it is used", variable)
	}
}

// addByClass adds the rule, or one for each class of a quota that has classes.
func (c *converter) addByClass(policy *source.Element, r draft.Rule, requests traffic.Set) {
	class := policy.Child("Allow").Child("Class")
	if class == nil {
		c.AddPooled(r, requests)
		return
	}
	field, ok := traffic.FieldOf(keyPart(class.Attr("ref")))
	if !ok {
		field = traffic.Plan
		c.Gap(class.Pos, "%.100s is not known here; each class is imported as a plan", class.Attr("ref"))
	}
	c.Gap(class.Pos, "Apigee refused a request of no class; here it is not limited")
	for _, allow := range class.All("Allow") {
		tier := r
		tier.Name, tier.Counter = r.Name+"-"+allow.Attr("class"), r.Counter+" "+allow.Attr("class")
		if tier.Limit.Count, ok = c.Whole(allow.Pos, "the count", allow.Attr("count"), 0); ok {
			c.AddPooled(tier, requests.And(traffic.Of(traffic.Equal(field, allow.Attr("class")))))
		}
	}
}
