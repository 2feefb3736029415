package azure

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidegate/tidegate/rules"
	"github.com/tidegate/tidegate/rules/convert/internal/draft"
	"github.com/tidegate/tidegate/rules/convert/internal/source"
	"github.com/tidegate/tidegate/rules/convert/internal/traffic"
)

// limit converts rate-limit, quota or one of their -by-key forms.
func (c *converter) limit(e *source.Element, b branch) {
	kind := strings.ToLower(e.Name)
	r := draft.Rule{At: e.Pos, Name: kind, Shadow: b.doubtful}
	r.About = kind + ", " + e.Attr("calls") + " in " + e.Attr("renewal-period") + " s"
	for _, nested := range append(e.Find("api"), e.Find("operation")...) {
		c.Gap(nested.Pos, "a policy does not hold the path of the %s %.60s, so its limit of %.20s calls is left out",
			nested.Name, cmp.Or(nested.Attr("id"), nested.Attr("name")), nested.Attr("calls"))
	}
	if e.Attr("bandwidth") != "" {
		c.Gap(e.Pos, "tidegate has no limit on bandwidth")
		if e.Attr("calls") == "" {
			return
		}
	}
	if !c.window(e, strings.HasPrefix(kind, "quota"), &r) {
		return
	}
	c.reportHeaders(e)
	requests := c.charge(e, &r, b.requests)
	key := e.Attr("counter-key")
	if key != "" && !b.doubtful {
		r.Counter = kind + key // equal keys share a count wherever they are used
		if requests = c.uncharged(r, requests); len(requests) == 0 {
			c.Note(e.Pos, "an earlier rule counts all of these requests under the same key and limit")
			return
		}
	}
	c.add(e, cmp.Or(key, "@(context.Subscription.Id)"), r, requests)
}

// uncharged returns the requests that no earlier rule charges to r's count: Azure charges each once.
func (c *converter) uncharged(r draft.Rule, requests traffic.Set) traffic.Set {
	count := fmt.Sprint(r.Counter, r.Limit, r.Anchor.Unix())
	requests = requests.Without(c.charged[count])
	c.charged[count] = append(c.charged[count], requests...)
	return requests
}

func (c *converter) concurrency(e *source.Element, b branch) {
	if count, ok := c.Whole(e.Pos, "max-count", e.Attr("max-count"), 1); ok {
		r := draft.Rule{At: e.Pos, About: e.Name, Name: e.Name, Limit: rules.Limit{Count: count}, Shadow: b.doubtful}
		c.add(e, e.Attr("key"), r, b.requests)
	}
}

func (c *converter) window(e *source.Element, isQuota bool, r *draft.Rule) bool {
	count, ok := c.Whole(e.Pos, "calls", c.value(e.Attr("calls")), 0)
	if !ok {
		return false
	}
	r.Limit, r.Algorithm = draft.Per(count, rules.MaxPeriod), draft.Sliding(count)
	if isQuota && e.Attr("renewal-period") == "0" {
		c.Gap(e.Pos, "a quota that never renews is imported with the longest period, ten years")
		r.Status = http.StatusForbidden
		return true
	}
	if r.Limit.Period, ok = c.Seconds(e.Pos, "renewal-period", c.value(e.Attr("renewal-period"))); !ok || !isQuota {
		return ok
	}
	r.Algorithm, r.Status = rules.FixedWindow, http.StatusForbidden
	if e.Attr("counter-key") == "" {
		c.Gap(e.Pos, "Azure counted periods from the start of each subscription; here they begin at the same time for all")
		return true
	}
	var start time.Time // Azure's default too is the year 1
	if text := e.Attr("first-period-start"); text != "" {
		var err error
		if start, err = time.Parse(time.RFC3339, text); err != nil {
			c.Gap(e.Pos, "first-period-start is %.60q, not a time like 2024-01-31T00:00:00Z, and is ignored", text)
		}
	}
	r.Anchor = draft.StartingAt(start, r.Limit.Period)
	return true
}

