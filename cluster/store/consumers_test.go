package store

import (
	"bytes"
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tidegate/tidegate/rules"
)

func TestLifeOfAKey(t *testing.T) {
	l := newLog(t)
	for _, step := range []struct {
		after time.Duration
		op    Op
		work  string
	}{
		{0, AddConsumer{consumer("acme", "", "a")}, "a"},
		{0, RotateConsumer{"acme", hash("b"), time.Hour}, "ab"},
		{time.Hour - time.Second, RotateConsumer{"acme", hash("c"), time.Hour}, "abc"},
		{time.Second, SetConsumer{To: consumer("acme", "pro"), Plan: true}, "bc"},
		{0, RotateConsumer{"acme", hash("d"), 0}, "d"},
		{0, RevokeConsumer{"acme"}, ""},
		{0, RotateConsumer{"acme", hash("e"), time.Hour}, "e"},
		{0, RemoveConsumer{"acme"}, ""},
		{0, AddConsumer{Consumer{Name: "acme", Revoked: true}.WithKeys(Key{Hash: hash("a")})}, ""},
	} {
		l.now = l.now.Add(step.after)
		l.must(step.op)
		for _, key := range strings.Split("abcde", "") {
			if works := l.holder(key) == "acme"; works != strings.Contains(step.work, key) {
				t.Fatalf("after %+v, key %s works: %v", step.op, key, works)
			}
		}
	}
}

func TestSetConsumerChangesOnlyWhatIsMentioned(t *testing.T) {
	acme := consumer("acme", "pro", "k").WithLimits(map[string]rules.Limit{"api": perMinute, "search": perMinute})
	change := Consumer{Name: "acme", Anchor: time.Date(1969, 1, 31, 0, 0, 0, 0, time.UTC)}
	l := newLog(t, AddConsumer{acme}, SetConsumer{
		To: change.WithLimits(map[string]rules.Limit{"monthly": perMonth}), Anchor: true, DropLimits: []string{"search"},
	})
	acme.Anchor = change.Anchor
	l.wantConsumers(acme.WithLimits(map[string]rules.Limit{"api": perMinute, "monthly": perMonth}))
}

func TestCheck(t *testing.T) {
	many := map[string]rules.Limit{}
	for i := range MaxLimits + 1 {
		many[fmt.Sprint(i)] = perMinute
	}
	ok := Consumer{Name: "Café Ünïon / 東京"}
	if err := ok.Check(); err != nil {
		t.Error(err)
	}
	for says, c := range map[string]Consumer{
		"name is empty":     {},
		"longer than 200":   {Name: strings.Repeat("x", 201)},
		"not UTF-8":         {Name: "caf\xe9"},
		"control character": {Name: "a", Plan: "pro\r\nX-Plan: gold"},
		"space around":      {Name: "a "},
		`cannot be ".."`:    {Name: ".."},
		"too many keys":     ok.WithKeys(make([]Key, MaxKeys+1)...),
		"too many limits":   ok.WithLimits(many),
		"rule is longer":    ok.WithLimits(map[string]rules.Limit{strings.Repeat("x", 300): perMinute}),
		"count or period":   ok.WithLimits(map[string]rules.Limit{"api": {Count: 1}}),
	} {
		if _, err := NewCommand("", epoch, AddConsumer{c}).Encode(); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want an error with %q", err, says)
		}
	}
}

func TestLookupsDoNotAllocate(t *testing.T) {
	s, key, addr := newLog(t, everyOp()...).State(), []byte("k4"), network("2001:db8::1/128").Network.Addr()
	allocs := testing.AllocsPerRun(100, func() {
		c, _ := s.Consumers.ByKey(HashAPIKey(key), epoch)
		_, blocked := s.Blocks.Addr(addr, epoch)
		if limit, _ := c.Limit("monthly"); limit != perMonth || !blocked {
			t.Fatalf("limit %v, blocked %v", limit, blocked)
		}
	})
	if allocs != 0 {
		t.Errorf("%v allocations", allocs)
	}
}

func liveHeap() float64 {
	var m runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&m)
	return float64(m.HeapAlloc)
}

func BenchmarkMillionConsumers(b *testing.B) {
	const million = 1_000_000
	var l *testLog
	load := func() {
		l = newLog(b)
		l.mustAll(Import("s", numbered(million), false))
	}
	empty := liveHeap()
	load()
	each := (liveHeap() - empty) / million

	b.Run("import", func(b *testing.B) {
		for b.Loop() {
			load()
		}
		b.ReportMetric(each, "live-B/consumer")
	})
	b.Run("lookup", func(b *testing.B) {
		var key []byte
		for i := 0; b.Loop(); i++ {
			key = strconv.AppendInt(append(key[:0], "key-"...), int64(i%million), 10)
			if _, ok := l.State().Consumers.ByKey(HashAPIKey(key), epoch); !ok {
				b.Fatalf("%s is missing", key)
			}
		}
	})
	b.Run("change-plan", func(b *testing.B) {
		for i := 0; b.Loop(); i++ {
			l.must(SetConsumer{To: consumer(fmt.Sprint("customer-", i%million), "pro"), Plan: true})
		}
	})
	b.Run("change-rules", func(b *testing.B) {
		for i := 0; b.Loop(); i++ {
			l.must(SetRules{Source: fmt.Append(nil, i)})
		}
	})
	b.Run("snapshot-and-restore", func(b *testing.B) {
		for b.Loop() {
			if _, err := ReadSnapshot(bytes.NewReader(snapshot(b, l.State()))); err != nil {
				b.Fatal(err)
			}
		}
	})
}
