package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/cluster"
)

func TestFoundingWaitsForTheWholeFleet(t *testing.T) {
	t.Parallel()
	first := start(t, "us-1", cluster.Config{Expect: 3})
	rest := cluster.Config{Expect: 3, Join: []string{first.Addr()}}
	second := start(t, "eu-1", rest)
	second.awaitProblem("2 of the 3 nodes")
	if err := second.setRules("early"); !errors.Is(err, cluster.ErrNoQuorum) || second.Synced() {
		t.Errorf("before the founding a write gave %v, and synced is %v", err, second.Synced())
	}

	f := fleet{first, second, start(t, "ap-1", rest)}
	f.settle()
	for _, m := range f {
		f.write(m, "by "+m.config.Name)
		if m.Status().Fleet != first.Status().Fleet || m.HashKey() != first.HashKey() || len(m.voters()) != 3 {
			t.Errorf("%+v is not of one fleet of three voters with %+v", m.Status(), first.Status())
		}
	}
}

func TestNoFleetIsFoundedWhileASeedIsSilent(t *testing.T) {
	t.Parallel()
	old := found(t, cluster.Config{}, "us-1")[0]
	old.config.Listen = old.Addr()
	fleet{old}.write(old, "kept")
	old.Crash()

	newcomer := start(t, "eu-1", cluster.Config{Expect: 1, Join: []string{old.Addr()}})
	newcomer.awaitProblem("may exist already")
	old.start()
	fleet{newcomer}.awaitRules("kept")
}

func TestStrangersAreKeptOut(t *testing.T) {
	t.Parallel()
	home := found(t, cluster.Config{}, "us-1")[0]

	start(t, "eu-1", cluster.Config{Join: []string{home.Addr()}, Secret: "another-secret-altogether"}).awaitProblem("secrets differ")

	other := found(t, cluster.Config{}, "ap-1")[0]
	other.Crash()
	other.config.Join = []string{home.Addr()}
	other.start()
	other.awaitProblem("another fleet")

	twin := start(t, "us-1", cluster.Config{Join: []string{home.Addr()}})
	if err := <-twin.Refused(); !errors.Is(err, cluster.ErrNameTaken) {
		t.Errorf("the twin was refused with %v", err)
	}
	if s := home.Status(); len(s.Members) != 1 || s.Traffic.Rejected == 0 || len(home.Refused()) > 0 {
		t.Errorf("the fleet is not as it was: %+v", s)
	}
}

func TestANodeJoinsOnlyOneOfTwoFleets(t *testing.T) {
	t.Parallel()
	a, b := found(t, cluster.Config{}, "us-1")[0], found(t, cluster.Config{}, "eu-1")[0]
	bridge := start(t, "ap-1", cluster.Config{Join: []string{a.Addr(), b.Addr()}})
	bridge.awaitProblem("another fleet")
	if bridge.Status().Fleet == b.Status().Fleet {
		a, b = b, a
	}
	fleet{a, bridge}.settle()
	fleet{b}.settle()
}

func TestMessagesArriveWhileTheSecretRotates(t *testing.T) {
	t.Parallel()
	const next = "the-next-secret-of-the-tests"
	got := make(chan string, 1024)
	f := found(t, cluster.Config{
		OnMessage: func(msg []byte) { got <- string(msg) },
		OnAsk:     func(_ context.Context, request []byte) ([]byte, error) { return append(request, '!'), nil },
	}, "us-1", "eu-1", "ap-1")
	key := f[0].HashKey()

	for round, secrets := range []string{secret + "\n" + next, "\ufeff" + next + "\r\n\r\n" + secret + " \r\n", next} {
		for _, m := range f {
			if err := m.SetSecret(secrets); err != nil {
				t.Fatal(err)
			}
			tag := fmt.Sprint(round, m.config.Name)
			for _, msg := range []string{tag, tag + strings.Repeat("x", cluster.MaxPacketSize)} {
				eventually(t, func() error {
					f[0].Send("eu-1", []byte(msg))
					for len(got) > 0 {
						if <-got == msg {
							return nil
						}
					}
					return fmt.Errorf("a message of %d bytes does not arrive", len(msg))
				})
			}
			f.write(m, tag)
		}
	}
	if answer, err := f[1].Ask(t.Context(), "ap-1", []byte("hello")); string(answer) != "hello!" {
		t.Errorf("Ask gave %q, %v", answer, err)
	}

	newcomer := start(t, "us-2", cluster.Config{Join: f.addrs(), Secret: next})
	append(f, newcomer).settle()
	if newcomer.HashKey() != key {
		t.Error("the hash key changed with the secret")
	}
	start(t, "us-3", cluster.Config{Join: f.addrs()}).awaitProblem("secrets differ")
}

func TestBadSettingsAreRefused(t *testing.T) {
	t.Parallel()
	const port = "127.0.0.1:0"
	for want, config := range map[string]cluster.Config{
		"needs a secret":  {Listen: port, Expect: 1},
		"line 2":          {Listen: port, Expect: 1, Secret: secret + "\nshort"},
		"needs --join":    {Listen: port, Secret: secret},
		"need --cluster":  {Expect: 1},
		"cannot reach":    {Listen: port, Expect: 1, Secret: secret, Advertise: "0.0.0.0:1"},
		"no valid port":   {Listen: port, Expect: 1, Secret: secret, Advertise: "127.0.0.1:x"},
		"--cluster: list": {Listen: "nonsense", Expect: 1, Secret: secret},
	} {
		config.Name = "n"
		if _, err := cluster.Start(config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestANodeWithoutItsIdentityFileKeepsToItsFleet(t *testing.T) {
	t.Parallel()
	home, stray := found(t, cluster.Config{}, "us-1")[0], found(t, cluster.Config{}, "eu-1")[0]
	fleet{stray}.write(stray, "of another fleet")
	was := stray.Status().Fleet
	if err := errors.Join(stray.Close(), os.Remove(filepath.Join(stray.config.DataDir, "fleet.json"))); err != nil {
		t.Fatal(err)
	}
	stray.config.Join = []string{home.Addr()}
	stray.start()
	if got := stray.Status().Fleet; got != was {
		t.Fatalf("the store of fleet %s is now taken for that of %q", was, got)
	}
	stray.awaitProblem("another fleet")
}
