package store

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestRefusals(t *testing.T) {
	later := epoch.Add(time.Hour)
	for _, tc := range []struct {
		op   Op
		code Code
		says string
	}{
		{SetRules{Source: []byte("x"), IfVersion: new(uint64(1))}, Conflict, "at version 2, not 1"},
		{SetRules{Source: make([]byte, MaxRulesSize+1)}, Invalid, "the most is"},
		{AddConsumer{consumer("acme", "")}, Conflict, "exists already"},
		{AddConsumer{consumer("new", "", "fresh", "k1")}, Conflict, `belongs to "acme"`},
		{SetConsumer{To: Consumer{Name: "nobody"}}, NotFound, "nobody"},
		{RotateConsumer{Name: "leaky", Key: hash("k4")}, Conflict, `belongs to "acme"`},
		{RevokeConsumer{"nobody"}, NotFound, "nobody"},
		{RemoveConsumer{"gone"}, NotFound, "gone"},
		{AddBlock{Until: later}, Invalid, "is empty"},
		{AddBlock{Target: Target{network("10.0.0.0/8").Network, "acme"}, Until: later}, Invalid, "or on a consumer"},
		{RemoveBlock{network("2001:db8::/48")}, NotFound, "2001:db8::/48"},
		{StageConsumers{Stage: "s1"}, Conflict, "try again"},
		{CommitStage{Stage: "s2", Chunks: 1}, Conflict, "0 of 1 chunks"},
		{CommitStage{Stage: "s2", Blocks: &[]Block{}, Rules: &SetRules{IfVersion: new(uint64(9))}}, Conflict, "not 9"},
	} {
		l := newLog(t, everyOp()...)
		before := content(t, l.State())
		if r := l.do(tc.op).Refusal; r == nil || r.Code != tc.code || !strings.Contains(r.Message, tc.says) {
			t.Errorf("%T: refusal %v, want %s with %q", tc.op, r, tc.code, tc.says)
		}
		if content(t, l.State()) != before {
			t.Errorf("%T (%s) changed the state", tc.op, tc.says)
		}
	}
}

func TestRulesVersions(t *testing.T) {
	l := newLog(t)
	for _, step := range []struct {
		op      SetRules
		version uint64
		changed bool
	}{
		{SetRules{Source: []byte("a"), IfEmpty: true, IfVersion: new(uint64(0))}, 1, true},
		{SetRules{Source: []byte("stale"), IfEmpty: true}, 1, false},
		{SetRules{Source: []byte("a")}, 1, false},
		{SetRules{Source: []byte("b"), IfVersion: new(uint64(1))}, 2, true},
		{SetRules{Source: []byte("a")}, 3, true},
	} {
		if r := l.do(step.op); r.Err() != nil || r.RulesVersion != step.version || r.RulesChanged != step.changed {
			t.Fatalf("%+v gave %+v", step, r)
		}
	}
	if r, ok := l.State().Revision(2); !ok || string(r.Source) != "b" || r.By != "ops" || !r.At.Equal(epoch) {
		t.Errorf("revision 2 = %+v", r)
	}
}

func TestHistoryIsBounded(t *testing.T) {
	for size, want := range map[int]int{8: MaxHistory, MaxRulesSize: maxHistorySize / MaxRulesSize} {
		s := Empty()
		for i := range want + 3 {
			source := make([]byte, size)
			source[0] = byte(i)
			s.execute(Command{Op: SetRules{Source: source}})
		}
		if len(s.History) != want || s.History[0].Version != 4 {
			t.Errorf("of %d bytes each, %d revisions are kept from version %d", size, len(s.History), s.History[0].Version)
		}
	}
}

func TestLongTextsDoNotGrowTheState(t *testing.T) {
	long := strings.Repeat("€", 20_000)
	l := newLog(t)
	for i, op := range []Op{
		SetRules{Note: long},
		AddBlock{Target: network("10.0.0.0/8"), Until: epoch.Add(time.Hour), Reason: long},
		RevokeConsumer{long},
	} {
		entry, _ := Command{ID: fmt.Sprint(i), By: long, At: epoch, Op: op}.Encode()
		l.append(entry)
	}
	if size := len(snapshot(t, survivesSnapshot(t, l.State()))); size > 4000 || l.State().Blocks.Len() != 1 {
		t.Errorf("the snapshot takes %d bytes, with %d blocks", size, l.State().Blocks.Len())
	}
}

func TestHashKeyAndRosterChangeOnlyForAReason(t *testing.T) {
	a, b := Member{"a", "us"}, Member{"b", "eu"}
	s := newLog(t, SetHashKey{HashKey{1}}, SetHashKey{HashKey{2}},
		SetRoster{[]Member{a}}, SetRoster{[]Member{b, a}}, SetRoster{[]Member{a, b}}).State()
	if s.HashKey != (HashKey{1}) || s.Roster.Version != 2 || !slices.Equal(s.Roster.Members, []Member{a, b}) {
		t.Errorf("hash key %v, roster %v", s.HashKey, s.Roster)
	}
}

