package store

import (
	"net/netip"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestAddressIsBlockedUntilItsLastBlockEnds(t *testing.T) {
	anyAddr := rapid.Custom(func(t *rapid.T) netip.Addr {
		return netip.AddrFrom4([4]byte{10, 0, 0, rapid.ByteMax(15).Draw(t, "host")})
	})
	anyMinute := rapid.Map(rapid.IntRange(1, 9), func(n int) time.Time { return epoch.Add(time.Duration(n) * time.Minute) })
	rapid.Check(t, func(t *rapid.T) {
		l, model := newLog(t), map[Target]time.Time{}
		for range rapid.IntRange(0, 12).Draw(t, "changes") {
			target := NetworkTarget(netip.PrefixFrom(anyAddr.Draw(t, "network"), rapid.IntRange(27, 32).Draw(t, "bits")))
			if _, there := model[target]; there && rapid.Bool().Draw(t, "remove") {
				l.must(RemoveBlock{target})
				delete(model, target)
			} else {
				model[target] = anyMinute.Draw(t, "until")
				l.must(AddBlock{Target: target, Until: model[target]})
			}
		}
		addr, now := anyAddr.Draw(t, "client"), anyMinute.Draw(t, "now")
		var want time.Time
		for target, until := range model {
			if target.Network.Contains(addr) && until.After(want) {
				want = until
			}
		}
		if until, blocked := l.State().Blocks.Addr(addr, now); !until.Equal(want) || blocked != want.After(now) {
			t.Fatalf("blocked %v until %v, want until %v", blocked, until, want)
		}
	})
}

func TestBlocksHoldHoweverAnAddressIsSpelt(t *testing.T) {
	until := epoch.Add(time.Hour)
	blocks := newLog(t, AddBlock{Target: network("::ffff:192.0.2.77/120"), Until: until},
		AddBlock{Target: network("fe80::/10"), Until: until}).State().Blocks
	for addr, want := range map[string]bool{
		"192.0.2.1": true, "::ffff:c000:201": true, "fe80::1%eth0": true, "192.0.3.1": false, "": false,
	} {
		parsed, _ := netip.ParseAddr(addr)
		if _, blocked := blocks.Addr(parsed, epoch); blocked != want {
			t.Errorf("%q blocked: %v", addr, blocked)
		}
	}
}

func TestBlockOutlivesARulesChangeAndExpires(t *testing.T) {
	until := epoch.Add(time.Hour)
	blocks := newLog(t, AddBlock{Target: Target{Consumer: "acme"}, Until: until}, SetRules{Source: []byte("a")}).State().Blocks
	for now, want := range map[time.Time]bool{until.Add(-1): true, until: false} {
		if _, blocked := blocks.Consumer("acme", now); blocked != want || (len(blocks.Active(now)) == 1) != want {
			t.Errorf("at %v: blocked %v, active %v", now, blocked, blocks.Active(now))
		}
	}
}
