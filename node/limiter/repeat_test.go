package limiter_test

import (
	"testing"
	"time"

	"github.com/tidegate/tidegate/crdt"
)

func TestPressingNewsIsRepeatedOnlyWhilePacketsAreLost(t *testing.T) {
	net, rule := newNetwork(t, "us", "eu"), parseRule(t, "limit: 1/minute")
	a, b := net.nodes[0], net.nodes[1]
	var copies, countsToLose, pingsToLose int
	net.lose = func(from, _ *node, msg []byte) bool {
		switch m, _ := new(crdt.Decoder).Decode(msg); {
		case from == a && m.Kind == crdt.Ping:
			pingsToLose--
			return pingsToLose >= 0
		case from == a && m.Kind == crdt.Relay && len(m.Records) > 0:
			copies++
			return copies <= countsToLose
		}
		return false
	}
	wantCopies := func(want int) {
		t.Helper()
		copies, countsToLose = 0, want-1
		a.expect(rule, 1, 1)
		net.pass(flight + 45*time.Millisecond)
		b.expect(rule, 1, 0)
		if net.pass(time.Second); copies != want {
			t.Fatalf("the spend was sent %d times, want %d", copies, want)
		}
	}

	wantCopies(1)
	pingsToLose = 30
	net.pass(time.Minute)
	wantCopies(4)
	net.pass(time.Hour)
	wantCopies(1)
}
