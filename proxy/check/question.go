package check

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/netip"
	"slices"
	"unique"
	"unsafe"

	"github.com/valyala/fastjson"

	"github.com/tidegate/tidegate/node"
	"github.com/tidegate/tidegate/rules"
	"github.com/tidegate/tidegate/rules/yamlfile"
)

const (
	// maxFields bounds the headers, and the attributes, of one described request.
	maxFields = 1024

	// maxValues bounds the parser's memory, which is some 400 bytes for a value that may take two to write.
	maxValues = 32_768
)

// The members of a check. Each is given at most once, and null is the same as leaving it out.
const (
	memberRule = iota
	memberKey
	memberPlan
	memberCost
	memberForce
	memberLimit
	memberMethod // from here on they describe a request
	memberHost
	memberPath
	memberIP
	memberHeaders
	memberAttrs
	memberBody
	memberCount
)

var memberNames = [memberCount]string{
	"rule", "key", "plan", "cost", "force", "limit", "method", "host", "path", "ip", "headers", "attrs", "body",
}

var defaultMethod, defaultPath = []byte("GET"), []byte("/")

// A question is the body of a call, as items for the node. Their requests are views of the parser's memory.
type question struct {
	items []node.Item
	batch bool

	parser   fastjson.Parser
	requests []rules.Request // one for each item
	numbers  []byte          // the text of numbers that stand for strings

	members [memberCount]*fastjson.Value // of the check that is being read
	err     error                        // the first
}

func (q *question) parse(body []byte, refund bool) error {
	q.items, q.numbers, q.err = q.items[:0], q.numbers[:0], nil
	body = bytes.TrimPrefix(body, []byte("\ufeff"))
	if !json.Valid(body) { // fastjson lets some malformed strings and numbers pass
		return fmt.Errorf("the body is not JSON: %w", json.Unmarshal(body, new(json.RawMessage)))
	}
	if len(body) > maxValues && countValues(body) > maxValues {
		return fmt.Errorf("the body holds more than %d values", maxValues)
	}
	root, err := q.parser.ParseBytes(body)
	if err != nil {
		return fmt.Errorf("the body is nested more than %d deep", fastjson.MaxDepth)
	}

	list, checks := root.Get("checks"), []*fastjson.Value{root}
	if q.batch = isGiven(list); q.batch {
		if checks = list.GetArray(); len(checks) == 0 || len(checks) > node.MaxItems || countGiven(root) > 1 {
			return fmt.Errorf(`"checks" must stand alone, and be a list of 1 to %d checks`, node.MaxItems)
		}
	}
	q.requests = slices.Grow(q.requests[:0], len(checks))[:len(checks)]
	for i, check := range checks {
		q.items = append(q.items, q.readCheck(check, &q.requests[i], refund))
		if q.err != nil && q.batch {
			return fmt.Errorf("item %d: %w", i, q.err)
		}
	}
	return q.err
}

// countValues counts those of valid JSON, and one more for each empty list or object.
func countValues(body []byte) int {
	count, inString := 1, false
	for i := 0; i < len(body); i++ {
		switch body[i] {
		case '\\':
			i++
		case '"':
			inString = !inString
		case ',', '[', '{':
			if !inString {
				count++
			}
		}
	}
	return count
}

// isGiven takes null for a member that is left out, since many encoders write every field of a type.
func isGiven(v *fastjson.Value) bool { return v != nil && v.Type() != fastjson.TypeNull }

func countGiven(object *fastjson.Value) (count int) {
	object.GetObject().Visit(func(_ []byte, v *fastjson.Value) {
		if isGiven(v) {
			count++
		}
	})
	return count
}

func (q *question) fail(err error) {
	if q.err == nil {
		q.err = err
	}
}

func (q *question) readCheck(check *fastjson.Value, req *rules.Request, refund bool) node.Item {
	q.collectMembers(check)
	item := node.Item{
		Rule:  intern(q.text(memberRule)),
		Plan:  intern(q.text(memberPlan)),
		Key:   string(q.text(memberKey)), // a copy, since the node may keep it as a consumer's name
		Terms: q.readTerms(refund),
	}
	named, described := slices.ContainsFunc(q.members[:memberCost], isGiven), slices.ContainsFunc(q.members[memberMethod:], isGiven)
	switch {
	case named && described:
		q.fail(errors.New("name a rule and a key, or describe a request, but not both"))
	case described:
		q.readRequest(req)
		item.Request = req
	case item.Rule == "" && (item.Limit == nil || item.Key == ""):
		q.fail(errors.New(`give "rule" and "key", or describe a request by "method", "host", "path", "ip", "headers" or "attrs"`))
	}
	return item
}

