package rules

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidegate/tidegate/rules/yamlfile"
)

const maxResponseBody = 64 << 10

// termsFields returns the fields that a rule and its overrides have in common.
func (d *decoder) termsFields(n *node, t *terms) fields {
	t.line = n.Line
	if both := n.Get("concurrency"); both != nil && n.Get("limit") != nil {
		d.FailAt(both.Line, `"concurrency" stands in place of "limit"; for both, write two rules`)
	}
	return fields{
		"limit":       yamlfile.Optional(d.Decoder, &t.limit, ParseLimit),
		"concurrency": yamlfile.Optional(d.Decoder, &t.limit, concurrency),
		"burst":       yamlfile.Optional(d.Decoder, &t.burst, yamlfile.Between[int64](0, MaxCount)),
		"algorithm":   yamlfile.Optional(d.Decoder, &t.algorithm, yamlfile.OneOf[Algorithm](algorithmNames[:Concurrency]...)),
		"action":      yamlfile.Optional(d.Decoder, &t.action, yamlfile.OneOf[Action](actionNames...)),
		"max_delay":   yamlfile.Optional(d.Decoder, &t.maxDelay, duration),
		"ban_for":     yamlfile.Optional(d.Decoder, &t.banFor, duration),
		"scope":       yamlfile.Optional(d.Decoder, &t.scope, yamlfile.OneOf[Scope](scopeNames...)),
		"consistency": yamlfile.Optional(d.Decoder, &t.strict, yamlfile.Either("eventual", "strict")),
		"partition":   yamlfile.Optional(d.Decoder, &t.split, yamlfile.Either("available", "split")),
		"timezone":    yamlfile.Into(d.Decoder, &t.zone, d.timezone),
		"anchor":      yamlfile.Optional(d.Decoder, &t.anchor, instant),
		"cost":        func(n *node) { t.cost = d.cost(n) },
		"response":    func(n *node) { t.response = d.response(n) },
	}
}

func concurrency(text string) (Limit, error) {
	if strings.EqualFold(text, "unlimited") {
		return Limit{Unlimited: true}, nil
	}
	count, err := yamlfile.Between[int64](0, MaxCount)(text)
	return Limit{Count: count}, err
}

// timezone refuses Local, which would renew a quota at a different time on each node.
func (d *decoder) timezone(name string) (*time.Location, error) {
	if zone := d.zones[name]; zone != nil {
		return zone, nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil || name == "" || strings.HasPrefix(strings.ToLower(name), "local") {
		return nil, fmt.Errorf("unknown time zone %s; use an IANA name like Europe/Paris, or UTC", yamlfile.Quote(name))
	}
	d.zones[name] = zone
	return zone, nil
}

func (d *decoder) cost(n *node) *Cost {
	c := &Cost{Units: 1}
	units := yamlfile.Into(d.Decoder, &c.Units, yamlfile.Between[int64](0, MaxCount))
	if n.Kind != yamlfile.Map {
		units(n)
		return c
	}
	ok := d.Object(n, fields{
		"request_header":  yamlfile.Into(d.Decoder, &c.RequestHeader, token),
		"response_header": yamlfile.Into(d.Decoder, &c.ResponseHeader, token),
		"response_json":   yamlfile.Into(d.Decoder, &c.ResponseJSON, fieldPath),
		"reserve":         units,
	})
	switch {
	case !ok:
	case n.Stated("request_header", "response_header", "response_json") != 1:
		d.Fail(n, "give exactly one of request_header, response_header and response_json")
	case n.Get("reserve") != nil && !c.FromResponse():
		d.Fail(n, "reserve is only for a cost that comes from the response")
	}
	return c
}

const alphanumeric = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

// token is the name of a header or a method.
func token(text string) (string, error) {
	if text == "" || strings.Trim(text, alphanumeric+"!#$%&'*+-.^_`|~") != "" {
		return "", fmt.Errorf("%s is not a name that HTTP allows", yamlfile.Quote(text))
	}
	return text, nil
}

func duration(text string) (time.Duration, error) {
	if d, err := time.ParseDuration(text); err == nil && d == 0 {
		return 0, nil
	}
	d, _, err := parsePeriod(strings.ToLower(text))
	return d, err
}

// instant reads a date or a time as Unix nanoseconds.
func instant(text string) (int64, error) {
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if t, err := time.Parse(layout, text); err == nil && 1970 <= t.Year() && t.Year() < 2200 {
			return t.UnixNano(), nil
		}
	}
	return 0, fmt.Errorf("%s is not a date like 2026-03-15 or a time like 2026-03-15T17:00:00Z, from 1970 to 2199", yamlfile.Quote(text))
}

// fieldPath is the place of a value in JSON.
func fieldPath(text string) (string, error) {
	if slices.Contains(strings.Split(text, "."), "") {
		return "", fmt.Errorf("%s is not field names joined by dots, like usage.total_tokens", yamlfile.Quote(text))
	}
	return yamlfile.Text(text)
}

func (d *decoder) response(n *node) *Response {
	r := &Response{}
	d.Object(n, fields{
		"status":       yamlfile.Into(d.Decoder, &r.Status, yamlfile.Between(200, 599)),
		"body":         yamlfile.Into(d.Decoder, &r.Body, responseBody),
		"content_type": yamlfile.Into(d.Decoder, &r.ContentType, yamlfile.Text),
		"headers": func(n *node) {
			d.Entries(n, func(name, value *node) {
				var h Header
				yamlfile.Into(d.Decoder, &h.Name, responseHeader)(name)
				yamlfile.Into(d.Decoder, &h.Value, yamlfile.Text)(value)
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
