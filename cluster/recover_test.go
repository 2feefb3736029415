package cluster_test

import (
	"strings"
	"testing"
	"time"

	"github.com/tidegate/tidegate/cluster"
)

// A node that has just started knows of no voters, which is no proof that they are lost.
func TestANodeThatHasJustStartedRecoversNoHealthyFleet(t *testing.T) {
	t.Parallel()
	voter := found(t, cluster.Config{}, "us-1")[0]
	fleet{voter}.write(voter, "kept")
	newcomer := start(t, "eu-1", cluster.Config{Join: []string{voter.Addr()}})
	for !newcomer.Synced() {
		if newcomer.Recover(t.Context()) == nil {
			t.Fatalf("a healthy fleet was recovered, with the rules %q", newcomer.rules())
		}
		time.Sleep(time.Millisecond)
	}
}

func TestRecoveryIsRefusedOnANodeThatLacksWhatASurvivorHas(t *testing.T) {
	t.Parallel()
	f := found(t, cluster.Config{}, "us-1", "eu-1", "ap-1")
	survivor := f.settle()
	for _, m := range f.without(survivor) {
		m.Crash()
	}
	// This stays in the survivor's log, which is how a follower holds a write that was just acknowledged.
	if survivor.setRules("in one log") == nil {
		t.Fatal("a write with no quorum succeeded")
	}

	newcomer := start(t, "sa-1", cluster.Config{Join: []string{survivor.Addr()}})
	newcomer.awaitProblem("2 of 3 voters")
	if err := newcomer.Recover(t.Context()); err == nil || !strings.Contains(err.Error(), survivor.config.Name) {
		t.Fatalf("recovery on the node with less gave %v", err)
	}
	survivor.awaitProblem("2 of 3 voters")
	if err := survivor.Recover(t.Context()); err != nil {
		t.Fatal(err)
	}
	fleet{survivor, newcomer}.settle()
	fleet{survivor, newcomer}.write(newcomer, "after")
}