func (c *converter) reportHeaders(e *source.Element) {
	for _, attr := range []string{"retry-after-header-name", "remaining-calls-header-name", "total-calls-header-name"} {
		name := strings.ToLower(e.Attr(attr))
		if !slices.Contains([]string{"", "retry-after", "x-ratelimit-remaining", "x-ratelimit-limit"}, name) {
			c.Gap(e.Pos, "headers cannot be renamed: clients get Retry-After, X-RateLimit-Remaining and X-RateLimit-Limit")
		}
	}
}

var sparesRefusals = regexp.MustCompile(`^context\.Response\.StatusCode\s*!=\s*429$`)

// charge reads what a request costs and whether it counts, and returns the requests that can.
func (c *converter) charge(e *source.Element, r *draft.Rule, requests traffic.Set) traffic.Set {
	if count := c.value(e.Attr("increment-count")); count != "" {
		var err error
		if r.Cost, err = strconv.ParseInt(count, 10, 64); err != nil || r.Cost < 1 {
			r.Cost = 0
			c.Gap(e.Pos, "increment-count is no whole number from 1 up, so every request costs 1")
		}
	}
	expr, _ := code(e.Attr("increment-condition"))
	if expr == "" || strings.EqualFold(unwrap(expr), "true") {
		return requests
	}
	if sparesRefusals.MatchString(unwrap(expr)) {
		c.Note(e.Pos, "tidegate never counts its own refusals; a 429 from the upstream does count")
	} else if statuses, ok := countedStatuses(expr); ok {
		r.Statuses = statuses
	} else if holds, ok := traffic.Condition(expr, requestTerm); ok {
		c.Gap(e.Pos, "once the limit was reached, Azure also refused the requests that it did not count; here they pass")
		return requests.And(holds)
	} else {
		c.Gap(e.Pos, "rules cannot express this increment-condition, so every request counts")
	}
	return requests
}

var variable = regexp.MustCompile(`^(?:\(\w+\)\s*)?context\.Variables(?:\["([^"]+)"\]|\.GetValueOrDefault(?:<\w+>)?\("([^"]+)"[^()]*\))$`)

// value replaces an expression that only reads a variable by what the variable was set to.
func (c *converter) value(text string) string {
	expr, isCode := code(text)
	if m := variable.FindStringSubmatch(unwrap(expr)); m != nil && isCode {
		return cmp.Or(c.variables[m[1]+m[2]], text)
	}
	return text
}

var (
	ownScope        = regexp.MustCompile(`^context\.Api\.(?:Id|Name)$`)
	addressFallback = regexp.MustCompile(`(?:,|\?\?)\s*context\.Request\.IpAddress`)
)

// add settles whom a rule counts.
func (c *converter) add(e *source.Element, key string, r draft.Rule, requests traffic.Set) {
	expr, isCode := code(c.value(key))
	if isCode {
		r.Key = c.keyParts(e, expr)
	} else if strings.Contains(key, "{{") {
		c.Gap(e.Pos, "the named value in the key is taken for a constant, so all clients share one count")
	}
	switch {
	case len(r.Key) == 0:
		r.Key = []string{"none"}
	case slices.Contains(r.Key, "consumer"):
		if !addressFallback.MatchString(expr) {
			r.OnMissing = rules.MissingSkip
		}
		c.KeyHeader, c.KeyQuery = "Ocp-Apim-Subscription-Key", "subscription-key"
		c.Note(e.Pos, "subscriptions become consumers: load their keys with tidegate consumers import")
	case addressFallback.MatchString(expr):
		c.Add(r, requests) // the fallback is tidegate's own
		return
	}
	c.AddPooled(r, requests)
}

func (c *converter) keyParts(e *source.Element, expr string) (parts []string) {
	for _, operand := range operands(expr) {
		switch part := keyPart(operand); {
		case ownScope.MatchString(operand):
			c.Note(e.Pos, "the policy is taken to be for one API")
		case part == "":
			c.Gap(e.Pos, "rules cannot count by %.100s; the client's address is counted in its place", operand)
			parts = append(parts, "ip")
		case strings.HasPrefix(part, "jwt:"):
			c.Gap(e.Pos, "tidegate counts only claims that it has verified: add identity.jwt and use the key %.60s; until then it counts by address", part)
			parts = append(parts, "ip")
		default:
			parts = append(parts, part)
		}
	}
	slices.Sort(parts)
	return slices.Compact(parts)
}
