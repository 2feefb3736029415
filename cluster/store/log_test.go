package store

import (
	"bytes"
	"fmt"
	"iter"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidegate/tidegate/rules"
)

var (
	epoch     = time.Date(2027, 1, 15, 12, 0, 0, 0, time.UTC)
	perMinute = rules.Limit{Count: 100, Period: time.Minute}
	perMonth  = rules.Limit{Count: 5000, Period: 30 * 24 * time.Hour, Calendar: rules.Month}
)

// fataler is what testing.TB and rapid.T have in common.
type fataler interface {
	Helper()
	Fatalf(format string, args ...any)
}

// A testLog feeds a machine as Raft would, through the encoded form.
type testLog struct {
	*Machine
	t   fataler
	now time.Time
}

func newLog(t fataler, ops ...Op) *testLog {
	l := &testLog{NewMachine(), t, epoch}
	l.must(ops...)
	return l
}

func (l *testLog) encode(op Op) []byte {
	l.t.Helper()
	entry, err := Command{ID: fmt.Sprint("c", l.State().Index+1), By: "ops", At: l.now, Op: op}.Encode()
	if err != nil {
		l.t.Fatalf("encoding %T: %v", op, err)
	}
	return entry
}

func (l *testLog) append(entry []byte) Result {
	l.t.Helper()
	result, err := l.Apply(l.State().Index+1, entry)
	if err != nil {
		l.t.Fatalf("applying %s: %v", entry, err)
	}
	return result
}

func (l *testLog) do(op Op) Result {
	l.t.Helper()
	return l.append(l.encode(op))
}

func (l *testLog) must(ops ...Op) {
	l.t.Helper()
	l.mustAll(slices.Values(ops))
}

func (l *testLog) mustAll(ops iter.Seq[Op]) {
	l.t.Helper()
	for op := range ops {
		if err := l.do(op).Err(); err != nil {
			l.t.Fatalf("%T was refused: %v", op, err)
		}
	}
}

// holder names the consumer whom a key lets in now, or nobody.
func (l *testLog) holder(key string) string {
	c, _ := l.State().Consumers.ByKey(hash(key), l.now)
	return c.Name
}

func (l *testLog) wantConsumers(want ...Consumer) {
	l.t.Helper()
	got := slices.SortedFunc(l.State().Consumers.All(), func(a, b Consumer) int { return strings.Compare(a.Name, b.Name) })
	if !slices.Equal(got, want) {
		l.t.Fatalf("consumers:\n got %#v\nwant %#v", got, want)
	}
}

func hash(key string) KeyHash { return HashAPIKey([]byte(key)) }

func consumer(name, plan string, apiKeys ...string) Consumer {
	var keys []Key
	for _, k := range apiKeys {
		keys = append(keys, Key{Hash: hash(k)})
	}
	return Consumer{Name: name, Plan: plan}.WithKeys(keys...)
}

func numbered(n int) iter.Seq[Consumer] {
	return func(yield func(Consumer) bool) {
		for i := 0; i < n && yield(consumer(fmt.Sprint("customer-", i), "free", fmt.Sprint("key-", i))); i++ {
		}
	}
}

func network(cidr string) Target { return NetworkTarget(netip.MustParsePrefix(cidr)) }

func snapshot(t fataler, s *State) []byte {
	t.Helper()
	var b bytes.Buffer
	if err := s.WriteSnapshot(&b); err != nil {
		t.Fatalf("writing a snapshot: %v", err)
	}
	return b.Bytes()
}

// content is the state without the bookkeeping that even a refused command moves.
func content(t fataler, s *State) string {
	bare := *s
	bare.Index, bare.receipts = 0, nil
	return string(snapshot(t, &bare))
}

// everyOp is a log that uses each kind of command and leaves each part of the state filled.
func everyOp() []Op {
	acme := consumer("acme", "pro", "k1").WithLimits(map[string]rules.Limit{"api": perMinute, "monthly": perMonth})
	acme.Anchor = time.Date(2026, 3, 31, 0, 0, 0, 0, time.UTC)
	return []Op{
		SetHashKey{HashKey{1, 2, 3}},
		SetRoster{[]Member{{"us-1", "us"}, {"eu-1", "eu"}}},
		SetRules{Source: []byte("rules: []\n"), IfEmpty: true},
		SetRules{Source: []byte("rules: [{name: api, limit: 1/s}]\n"), Note: "first rule", IfVersion: new(uint64(1))},
		BeginStage{Stage: "s1", Replace: true},
		StageConsumers{Stage: "s1", Consumers: []Consumer{acme, consumer("gone", "", "k2")}, Fill: true},
		CommitStage{Stage: "s1", Chunks: 1, Blocks: &[]Block{{Target: Target{Consumer: "acme"}, Until: epoch.Add(time.Hour)}}},
		AddConsumer{consumer("leaky", "free", "k3")},
		SetConsumer{To: Consumer{Name: "leaky", Plan: "pro"}, Plan: true, Anchor: true, DropLimits: []string{"api"}},
		RotateConsumer{Name: "acme", Key: hash("k4"), Grace: time.Hour},
		RevokeConsumer{"leaky"},
		RemoveConsumer{"gone"},
		AddBlock{Target: network("2001:db8::/32"), Until: epoch.Add(time.Hour), Reason: "scraper"},
		RemoveBlock{Target{Consumer: "acme"}},
		AbortStage{"s1"},
		BeginStage{Stage: "s2"},
		SetFleet{255},
	}
}

func TestEveryOpCoversAllKinds(t *testing.T) {
	kinds := map[string]bool{}
	for _, op := range everyOp() {
		kinds[fmt.Sprintf("%T", op)] = true
	}
	if len(kinds) != len(ops) {
		t.Errorf("the golden log has %d of the %d kinds of command", len(kinds), len(ops))
	}
}
