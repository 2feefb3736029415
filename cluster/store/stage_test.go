package store

import (
	"slices"
	"testing"
	"time"

	"github.com/tidegate/tidegate/rules"
)

func importOf(replace bool, consumers ...Consumer) []Op {
	return slices.Collect(Import("s", slices.Values(consumers), replace))
}

func TestImportAppearsAllAtOnce(t *testing.T) {
	const count = 10_000
	l, ops := newLog(t), slices.Collect(Import("s", numbered(count), false))
	if len(ops) < 5 {
		t.Fatalf("only %d commands: the test wants several chunks", len(ops))
	}
	for _, op := range ops {
		if n := l.State().Consumers.Len(); n != 0 {
			t.Fatalf("%d consumers show before the commit", n)
		}
		l.must(op)
	}
	if n := l.State().Consumers.Len(); n != count || l.holder("key-9999") != "customer-9999" {
		t.Errorf("%d of %d consumers arrived", n, count)
	}
}

func TestImportKeepsWhatItDoesNotMention(t *testing.T) {
	limits := map[string]rules.Limit{"api": perMinute}
	a, b, c := consumer("a", "free", "ka").WithLimits(limits), consumer("b", "free", "kb"), consumer("c", "", "kc")
	want := []Consumer{consumer("a", "pro", "ka").WithLimits(limits), consumer("b", "free", "new"), c}
	for replace, want := range map[bool][]Consumer{false: want, true: want[:2]} {
		l := newLog(t, AddConsumer{a}, AddConsumer{b}, AddConsumer{c})
		l.must(importOf(replace, consumer("a", "pro"), consumer("b", "", "new"))...)
		l.wantConsumers(want...)
	}
}

func TestImportUndoesNoChangeMadeMeanwhile(t *testing.T) {
	leaky, late := consumer("leaky", "", "leaked"), consumer("late", "", "k")
	ops := importOf(false, leaky)
	for at := range ops {
		l := newLog(t, AddConsumer{leaky})
		l.must(slices.Insert(slices.Clone(ops), at, Op(RevokeConsumer{"leaky"}), Op(AddConsumer{late}))...)
		l.wantConsumers(late, Consumer{Name: "leaky", Revoked: true})
	}
}

func TestInterruptedImportChangesNothing(t *testing.T) {
	for name, interrupt := range map[string]func(*testLog){
		"aborted":   func(l *testLog) { l.must(AbortStage{"s"}) },
		"displaced": func(l *testLog) { l.must(BeginStage{Stage: "other"}) },
		"abandoned": func(l *testLog) { l.now = l.now.Add(stagePatience + time.Second) },
		"key taken": func(l *testLog) { l.must(AddConsumer{consumer("b", "", "k")}) },
	} {
		l, ops := newLog(t), importOf(false, consumer("a", "", "k"))
		l.must(ops[:2]...)
		interrupt(l)
		if r := l.do(ops[2]); r.Refusal == nil || l.holder("k") == "a" {
			t.Errorf("%s: the commit gave %+v", name, r)
		}
	}
}

func TestRestoreIsExactAndKeepsTheFleetsOwn(t *testing.T) {
	backup := newLog(t, everyOp()...).State().Backup()
	l := newLog(t, SetHashKey{HashKey{9}}, SetRules{Source: []byte("other")},
		AddConsumer{consumer("extra", "", "k4")}, AddBlock{Target: network("10.0.0.0/8"), Until: epoch.Add(time.Hour)})
	l.mustAll(Restore("r", backup))

	acme, _ := backup.Consumers.ByName("acme")
	l.wantConsumers(acme, Consumer{Name: "leaky", Plan: "pro", Revoked: true})
	s := l.State()
	if !slices.Equal(s.Rules.Source, backup.Rules.Source) || len(s.History) != 2 || s.HashKey != (HashKey{9}) ||
		!slices.Equal(s.Blocks.Active(epoch), backup.Blocks.Active(epoch)) {
		t.Errorf("restored %+v", s)
	}
}