func TestRepeatedCommandGivesItsFirstResult(t *testing.T) {
	l := newLog(t)
	entry := l.encode(SetRules{Source: []byte("a")})
	first := l.append(entry)
	l.must(SetRules{Source: []byte("b")})
	if again := l.append(entry); again != first || string(l.State().Rules.Source) != "b" {
		t.Errorf("first %+v, then %+v, with rules %q", first, again, l.State().Rules.Source)
	}
}

func TestNewerCommandHaltsTheMachine(t *testing.T) {
	for _, entry := range []string{`{"v":2,"id":7}`, `{"v":1,"id":"x","op":"teleport","args":{}}`} {
		l := newLog(t, everyOp()...)
		before := l.State()
		_, err := l.Apply(before.Index+1, []byte(entry))
		_, next := l.Apply(before.Index+2, l.encode(RevokeConsumer{"acme"}))
		if !errors.Is(err, ErrNewer) || !errors.Is(next, ErrNewer) || l.State() != before {
			t.Errorf("%s: %v, then %v", entry, err, next)
		}
	}
}

func TestUnreadableCommandIsSkipped(t *testing.T) {
	l := newLog(t)
	for _, entry := range []string{"", "{", "{}", `{"v":1,"id":"x","op":"add_consumer","args":{"consumer":"AAAA"}}`} {
		if r := l.append([]byte(entry)); r.Refusal == nil || r.Refusal.Code != Invalid {
			t.Errorf("%q gave %+v", entry, r)
		}
	}
	l.must(everyOp()...)
}

func TestWatchersHearOfChangesAndNeverGoBack(t *testing.T) {
	l := newLog(t)
	old, changed := l.Watch()
	l.must(SetRules{Source: []byte("a")})
	select {
	case <-changed:
	default:
		t.Error("the watcher was not told")
	}
	if l.Install(old); l.State().Rules.Version != 1 {
		t.Error("an older snapshot undid a change")
	}
}

func anyOp(t *rapid.T) Op {
	pick := func(values ...string) string { return rapid.SampledFrom(values).Draw(t, "value") }
	name, key, stage := pick("a", "b", "c"), pick("k1", "k2", "k3", "k4"), pick("s1", "s2")
	c, flag := consumer(name, pick("", "free", "pro"), key), rapid.Bool().Draw(t, "flag")
	return rapid.SampledFrom([]Op{
		SetRules{Source: []byte(name), IfEmpty: flag},
		AddConsumer{c}, SetConsumer{To: c, Plan: flag}, RevokeConsumer{name}, RemoveConsumer{name},
		RotateConsumer{Name: name, Key: hash(key), Grace: 3 * time.Minute},
		AddBlock{Target: Target{Consumer: name}, Until: epoch.Add(20 * time.Minute)}, RemoveBlock{Target{Consumer: name}},
		BeginStage{stage, flag}, StageConsumers{stage, []Consumer{c}, flag}, AbortStage{stage},
		CommitStage{Stage: stage, Chunks: rapid.IntRange(0, 1).Draw(t, "chunks")},
	}).Draw(t, "op")
}

// A node may restart from a snapshot taken at any point, and have the whole log replayed over it.
func TestReplicasAgree(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		l := newLog(t)
		var entries [][]byte
		states := []*State{l.State()}
		for _, op := range rapid.SliceOfN(rapid.Custom(anyOp), 10, 40).Draw(t, "ops") {
			l.now = l.now.Add(time.Minute)
			entries = append(entries, l.encode(op))
			l.append(entries[len(entries)-1])
			states = append(states, l.State())
			checkIndexes(t, l.State().Consumers)
		}
		replica := NewMachine()
		replica.Install(survivesSnapshot(t, states[rapid.IntRange(0, len(entries)).Draw(t, "snapshot at")]))
		for i, entry := range entries {
			if _, err := replica.Apply(uint64(i+1), entry); err != nil {
				t.Fatal(err)
			}
		}
		if !bytes.Equal(snapshot(t, replica.State()), snapshot(t, l.State())) {
			t.Fatal("the replica ends in another state")
		}
	})
}

func checkIndexes(t *rapid.T, cs *Consumers) {
	keys, plans := 0, map[string]int{}
	for c := range cs.All() {
		plans[c.Plan]++
		for k := range c.Keys() {
			if owner, _ := cs.Owner(k.Hash); owner != c.Name || c.Revoked {
				t.Fatalf("a key of %+v leads to %q", c, owner)
			}
			keys++
		}
	}
	if keys != cs.owners.Len() || fmt.Sprint(plans) != fmt.Sprint(cs.plans) {
		t.Fatalf("%d keys and plans %v are indexed as %d and %v", keys, plans, cs.owners.Len(), cs.plans)
	}
}
