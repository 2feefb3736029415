package rules

import (
	"net/netip"
	"strings"
	"testing"
)

type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

func mustParse(t failer, src string) *Set {
	t.Helper()
	s, err := Parse("r.yaml", []byte(src))
	if err != nil {
		t.Fatalf("%v\n%s", err, src)
	}
	return s
}

// file makes a rules file of rules in flow style, one a line from line 2, without their braces.
func file(rules ...string) string {
	return "rules:\n- {" + strings.Join(rules, "}\n- {") + "}\n"
}

// request builds a request from "METHOD TARGET" and headers such as "Name: value". The names
// Host, addr, body, consumer, plan and region, and those that start with attr. or jwt., set other fields.
func request(line string, details ...string) *Request {
	method, target, _ := strings.Cut(line, " ")
	req := &Request{Method: []byte(method), Addr: netip.MustParseAddr("192.0.2.1"), Claims: map[string]string{}}
	req.SetTarget([]byte(target))
	for _, detail := range details {
		name, value, _ := strings.Cut(detail, ": ")
		switch kind, rest, _ := strings.Cut(name, "."); kind {
		case "Host":
			req.Host = []byte(value)
		case "addr":
			req.Addr, _ = netip.ParseAddr(value)
		case "body":
			req.Body = []byte(value)
		case "consumer":
			req.Consumer = value
		case "plan":
			req.Plan = value
		case "region":
			req.Region = value
		case "attr":
			req.Attrs = append(req.Attrs, Field{[]byte(rest), []byte(value)})
		case "jwt":
			req.Claims[rest] = value
		default:
			req.Headers = append(req.Headers, Field{[]byte(name), []byte(value)})
		}
	}
	return req
}

func get(target string, details ...string) *Request { return request("GET "+target, details...) }

// matched returns the names of the rules that match, joined by spaces.
func matched(s *Set, req *Request) string {
	var names []string
	for _, m := range s.Match(req, nil) {
		names = append(names, m.Rule.Name)
	}
	return strings.Join(names, " ")
}

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %v\nwant %v", what, got, want)
	}
}
