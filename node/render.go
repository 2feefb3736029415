package node

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/tidegate/tidegate/rules"
)

// A Header is one that a door sets on its answer, in place of any of that name.
type Header struct {
	Name, Value []byte
	Plain       bool // it holds only numbers and rules' names, and means nothing to an HTTP server
}

const exposedHeaders = "Retry-After, RateLimit, RateLimit-Policy, X-RateLimit-Limit, X-RateLimit-Remaining, X-RateLimit-Reset"

var (
	limitHeader       = []byte("X-RateLimit-Limit")
	remainingHeader   = []byte("X-RateLimit-Remaining")
	resetHeader       = []byte("X-RateLimit-Reset")
	policyHeader      = []byte("RateLimit-Policy")
	rateLimitHeader   = []byte("RateLimit")
	retryAfterHeader  = []byte("Retry-After")
	allowOriginHeader = []byte("Access-Control-Allow-Origin")

	problemType      = header("Content-Type", "application/problem+json")
	bearerChallenge  = header("WWW-Authenticate", "Bearer")
	apiKeyChallenge  = header("WWW-Authenticate", "ApiKey")
	exposeHeaders    = header("Access-Control-Expose-Headers", exposedHeaders)
	allowCredentials = header("Access-Control-Allow-Credentials", "true")
	varyByOrigin     = header("Vary", "Origin")
)

func header(name, value string) Header { return Header{Name: []byte(name), Value: []byte(value)} }

// problems holds the default answer to each outcome. The members are those of RFC 9457.
var problems = [...]struct {
	status  int
	members string
}{
	Admitted:     {status: http.StatusOK},
	Waiting:      {http.StatusServiceUnavailable, undecided},
	Unavailable:  {http.StatusServiceUnavailable, undecided},
	Refused:      {http.StatusTooManyRequests, quotaExceeded},
	Dropped:      {http.StatusTooManyRequests, quotaExceeded},
	Unauthorized: {http.StatusUnauthorized, `"title":"Unauthorized","detail":"The credential is missing, wrong, revoked or expired."`},
	Blocked:      {http.StatusForbidden, `"title":"Forbidden","detail":"This client is blocked."`},
	Ambiguous:    {http.StatusBadRequest, `"title":"Bad Request","detail":"The request gives different values for one key."`},
}

const (
	quotaExceeded = `"type":"https://iana.org/assignments/http-problem-types#quota-exceeded","title":"Too Many Requests"`
	undecided     = `"title":"Service Unavailable","detail":"The limit cannot be checked at present."`
)

// tierText is what answers say of a tier, rendered once.
type tierText struct {
	name    []byte // quoted; a rule's name needs no escapes in a header or in JSON
	limit   []byte
	policy  []byte
	headers []Header // of a custom refusal
	body    []byte

	keyMissing string // the problem's members under on_missing: reject, if the key is no credential
}

func newTierText(r *rules.Rule, p *rules.Policy) tierText {
	text := tierText{name: strconv.AppendQuote(nil, r.Name), limit: strconv.AppendInt(nil, p.Limit.Count, 10)}
	if r.OnMissing == rules.MissingReject && !r.Key.PerConsumer() {
		detail, _ := json.Marshal("The request needs a readable value for " + r.Key.String() + ".") // a string cannot fail
		text.keyMissing = `"title":"Unauthorized","detail":` + string(detail)
	}
	text.policy = fmt.Appendf(nil, "%s;q=%d", text.name, p.Limit.Count)
	if p.Algorithm == rules.Concurrency {
		text.policy = append(text.policy, `;qu="concurrent-requests"`...)
	} else if p.Limit.Period%time.Second == 0 { // the draft has no fractions
		text.policy = fmt.Appendf(text.policy, ";w=%d", p.Limit.Period/time.Second)
	}
	if custom := p.Response; custom != nil {
		text.body = []byte(custom.Body)
		if custom.ContentType != "" {
			text.headers = append(text.headers, header("Content-Type", custom.ContentType))
		}
		for _, h := range custom.Headers {
			text.headers = append(text.headers, header(h.Name, h.Value))
		}
	}
	return text
}

// Status is that of the refusal, or 200 if the request is allowed.
func (d *Decision) Status() int {
	if t := d.customized(); t != nil && t.policy.Response.Status != 0 {
		return t.policy.Response.Status
	}
	return problems[d.Outcome].status
}

// customized returns the tier that refuses, if it has a response of its own.
func (d *Decision) customized() *tier {
	if d.OverLimit() {
		if i := d.tightest(everyItem); i >= 0 && d.stakes[i].tier.policy.Response != nil {
			return d.stakes[i].tier
		}
	}
	return nil
}

// RetryAfter is how long a client that was turned away should wait, or 0 if waiting will not help.
func (d *Decision) RetryAfter() time.Duration {
	switch d.Outcome {
	case Refused, Dropped:
		if i := d.tightest(everyItem); i >= 0 && waitOf(&d.charges[i]) != never {
			return max(d.charges[i].Wait, 1)
		}
	case Blocked:
		return time.Duration(d.blockedUntil - d.now)
	case Waiting, Unavailable:
		return time.Second
	}
	return 0
}

// Headers returns the headers of the answer, whether it is a refusal or the upstream's. They are
// valid until the next use of the Decision.
func (d *Decision) Headers() []Header {
	d.headers, d.text = d.headers[:0], d.text[:0]
	if i := d.tightest(everyItem); i >= 0 {
		d.addRateHeaders(i)
	}
	if d.Outcome != Admitted {
		d.addRefusalHeaders()
	}
	return d.headers
}

