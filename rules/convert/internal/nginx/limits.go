package nginx

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidegate/tidegate/rules"
	"github.com/tidegate/tidegate/rules/convert/internal/draft"
)

const defaultStatus = 503

// A zone is a limit_req_zone or a limit_conn_zone.
type zone struct {
	*directive
	name string
	rate rules.Limit
	keys []keyCase
	used bool
}

var rateSyntax = regexp.MustCompile(`^(\d+)(?:r/([sm]))?$`)

func (c *converter) declareZone(d *directive) {
	size, _ := d.option("zone")
	z := &zone{directive: d}
	z.name, _, _ = strings.Cut(size, ":")
	id := strings.TrimSuffix(d.name, "_zone") + " " + z.name
	if first := c.zones[id]; first != nil {
		c.Gap(d.Pos, "zone %.60s is declared at %s already; import separate configurations one by one", z.name, first.Pos)
		return
	}
	c.zones[id] = z
	if d.name == "limit_req_zone" && !c.readRate(z) {
		z.used = true
		return
	}
	key := slices.IndexFunc(d.args, func(arg string) bool {
		return !strings.HasPrefix(arg, "zone=") && !strings.HasPrefix(arg, "rate=") && arg != "sync"
	})
	c.lookups = 0
	if isTemplate(d.arg(key)) {
		z.keys = c.unknownKey(d, d.arg(key), "is a placeholder")
	} else {
		z.keys = c.resolve(d, d.arg(key))
	}
}

func (c *converter) readRate(z *zone) bool {
	text, given := z.option("rate")
	if !given {
		text = "1r/s"
	}
	m := rateSyntax.FindStringSubmatch(text)
	if m == nil {
		c.Gap(z.Pos, "rate=%.60s is no rate like 10r/s, so the limits of zone %.60s are left out", text, z.name)
		return false
	}
	count, ok := c.Whole(z.Pos, "the rate", m[1], 1)
	z.rate = draft.Per(count, time.Second)
	if m[2] == "m" {
		z.rate.Period = time.Minute
		// nginx keeps thousandths of a request per second.
		if kept := count * 1000 / 60; ok && count < 6 && kept*60 != count*1000 {
			c.Note(z.Pos, "nginx rounds %s down to one request in %.4g s; the rule keeps the rate as written", text, 1000/float64(kept))
		}
	}
	return ok
}

// A use is what a limit_req or limit_conn means at some level. Equal uses become one rule.
type use struct {
	zone         *zone
	count, delay int64 // the burst or the connections, and how much of the burst does not wait
	status       int
	body         string
	dryRun       bool
}

// use reads a limit_req or limit_conn as it applies at a level.
func (c *converter) use(d *directive, l *level) (u use, ok bool) {
	name := d.arg(0)
	if d.name == "limit_req" {
		name, _ = d.option("zone")
	}
	if u.zone = c.zones[d.name+" "+name]; u.zone == nil {
		c.Gap(d.Pos, "zone %.60q is not declared, so this limit is left out; import the file with its %s_zone too", name, d.name)
		return u, false
	}
	u.zone.used = true
	if d.name == "limit_conn" {
		u.count, ok = c.Whole(d.Pos, "the number of connections", d.arg(1), 1)
	} else {
		u.count, u.delay, ok = c.burst(d)
	}
	u.dryRun = strings.EqualFold(l.setting(d.name+"_dry_run"), "on")
	u.status, u.body = c.refusal(l, d.name+"_status")
	return u, ok
}

func (c *converter) burst(d *directive) (burst, delay int64, ok bool) {
	ok = true
	for _, arg := range d.args {
		switch name, value, _ := strings.Cut(arg, "="); {
		case !ok, name == "zone":
		case name == "burst":
			burst, ok = c.Whole(d.Pos, name, value, 0)
		case name == "delay":
			delay, ok = c.Whole(d.Pos, name, value, 0)
		case name == "nodelay":
			delay = rules.MaxCount
		default:
			c.Gap(d.Pos, "%.60q is no parameter of limit_req and is ignored", arg)
		}
	}
	return burst, min(delay, burst), ok
}

// refusal returns the answer to a refused request. It follows an error_page to a location that only returns.
func (c *converter) refusal(l *level, setting string) (status int, body string) {
	status = defaultStatus
	if found := l.inherited(setting); len(found) > 0 {
		if status = statusOf(found[0].arg(0)); status == 0 {
			c.Gap(found[0].Pos, "%.60s names no status; %d is used", found[0], defaultStatus)
			status = defaultStatus
		}
	}
	pages := l.inherited("error_page")
	i := slices.IndexFunc(pages, func(page *directive) bool { return slices.Contains(page.args, strconv.Itoa(status)) })
	if i < 0 {
		return status, ""
	}
	page := pages[i]
	answer := returnAt(l, page.arg(len(page.args)-1))
	if override, ok := strings.CutPrefix(page.arg(len(page.args)-2), "="); ok {
		status = cmp.Or(statusOf(cmp.Or(override, answer.arg(0))), status)
	}
	if answer == nil || statusOf(answer.arg(0)) == 0 || strings.Contains(answer.arg(1), "$") {
		c.Gap(page.Pos, "refusals get tidegate's own body in place of this error_page; set response.body to change it")
		return status, ""
	}
	return status, answer.arg(1)
}

func statusOf(text string) int {
	if status, err := strconv.Atoi(text); err == nil && 400 <= status && status <= 599 {
		return status
	}
	return 0
}

// returnAt finds the return directive of the location that an error_page names.
func returnAt(l *level, target string) *directive {
	for ; l != nil; l = l.parent {
		for _, d := range l.all("location") {
			if returns := d.all("return"); d.arg(len(d.args)-1) == target && len(returns) > 0 {
				return returns[0]
			}
		}
	}
	return nil
}

// rule puts a use in tidegate's terms. nginx lets delay+1 requests pass at once and has the rest
// of the burst wait its turn, which is a token bucket that delays for as long as they need.
func (u use) rule(d *directive, key keyCase) draft.Rule {
	r := draft.Rule{
		At: d.Pos, About: d.String(), Name: u.zone.name,
		Key: key.parts, Limit: rules.Limit{Count: u.count}, Shadow: u.dryRun, Status: u.status, Body: u.body,
	}
	if len(key.parts) == 0 {
		r.Key = []string{"none"}
	}
	// Only a key that is wholly empty is exempt.
	if key.text == "" && !slices.ContainsFunc(key.parts, func(part string) bool { return !strings.Contains(part, ":") }) {
		r.OnMissing = rules.MissingSkip
	}
	if d.name == "limit_conn" {
		return r
	}
	r.Limit, r.Burst = u.zone.rate, u.delay+1
	wait := float64(u.count-u.delay) * float64(r.Limit.Period) / float64(r.Limit.Count)
	r.MaxDelay = (time.Duration(min(wait, float64(rules.MaxPeriod))) + time.Millisecond - 1).Truncate(time.Millisecond)
	if u.dryRun {
		r.Burst = u.count + 1
	}
	return r
}
