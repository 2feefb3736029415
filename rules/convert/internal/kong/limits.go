package kong

import (
	"encoding/json"
	"strings"

	"github.com/tidegate/tidegate/rules"
	"github.com/tidegate/tidegate/rules/convert/internal/draft"
	"github.com/tidegate/tidegate/rules/convert/internal/traffic"
)

// convert adds a rule for each window of an instance.
func (c *converter) convert(p *plugin, requests traffic.Set) {
	base := draft.Rule{Name: p.label(), Algorithm: rules.FixedWindow}
	if code := p.setting("error_code"); code.Exists() {
		status, _ := c.Whole(code.Pos, "error_code", code.Text(), 1)
		base.Status = int(status)
	}
	if message := p.setting("error_message").Text(); message != "" {
		base.Body = errorBody(message)
	}
	if hide := p.setting("hide_client_headers"); hide.Is("true") {
		c.Gap(hide.Pos, "tidegate always sends its rate-limit headers")
	}
	read := c.periods
	if p.name == advancedPlugin {
		read = c.windows
	}
	for _, r := range read(p, base) {
		c.addByKey(p, r, requests)
	}
}

func errorBody(message string) string {
	var body strings.Builder
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(map[string]string{"message": message}) // strings always encode
	return strings.TrimSpace(body.String())
}

var periods = []string{"second", "minute", "hour", "day", "month", "year"}

func (c *converter) periods(p *plugin, base draft.Rule) (all []draft.Rule) {
	stated := 0
	for _, period := range periods {
		v := p.setting(period)
		if !v.Exists() {
			continue
		}
		stated++
		if count, ok := c.Whole(v.Pos, period, v.Text(), 1); ok {
			r := base
			r.At, r.About, r.Name = v.Pos, p.name+", "+period+": "+v.Text(), r.Name+"-"+period
			r.Limit, _ = rules.ParseLimit("1/" + period)
			r.Limit.Count = count
			all = append(all, r)
		}
	}
	switch policy := p.setting("policy"); {
	case stated == 0:
		c.Gap(p.Pos, "this plugin sets none of %s", strings.Join(periods, ", "))
	case policy.Is("redis") && stated > 1:
		c.Gap(policy.Pos, "with Redis, Kong charged a refused request to its other periods; here a refusal is free. Redis is not needed")
	case policy.Is("redis") || policy.Is("cluster"):
		c.Note(policy.Pos, "tidegate shares counts itself, so the store and its settings are not needed")
	}
	return all
}

func (c *converter) windows(p *plugin, base draft.Rule) (all []draft.Rule) {
	limits, sizes := p.setting("limit").Items(), p.setting("window_size").Items()
	if len(limits) != len(sizes) || len(limits) == 0 {
		c.Gap(p.Pos, "this plugin needs as many values in limit as in window_size, and is left out")
		return nil
	}
	if !p.setting("window_type").Is("fixed") {
		base.Algorithm = rules.SlidingWindow
		if !p.setting("disable_penalty").Is("true") {
			c.Gap(p.Pos, "%s also counted the requests that it refused; here a refusal is free", p.name)
		}
	}
	for _, field := range []string{"consumer_groups", "compound_identifier", "throttling"} {
		if v := p.setting(field); len(v.Items()) > 0 && !v.Get("enabled").Is("false") {
			c.Gap(v.Pos, "%s is ignored", field)
		}
	}
	if namespace := p.setting("namespace").Text(); namespace != "" {
		base.Counter = "namespace " + namespace
	}
	for i, limit := range limits {
		count, countOK := c.Whole(limit.Pos, "limit", limit.Text(), 1)
		if length, ok := c.Seconds(sizes[i].Pos, "window_size", sizes[i].Text()); ok && countOK {
			r := base
			r.At, r.Name, r.Limit = limit.Pos, r.Name+"-"+sizes[i].Text()+"s", draft.Per(count, length)
			r.About = p.name + ", " + limit.Text() + " in " + sizes[i].Text() + " s"
			all = append(all, r)
		}
	}
	return all
}

// addByKey settles whom a rule counts. Like tidegate, Kong falls back to the client's address.
func (c *converter) addByKey(p *plugin, r draft.Rule, requests traffic.Set) {
	by := p.setting("limit_by").Or(p.setting("identifier"))
	r.Key = []string{"ip"}
	switch kind := strings.ToLower(by.Text()); kind {
	case "ip":
	case "", "consumer", "credential":
		if kind == "credential" {
			c.Gap(by.Pos, "all credentials of a consumer share one count")
		}
		// A dump spells out the default even where no caller is ever identified. A snippet means it.
		if c.hasConsumers || len(c.authentication) > 0 || p.consumer != nil || kind != "" && len(c.routes) == 0 {
			r.Key = []string{"consumer"}
			c.reportIdentity(p)
		} else if kind != "" {
			c.Note(by.Pos, "these files have no consumer and no plugin that identifies one, so Kong counted by address")
		}
	case "header":
		r.Key = []string{"header:" + p.setting("header_name").Text()}
	case "path":
		pooled := traffic.Of(traffic.ExactPath(p.setting("path").Text()))
		c.Add(r, requests.And(pooled.Not()))
		r.Name, r.Key, requests = r.Name+"-path", []string{"none"}, requests.And(pooled)
	case "service":
		r.Key = []string{"none"}
		c.addPerService(r, requests)
		return
	default:
		c.Gap(by.Pos, "rules cannot count by %.60s; the client's address is counted in its place", kind)
	}
	c.Add(r, requests)
}

func (c *converter) addPerService(r draft.Rule, requests traffic.Set) {
	if len(c.routes) == 0 {
		c.Add(r, requests)
	}
	seen := map[*entity]bool{nil: true}
	for _, route := range c.routes {
		if service := route.service; !seen[service] {
			seen[service] = true
			own := traffic.FirstMatch(c.table, func(to *entity) bool { return to != nil && to.service == service })
			if both := requests.And(own); len(both) > 0 {
				part := r
				part.Counter = ""
				if !strings.Contains(r.Name, service.name) {
					part.Name += "-" + service.name
				}
				c.Add(part, both)
			}
		}
	}
}
