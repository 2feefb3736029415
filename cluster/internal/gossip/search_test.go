package gossip

import (
	"log/slog"
	"net/netip"
	"testing"

	"github.com/tidegate/tidegate/cluster/internal/health"
	"github.com/tidegate/tidegate/cluster/internal/wire"
)

// A headless service names the new nodes beside the old, which may be down and hold the fleet.
func TestANameHasAnsweredOnlyIfAllItsNodesHave(t *testing.T) {
	secrets, err := wire.ParseSecrets("the-secret-of-the-tests")
	if err != nil {
		t.Fatal(err)
	}
	self := func() wire.Node { return wire.Node{Name: "new"} }
	listen := func() *wire.Port {
		port, err := wire.Listen(wire.Config{Listen: "127.0.0.1:0", Secrets: secrets, Self: self})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = port.Close() })
		return port
	}
	own, old := listen(), listen()
	_ = old.Close()
	log := slog.New(slog.DiscardHandler)
	l, err := Start(Config{Port: own, Self: self, Secrets: secrets, Health: health.NewBoard(log), Logger: log})
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()

	if l.joinAddrs([]netip.AddrPort{own.Addr, old.Addr}) == nil {
		t.Error("the node's own address answered for a silent one")
	}
	if err := l.joinAddrs([]netip.AddrPort{own.Addr, netip.AddrPortFrom(netip.IPv6Loopback(), own.Addr.Port())}); err != nil {
		t.Errorf("a name with the one node in both families gave %v", err)
	}
}

// Gossip can miss the update of a card, and then a new fleet would wait for that member.
func TestAMemberWithAnOldCardIsSoughtAgain(t *testing.T) {
	founded := wire.Lineage{Fleet: 7}
	l := &List{Table: newTable(), name: "self", config: Config{Self: func() wire.Node { return wire.Node{Lineage: founded} }}}
	for name, lineage := range map[string]wire.Lineage{"self": {}, "behind": {}, "current": founded} {
		l.noteAlive(Member{Contact: Contact{Name: name}, Card: Card{Lineage: lineage}})
	}
	if lost := l.lost(); len(lost) != 1 || lost[0].Name != "behind" {
		t.Errorf("it seeks %v, want only the member that is behind", lost)
	}
}