// FailureHeaders is Headers for an admitted request that the door answers itself, as with a 502.
func (d *Decision) FailureHeaders() []Header {
	d.Headers()
	d.addCORSHeaders()
	return d.headers
}

func (d *Decision) addRateHeaders(i int) {
	c, text := &d.charges[i], &d.stakes[i].tier.text
	d.headers = append(d.headers, Header{Name: limitHeader, Value: text.limit, Plain: true})
	remaining := d.addNumber(remainingHeader, max(c.Remaining, 0))
	d.addNumber(resetHeader, seconds(time.Duration(d.now)+c.Reset))

	start := len(d.text)
	for j := range d.stakes {
		if d.shown(j) && !d.repeats(j, d.shown) {
			if len(d.text) > start {
				d.text = append(d.text, ", "...)
			}
			d.text = append(d.text, d.stakes[j].tier.text.policy...)
		}
	}
	d.addText(policyHeader, start)

	// The draft wants t no later than Retry-After.
	more := c.Reset - d.waited()
	if wait := d.RetryAfter(); wait > 0 {
		more = wait
	}
	start = len(d.text)
	d.text = append(append(append(d.text, text.name...), ";r="...), remaining...)
	d.text = strconv.AppendInt(append(d.text, ";t="...), seconds(max(more, 0)), 10)
	d.addText(rateLimitHeader, start)
}

// waited is how long the request was held back after it was decided on.
func (d *Decision) waited() time.Duration {
	if d.Outcome == Admitted {
		return d.delay
	}
	return 0
}

// repeats reports whether a listed charge before charge i is under the same rule.
func (d *Decision) repeats(i int, listed func(int) bool) bool {
	for j := range i {
		if d.stakes[j].tier.rule == d.stakes[i].tier.rule && listed(j) {
			return true
		}
	}
	return false
}

func (d *Decision) addRefusalHeaders() {
	d.headers = append(d.headers, problemType)
	if wait := d.RetryAfter(); wait > 0 {
		d.addNumber(retryAfterHeader, seconds(wait))
	}
	if d.Outcome == Unauthorized {
		d.headers = append(d.headers, challenge(&d.view.book.set.Identity))
	}
	d.addCORSHeaders()
	if t := d.customized(); t != nil {
		for _, custom := range t.text.headers {
			d.headers = slices.DeleteFunc(d.headers, func(h Header) bool { return bytes.EqualFold(h.Name, custom.Name) })
			d.headers = append(d.headers, custom)
		}
	}
}

// addCORSHeaders lets a page from an allowed origin read an answer that no upstream wrote.
func (d *Decision) addCORSHeaders() {
	if len(d.origin) > 0 {
		d.headers = append(d.headers, Header{Name: allowOriginHeader, Value: d.origin}, exposeHeaders, varyByOrigin)
		if d.view.book.set.CORS.Credentials {
			d.headers = append(d.headers, allowCredentials)
		}
	}
}

func challenge(sources *rules.Identity) Header {
	if sources.JWT != nil || sources.APIKey != nil && isNamed([]byte("Authorization"), sources.APIKey.Header) {
		return bearerChallenge
	}
	return apiKeyChallenge
}

func (d *Decision) addNumber(name []byte, n int64) (value []byte) {
	start := len(d.text)
	d.text = strconv.AppendInt(d.text, n, 10)
	d.addText(name, start)
	return d.text[start:]
}

func (d *Decision) addText(name []byte, start int) {
	d.headers = append(d.headers, Header{Name: name, Value: slices.Clip(d.text[start:]), Plain: true})
}

// ExposeHeaders returns what to add to Access-Control-Expose-Headers of an admitted answer, so that a
// page from an allowed origin can read its limits. It is "" for any other client.
func (d *Decision) ExposeHeaders() string {
	if len(d.origin) == 0 || d.tightest(everyItem) < 0 {
		return ""
	}
	return exposedHeaders
}

// Body is that of the refusal. It is valid until the next use of the Decision.
func (d *Decision) Body() []byte {
	if d.Outcome == Admitted {
		return nil
	}
	if t := d.customized(); t != nil && len(t.text.body) > 0 {
		return t.text.body
	}
	members := problems[d.Outcome].members
	if d.Outcome == Unauthorized && d.fault == nil && d.deniedBy.text.keyMissing != "" {
		members = d.deniedBy.text.keyMissing
	}
	b := append(append(d.body[:0], '{'), members...)
	b = strconv.AppendInt(append(b, `,"status":`...), int64(d.Status()), 10)
	if d.OverLimit() {
		b = d.appendViolations(b)
	}
	d.body = append(b, "}\n"...)
	return d.body
}

func (d *Decision) appendViolations(b []byte) []byte {
	if wait := d.RetryAfter(); wait > 0 {
		b = append(strconv.AppendInt(append(b, `,"detail":"Try again in `...), seconds(wait), 10), ` s."`...)
	} else {
		b = append(b, `,"detail":"The request costs more than the limit ever allows."`...)
	}
	b = append(b, `,"violated-policies":[`...)
	for i := range d.stakes {
		if d.refuses(i) && !d.repeats(i, d.refuses) {
			b = append(append(b, d.stakes[i].tier.text.name...), ',')
		}
	}
	return append(bytes.TrimSuffix(b, []byte(",")), ']')
}

// seconds rounds up, so that a client that waits as told gets in.
func seconds(d time.Duration) int64 { return int64((d + time.Second - 1) / time.Second) }
