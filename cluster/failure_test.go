package cluster_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidegate/tidegate/cluster"
	"github.com/tidegate/tidegate/cluster/store"
)

func (f fleet) awaitVoters(count int, regions ...string) {
	f[0].t.Helper()
	eventually(f[0].t, func() error {
		for _, m := range f {
			voters := m.voters()
			if len(voters) != count || slices.ContainsFunc(regions, func(r string) bool { return !strings.Contains(fmt.Sprint(voters), r) }) {
				return fmt.Errorf("%s knows of the voters %v, want %d from %v", m.config.Name, voters, count, regions)
			}
		}
		return nil
	})
}

func TestDeadVotersAreReplacedAndAllFollow(t *testing.T) {
	t.Parallel()
	f := found(t, cluster.Config{}, "us-1", "us-2", "us-3", "us-4", "eu-1", "eu-2", "eu-3", "ap-1")
	f.awaitVoters(5, "us", "eu", "ap")
	for _, m := range f {
		f.write(m, "by "+m.config.Name)
	}

	leader := f.settle()
	leader.Crash()
	f = f.without(leader)
	f.settle()
	f.awaitVoters(5, "us", "eu")
	for _, m := range f {
		f.write(m, "again by "+m.config.Name)
	}
}

func TestTheRosterKeepsWhoMayBeCutOff(t *testing.T) {
	t.Parallel()
	f := found(t, cluster.Config{}, "us-1", "eu-1", "ap-1")
	awaitRoster := func(want string) {
		t.Helper()
		eventually(t, func() error {
			if got := fmt.Sprint(f[0].Store().State().Roster.Members); got != want {
				return fmt.Errorf("the roster is %s, want %s", got, want)
			}
			return nil
		})
	}
	f[2].Crash()
	f[:2].settle()
	visitor := start(t, "us-2", cluster.Config{Join: f[:2].addrs()})
	awaitRoster("[{ap-1 ap} {eu-1 eu} {us-1 us} {us-2 us}]")
	start(t, "ap-2", cluster.Config{Join: f[:2].addrs()})
	awaitRoster("[{ap-2 ap} {eu-1 eu} {us-1 us} {us-2 us}]")
	if err := visitor.Close(); err != nil {
		t.Fatal(err)
	}
	awaitRoster("[{ap-2 ap} {eu-1 eu} {us-1 us}]")
}

func TestRollingRestartWithNewDisksAndAddresses(t *testing.T) {
	t.Parallel()
	for _, names := range [][]string{{"us-1", "eu-1"}, {"us-1", "eu-1", "ap-1"}} {
		t.Run(fmt.Sprint(len(names)), func(t *testing.T) {
			t.Parallel()
			f := found(t, cluster.Config{}, names...)
			f.write(f[0], "kept")
			for _, m := range f {
				if err := m.Close(); err != nil {
					t.Fatal(err)
				}
				m.wipe()
				m.config.Join = f.without(m).addrs()
				m.start()
				eventually(t, func() error {
					if !m.Synced() {
						return fmt.Errorf("%s is not synced: %+v", m.config.Name, m.Status())
					}
					return nil
				})
				if m.rules() != "kept" {
					t.Fatalf("%s is synced with the rules %q", m.config.Name, m.rules())
				}
			}
			f.write(f[0], "changed")
		})
	}
}

func TestACrashedNodeFindsItsFleetFromANewAddress(t *testing.T) {
	t.Parallel()
	f := found(t, cluster.Config{}, "us-1", "eu-1", "ap-1")
	f[0].Crash()
	f[0].start() // it has no --join
	f.settle()
	f.write(f[0], "back")
}

func TestAWriteSurvivesACrashOfAll(t *testing.T) {
	t.Parallel()
	f := found(t, cluster.Config{}, "us-1", "eu-1", "ap-1")
	if err := f[1].setRules("acknowledged"); err != nil {
		t.Fatal(err)
	}
	for _, m := range f {
		m.config.Listen = m.Addr()
		m.Crash()
	}
	if f[1].start(); f[1].rules() != "acknowledged" {
		t.Errorf("with no leader the node has the rules %q", f[1].rules())
	}
	f[0].start()
	f[2].start()
	f.awaitRules("acknowledged")
	f.settle()
	f.write(f[2], "next")
}

