package rules

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidegate/tidegate/rules/internal/yamltree"
)

const maxResponseBody = 64 << 10

// termsFields returns the fields that a rule and its overrides have in common.
func (d *decoder) termsFields(n *node, t *terms) fields {
	t.line = n.Line
	if both := n.Get("concurrency"); both != nil && n.Get("limit") != nil {
		d.failAt(both.Line, `"concurrency" stands in place of "limit"; for both, write two rules`)
	}
	return fields{
		"limit":       optional(d, &t.limit, ParseLimit),
		"concurrency": optional(d, &t.limit, concurrency),
		"burst":       optional(d, &t.burst, between[int64](0, MaxCount)),
		"algorithm":   optional(d, &t.algorithm, oneOf[Algorithm](algorithmNames[:Concurrency]...)),
		"action":      optional(d, &t.action, oneOf[Action](actionNames...)),
		"max_delay":   optional(d, &t.maxDelay, duration),
		"ban_for":     optional(d, &t.banFor, duration),
		"scope":       optional(d, &t.scope, oneOf[Scope](scopeNames...)),
		"consistency": optional(d, &t.strict, either("eventual", "strict")),
		"partition":   optional(d, &t.split, either("available", "split")),
		"timezone":    into(d, &t.zone, d.timezone),
		"cost":        func(n *node) { t.cost = d.cost(n) },
		"response":    func(n *node) { t.response = d.response(n) },
	}
}

func concurrency(text string) (Limit, error) {
	if strings.EqualFold(text, "unlimited") {
		return Limit{Unlimited: true}, nil
	}
	count, err := between[int64](0, MaxCount)(text)
	return Limit{Count: count}, err
}

// timezone refuses Local, which would renew a quota at a different time on each node.
func (d *decoder) timezone(name string) (*time.Location, error) {
	if zone := d.zones[name]; zone != nil {
		return zone, nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil || name == "" || strings.HasPrefix(strings.ToLower(name), "local") {
		return nil, fmt.Errorf("unknown time zone %s; use an IANA name like Europe/Paris, or UTC", quote(name))
	}
	d.zones[name] = zone
	return zone, nil
}

func (d *decoder) cost(n *node) *Cost {
	c := &Cost{Units: 1}
	units := into(d, &c.Units, between[int64](0, MaxCount))
	if n.Kind != yamltree.Map {
		units(n)
		return c
	}
	ok := d.object(n, fields{
		"request_header":  into(d, &c.RequestHeader, token),
		"response_header": into(d, &c.ResponseHeader, token),
		"response_json":   into(d, &c.ResponseJSON, fieldPath),
		"reserve":         units,
	})
	switch {
	case !ok:
	case stated(n, "request_header", "response_header", "response_json") != 1:
		d.fail(n, "give exactly one of request_header, response_header and response_json")
	case n.Get("reserve") != nil && !c.FromResponse():
		d.fail(n, "reserve is only for a cost that comes from the response")
	}
	return c
}

// stated counts how many of the fields a map has.
func stated(n *node, names ...string) int {
	return len(slices.DeleteFunc(names, func(name string) bool { return n.Get(name) == nil }))
}

// fieldPath is the place of a value in JSON.
func fieldPath(text string) (string, error) {
	if slices.Contains(strings.Split(text, "."), "") {
		return "", fmt.Errorf("%s is not field names joined by dots, like usage.total_tokens", quote(text))
	}
	return someText(text)
}

func (d *decoder) response(n *node) *Response {
	r := &Response{}
	d.object(n, fields{
		"status":       into(d, &r.Status, between(200, 599)),
		"body":         into(d, &r.Body, responseBody),
		"content_type": into(d, &r.ContentType, someText),
		"headers": func(n *node) {
			d.entries(n, func(name, value *node) {
				var h Header
				into(d, &h.Name, responseHeader)(name)
				into(d, &h.Value, someText)(value)
				r.Headers = append(r.Headers, h)
			})
		},
	})
	if r.Body != "" && r.ContentType == "" {
		r.ContentType = "text/plain; charset=utf-8"
		if json.Valid([]byte(r.Body)) {
			r.ContentType = "application/json"
		}
	}
	return r
}

func responseBody(text string) (string, error) {
	if len(text) > maxResponseBody {
		return "", fmt.Errorf("it is larger than %d KiB", maxResponseBody>>10)
	}
	return text, nil
}

func responseHeader(name string) (string, error) {
	switch strings.ToLower(name) {
	case "content-length", "transfer-encoding", "connection", "upgrade", "trailer":
		return "", fmt.Errorf("%s frames the answer and cannot be set", name)
	case "content-type":
		return "", fmt.Errorf("set %s with content_type", name)
	}
	return token(name)
}
