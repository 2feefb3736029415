// Package envoy imports the descriptors of envoyproxy/ratelimit.
//
// Envoy sends a domain and descriptors, which tidegate's RateLimitService shows to rules as attrs.
package envoy

import (
	"slices"
	"strings"
	"time"

	"github.com/tidegate/tidegate/rules"
	"github.com/tidegate/tidegate/rules/convert/internal/draft"
	"github.com/tidegate/tidegate/rules/convert/internal/source"
	"github.com/tidegate/tidegate/rules/convert/internal/traffic"
	"github.com/tidegate/tidegate/rules/envoyattr"
)

const day = 24 * time.Hour

// Windows have fixed lengths and are counted from 1970, so weeks begin on Thursday.
var units = map[string]time.Duration{
	"second": time.Second, "minute": time.Minute, "hour": time.Hour,
	"day": day, "week": 7 * day, "month": 30 * day, "year": 365 * day,
}

var (
	descriptorFields = []string{
		"key", "value", "rate_limit", "descriptors", "shadow_mode", "share_threshold", "quota_mode",
		"detailed_metric", "value_to_metric", "metadata",
	}
	limitFields = []string{"unit", "requests_per_unit", "unlimited", "name", "replaces"}
)

// A place is how far matching has come down the tree of descriptors.
type place struct {
	requests traffic.Set
	keys     []string // of the entries so far
	counted  []string // the parts of the rule's key: entries that can have more than one value
	name     string
}

type converter struct{ *draft.Draft }

// Import converts configuration files, bare or in a ConfigMap.
func Import(d *draft.Draft, files []source.File) error {
	docs, templated, err := source.YAML(files)
	if err != nil {
		return err
	}
	c := converter{d}
	for _, doc := range docs {
		if !doc.Get("descriptors").Exists() {
			continue
		}
		d.Templated(templated)
		root := place{requests: traffic.All()}
		if domain := doc.Get("domain"); domain.Text() != "" {
			c.reportPlaceholder(domain)
			root.name, root.requests = domain.Text(), traffic.Of(traffic.Is(traffic.Attr(envoyattr.Domain), traffic.Literal(domain.Text())))
		}
		d.Note(doc.Pos, "these rules match the descriptors that Envoy sends: point its rate limit filter at tidegate serve --grpc")
		d.Note(doc.Pos, "a refused request spends on none of its descriptors, as with STOP_CACHE_KEY_INCREMENT_WHEN_OVERLIMIT")
		if err := c.level(doc.Get("descriptors").Items(), root); err != nil {
			return err
		}
	}
	return nil
}

// level converts sibling descriptors. Of those with one key, an exact value goes first, then
// patterns in the order of the file, then the bare key.
func (c converter) level(descriptors []source.Value, at place) error {
	if len(descriptors) > traffic.MaxRoutes {
		return descriptors[0].Errorf("%w: more than %d descriptors side by side", source.ErrTooMuch, traffic.MaxRoutes)
	}
	byKey := map[string][]traffic.Route[source.Value]{}
	for _, v := range slices.SortedStableFunc(slices.Values(descriptors), func(a, b source.Value) int { return looseness(a) - looseness(b) }) {
		key := v.Get("key").Text()
		byKey[key] = append(byKey[key], traffic.Route[source.Value]{When: at.selector(v), To: v})
	}
	for _, v := range descriptors {
		key := v.Get("key").Text()
		if key == "" {
			c.Gap(v.Pos, "this descriptor has no key, and is left out")
			continue
		}
		requests := traffic.Of(at.selector(v))
		if looseness(v) > 0 {
			requests = traffic.FirstMatch(byKey[key], func(to source.Value) bool { return to == v })
		}
		below := at.enter(v, requests)
		c.descriptor(v, below)
		if err := c.level(v.Get("descriptors").Items(), below); err != nil {
			return err
		}
	}
	return nil
}

func looseness(v source.Value) int {
	switch value := v.Get("value").Text(); {
	case value == "":
		return 2
	case strings.Contains(value, "*"):
		return 1
	}
	return 0
}

// attr names the attribute of a descriptor's entry, if that comes next.
func (p place) attr(v source.Value) string {
	key, earlier := v.Get("key").Text(), 0
	for _, outer := range p.keys {
		if outer == key {
			earlier++
		}
	}
	return string(envoyattr.AppendEntry(nil, []byte(key), earlier))
}