func (q *question) collectMembers(check *fastjson.Value) {
	clear(q.members[:])
	if check.Type() != fastjson.TypeObject {
		q.fail(errors.New(`a check is an object, such as {"rule": "api", "key": "alice"}`))
		return
	}
	check.GetObject().Visit(func(name []byte, value *fastjson.Value) {
		switch m := slices.Index(memberNames[:], view(name)); {
		case q.err != nil, string(name) == "checks" && !isGiven(value):
		case m < 0:
			q.fail(yamlfile.Unknown("field", string(name), memberNames[:]))
		case q.members[m] != nil:
			q.fail(fmt.Errorf("%q is given twice", name))
		case isGiven(value):
			q.members[m] = value
		}
	})
}

func (q *question) readTerms(refund bool) (terms node.Terms) {
	if v := q.members[memberCost]; v != nil {
		cost, err := v.Float64() // exact up to MaxCount, and some encoders write 1 as 1.0
		if err != nil || cost != math.Trunc(cost) || cost < 0 || cost > rules.MaxCount {
			q.fail(fmt.Errorf(`"cost" is %.40s, and must be a whole number from 0 to %d`, v, int64(rules.MaxCount)))
		}
		terms.Cost, terms.Look = int64(cost), cost == 0
	}
	if v := q.members[memberForce]; v != nil {
		force, err := v.Bool()
		if err != nil || force && refund {
			q.fail(errors.New(`"force" must be true or false, and a refund cannot be forced`))
		}
		terms.Force = force && !terms.Look
	}
	terms.Refund = refund && !terms.Look
	if q.members[memberLimit] != nil {
		limit, err := rules.ParseLimit(view(q.text(memberLimit)))
		q.fail(err)
		terms.Limit = &limit
	}
	return terms
}

func (q *question) readRequest(req *rules.Request) {
	req.Reset()
	req.Method, req.Path, req.Body = defaultMethod, defaultPath, q.text(memberBody)
	req.Headers = q.appendFields(req.Headers, memberHeaders)
	req.Attrs = q.appendFields(req.Attrs, memberAttrs)
	if method := q.text(memberMethod); len(method) > 0 {
		req.Method = method
	}
	if req.Host = q.text(memberHost); req.Host == nil {
		req.Host = req.Header("Host")
	}
	if target := q.text(memberPath); len(target) > 0 {
		if req.SetTarget(target); !bytes.HasPrefix(req.Path, defaultPath) {
			q.fail(errors.New(`"path" must start with / or be a whole URL`))
		}
	}
	if ip := q.text(memberIP); ip != nil {
		ip, _, _ = bytes.Cut(ip, []byte("%")) // a zone would be kept
		var err error
		if req.Addr, err = netip.ParseAddr(view(ip)); err != nil {
			q.fail(fmt.Errorf(`"ip" is %.60q, which is no address`, ip))
		}
	}
}

// appendFields reads an object whose values are strings, or lists of them.
func (q *question) appendFields(fields []rules.Field, member int) []rules.Field {
	object := q.members[member]
	if object != nil && object.Type() != fastjson.TypeObject {
		q.fail(fmt.Errorf("%q must be an object of names and values", memberNames[member]))
	}
	object.GetObject().Visit(func(name []byte, value *fastjson.Value) {
		values := []*fastjson.Value{value}
		if value.Type() == fastjson.TypeArray {
			values = value.GetArray()
		}
		for _, v := range values {
			if q.err != nil || !isGiven(v) {
				continue
			}
			if fields = append(fields, rules.Field{Name: name, Value: q.scalar(v, view(name))}); len(fields) > maxFields {
				q.fail(fmt.Errorf("%q has more than %d values", memberNames[member], maxFields))
			}
		}
	})
	return fields
}

// text is nil for a member that is not given.
func (q *question) text(member int) []byte {
	if q.members[member] == nil {
		return nil
	}
	return q.scalar(q.members[member], memberNames[member])
}

// scalar takes a number, such as a user's ID, for the string that spells it.
func (q *question) scalar(v *fastjson.Value, name string) []byte {
	switch v.Type() {
	case fastjson.TypeString:
		return v.GetStringBytes()
	case fastjson.TypeNumber:
		start := len(q.numbers)
		q.numbers = v.MarshalTo(q.numbers)
		return q.numbers[start:]
	}
	q.fail(fmt.Errorf("%.60q must be a string or a number", name))
	return nil
}

// intern copies a name that comes again and again, but not each time.
func intern(name []byte) string {
	if len(name) == 0 {
		return ""
	}
	return unique.Make(string(name)).Value()
}

// view is text as a string, for as long as text does not change.
func view(text []byte) string { return unsafe.String(unsafe.SliceData(text), len(text)) }