func TestAPartitionHeals(t *testing.T) {
	t.Parallel()
	var shaper cluster.Shaper
	shaper.SetDelay(func(string, string) time.Duration { return 30 * time.Millisecond })
	f := found(t, cluster.Config{Shaper: &shaper}, "us-1", "eu-1", "ap-1")
	island := f.settle()
	shaper.Isolate(island.config.Region)

	mainland := f.without(island)
	mainland.settle()
	mainland.write(mainland[0], "meanwhile")
	island.awaitProblem("2 of 3 voters")
	if err := island.setRules("lost"); !errors.Is(err, cluster.ErrNoQuorum) {
		t.Errorf("a write on the small side gave %v", err)
	}

	shaper.Heal()
	f.settle()
	f.awaitRules("meanwhile")
}

func TestRecoveryFromALostQuorum(t *testing.T) {
	t.Parallel()
	f := found(t, cluster.Config{}, "us-1", "eu-1", "ap-1")
	survivor := f[0]
	f.write(survivor, "before")
	if survivor.Recover(t.Context()) == nil {
		t.Fatal("a healthy fleet was recovered")
	}
	f[1].Crash()
	f[2].Crash()
	survivor.awaitProblem("no quorum")
	if err := survivor.Recover(t.Context()); err != nil || survivor.rules() != "before" {
		t.Fatalf("recovery gave %v and the rules %q", err, survivor.rules())
	}
	f[:1].write(survivor, "after")

	f[1].wipe()
	for _, m := range f[1:] {
		m.config.Join = []string{survivor.Addr()}
		m.start()
	}
	f.settle()
	f.awaitRules("after")
	f.awaitVoters(3)
}

func TestDamagedFilesOfANodeAlone(t *testing.T) {
	t.Parallel()
	for _, file := range []string{"state", "fleet.json", "raft/log.db"} {
		m := &member{t: t, config: cluster.Config{Name: "n", DataDir: t.TempDir()}}
		m.start()
		key := m.HashKey()
		if err := errors.Join(m.setRules("kept"), m.Close()); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(m.config.DataDir, file), []byte(strings.Repeat("rubbish", 9999)), 0o600); err != nil {
			t.Fatal(err)
		}
		m.start()
		fleet{m}.awaitRules("kept")
		if err := m.setRules("next"); err != nil || m.HashKey() != key {
			t.Errorf("with %s damaged a write gave %v, and the hash key is the same: %v", file, err, m.HashKey() == key)
		}
	}
}

func TestANodeAloneIsRenamedAndThenGrowsAFleet(t *testing.T) {
	t.Parallel()
	m := &member{t: t, config: cluster.Config{Name: "old", DataDir: t.TempDir()}}
	for _, name := range []string{"old", "us-1"} {
		m.config.Name = name
		m.start()
		if err := errors.Join(m.setRules("by "+name), m.Close()); err != nil {
			t.Fatal(err)
		}
	}
	m.config.Listen, m.config.Expect, m.config.Secret = "127.0.0.1:0", 1, secret
	m.start()
	f := fleet{m, start(t, "eu-1", cluster.Config{Join: []string{m.Addr()}})}
	f.settle()
	f.awaitRules("by us-1")
}

func TestDataDirectoryFormat(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	open := func(identity string) (*cluster.Cluster, error) {
		if err := os.WriteFile(filepath.Join(dir, "fleet.json"), []byte(identity), 0o600); err != nil {
			t.Fatal(err)
		}
		return cluster.Start(cluster.Config{Name: "n", DataDir: dir, Listen: "127.0.0.1:0", Expect: 3, Secret: secret})
	}
	if _, err := open(`{"version":2}`); !errors.Is(err, store.ErrNewer) {
		t.Errorf("a newer directory gave %v", err)
	}
	c, err := open(`{"version":1,"fleet":"255","generation":0}`)
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	if got := c.Status().Fleet; got != "00000000000000ff" {
		t.Errorf("the fleet is %q", got)
	}
}