func (p place) selector(v source.Value) traffic.Selector {
	field := traffic.Attr(p.attr(v))
	if value := v.Get("value").Text(); value != "" {
		return traffic.Is(field, strings.ReplaceAll(traffic.Literal(value), `\*`, "*"))
	}
	return traffic.Has(field)
}

func (p place) enter(v source.Value, requests traffic.Set) place {
	key, attr := v.Get("key").Text(), p.attr(v)
	p.requests, p.keys = p.requests.And(requests), append(slices.Clone(p.keys), key)
	p.name += "-" + key + "-" + v.Get("value").Text()
	if looseness(v) == 2 || looseness(v) == 1 && !v.Get("share_threshold").Is("true") {
		p.counted = append(slices.Clone(p.counted), "attr:"+attr)
	}
	return p
}

func (c converter) descriptor(v source.Value, at place) {
	limit := v.Get("rate_limit")
	c.reportOptions(v, limit)
	if !limit.Exists() || limit.Get("unlimited").Is("true") {
		return
	}
	length, known := units[strings.ToLower(limit.Get("unit").Text())]
	if !known {
		c.Gap(limit.Pos, "%.60q is no unit, so this limit is left out", limit.Get("unit").Text())
		return
	}
	r := draft.Rule{
		At: v.Pos, About: "descriptor " + strings.Join(at.keys, ", "), Name: at.name, Key: at.counted,
		Limit: draft.Per(0, length), Algorithm: rules.FixedWindow, Shadow: v.Get("shadow_mode").Is("true"),
	}
	if count := limit.Get("requests_per_unit"); count.Exists() {
		if r.Limit.Count, known = c.Whole(count.Pos, "requests_per_unit", count.Text(), 0); !known {
			return
		}
	}
	if r.Key == nil {
		r.Key = []string{"none"}
	}
	c.Add(r, at.requests.And(deeper(v, at).Or(reordered(at.keys)).Not()))
}

// reordered is the descriptors that list the keys in another order: at the first place that differs
// stands one of the later keys.
func reordered(keys []string) traffic.Set {
	var selectors []traffic.Selector
	lead := ""
	for i, key := range keys {
		for _, later := range keys[i+1:] {
			if later != key {
				selectors = append(selectors, traffic.Is(traffic.Attr(envoyattr.Keys), traffic.Literal(lead+later)+",*"))
			}
		}
		lead += key + ","
	}
	return traffic.Of(selectors...)
}

// deeper is the requests with more entries than v, to which its limit does not apply. Callers of the
// check API may send no list of keys, so the keys of v's children count too.
func deeper(v source.Value, at place) traffic.Set {
	selectors := []traffic.Selector{traffic.Is(traffic.Attr(envoyattr.Keys), strings.Repeat("*,", len(at.keys))+"*")}
	for _, child := range v.Get("descriptors").Items() {
		if child.Get("key").Text() != "" {
			selectors = append(selectors, traffic.Has(traffic.Attr(at.attr(child))))
		}
	}
	return traffic.Of(selectors...)
}

func (c converter) reportOptions(v, limit source.Value) {
	c.reportUnknown(v, descriptorFields)
	c.reportUnknown(limit, limitFields)
	c.reportPlaceholder(v.Get("value"))
	if replaces := limit.Get("replaces"); replaces.Exists() {
		c.Gap(replaces.Pos, "descriptors are matched one by one, so the limits that this one replaces apply as well")
	}
	if quota := v.Get("quota_mode"); quota.Is("true") {
		c.Gap(quota.Pos, "this limit refuses on its own, not only when every limit in quota_mode is used up")
	}
	for _, option := range []string{"detailed_metric", "value_to_metric", "metadata"} {
		if o := v.Get(option); o.Exists() && !o.Is("false") {
			c.Note(o.Pos, "%s changes no decision and is left out", option)
		}
	}
}

func (c converter) reportUnknown(v source.Value, known []string) {
	for name, field := range v.Entries() {
		if !slices.Contains(known, strings.ToLower(name)) {
			c.Gap(field.Pos, "the field %.60q is unknown", name)
		}
	}
}

func (c converter) reportPlaceholder(v source.Value) {
	if strings.HasPrefix(v.Text(), "$") || strings.Contains(v.Text(), "{{") || strings.Contains(v.Text(), "${") {
		c.Gap(v.Pos, "%.60s looks like a placeholder and is matched as it stands; put its value in", v.Text())
	}
}
