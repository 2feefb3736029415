package convert_test

import (
	"log/slog"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"time"

	"github.com/tidegate/tidegate/node"
	"github.com/tidegate/tidegate/rules"
	"github.com/tidegate/tidegate/rules/convert"
)

func gateway(t testing.TB, name string) convert.Gateway {
	t.Helper()
	g, ok := convert.Lookup(name)
	if !ok {
		t.Fatalf("no gateway is called %s", name)
	}
	return g
}

// importText imports one file, called "in".
func importText(g convert.Gateway, text string) (*convert.Result, error) {
	return g.Import(convert.Input{FS: fstest.MapFS{"in": {Data: []byte(text)}}, Names: []string{"in"}})
}

// checkResult checks what holds for every import: it is a rules file, and tells of each finding.
func checkResult(t testing.TB, result *convert.Result) *rules.Set {
	t.Helper()
	set, err := rules.Parse("imported", result.Source)
	if err != nil {
		t.Fatalf("%v in:\n%s", err, result.Source)
	}
	if len(set.Rules) != result.Rules {
		t.Errorf("the file has %d rules, and the result says %d", len(set.Rules), result.Rules)
	}
	squeeze := strings.NewReplacer("#", "", " ", "", "\n", "").Replace
	comments := squeeze(string(result.Source))
	for _, f := range result.Findings {
		if f.Line < 1 || !strings.Contains(comments, squeeze(f.Message)) {
			t.Errorf("%q has no line, or is in no comment of:\n%s", f, result.Source)
		}
	}
	return set
}

// A gate is a node with imported rules, on a clock that the test sets.
type gate struct {
	*node.Node
	now atomic.Int64
}

func startGate(t testing.TB, result *convert.Result) *gate {
	t.Helper()
	checkResult(t, result)
	g := &gate{}
	g.now.Store(time.Date(2022, time.January, 1, 0, 0, 0, 0, time.UTC).UnixNano())
	var err error
	g.Node, err = node.New(node.Config{
		Rules:  string(result.Source),
		Logger: slog.New(slog.DiscardHandler),
		Now:    func() time.Time { return time.Unix(0, g.now.Load()) },
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { g.Close() })
	return g
}

// request builds one from a method, a target, and any of "from=ADDRESS", "attr=value" and "Header:value".
func request(method, target string, parts ...string) *rules.Request {
	req := &rules.Request{Method: []byte(method), Addr: netip.MustParseAddr("192.0.2.1")}
	req.SetTarget([]byte(target))
	for _, part := range parts {
		i := strings.IndexAny(part, ":=")
		switch field := (rules.Field{Name: []byte(part[:i]), Value: []byte(part[i+1:])}); {
		case part[:i+1] == "from=":
			req.Addr = netip.MustParseAddr(part[i+1:])
		case part[i] == '=':
			req.Attrs = append(req.Attrs, field)
		default:
			req.Headers = append(req.Headers, field)
		}
	}
	return req
}
