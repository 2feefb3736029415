package fleet

import (
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/tidegate/tidegate/node/limiter"
	"github.com/tidegate/tidegate/rules"
)

// These are faults that users have reported against other distributed limiters.

const (
	client = limiter.Key(42)
	flight = 75 * time.Millisecond

	// syncTime is enough for the laziest gossip to arrive.
	syncTime = 1500 * time.Millisecond
)

// threeRegions describes one node in each of three regions, under a rule with those fields.
func threeRegions(t *testing.T, fields string) Config {
	t.Helper()
	set, err := rules.Parse("rules.yaml", fmt.Appendf(nil, "rules: [{name: api, %s}]", fields))
	if err != nil {
		t.Fatal(err)
	}
	return Config{
		Members:    []limiter.Peer{{Name: "us-1", Region: "us"}, {Name: "eu-1", Region: "eu"}, {Name: "ap-1", Region: "ap"}},
		Latency:    func(_, _ string) time.Duration { return flight },
		Membership: Membership{Forget: 10 * time.Second, Rejoin: time.Second},
		Rule:       set.Rules[0],
	}
}

func start(t *testing.T, config Config) *Fleet {
	f := New(config, 1)
	t.Cleanup(func() {
		if err := f.Err(); err != nil {
			t.Error(err)
		}
	})
	return f
}

// send makes count requests, gap apart, at the nodes in turn, and returns how many pass.
func send(f *Fleet, count int, gap time.Duration, nodes ...*Node) (passed int) {
	for i := range count {
		if nodes[i%len(nodes)].Decide(client, 1).Admitted() {
			passed++
		}
		f.Run(gap)
	}
	return passed
}

func wantPassed(t *testing.T, what string, got, want int) {
	t.Helper()
	if got != want {
		t.Errorf("%s: %d passed, want %d", what, got, want)
	}
}

func TestASlowClockRefillsNothingTwice(t *testing.T) {
	config := threeRegions(t, "limit: 100/s")
	config.Skews = map[int]time.Duration{1: -time.Second}
	f := start(t, config)
	if got := send(f, 9000, time.Second/900, f.Nodes...); got < 1080 || got > 1120 {
		t.Errorf("%d passed in 10 s, want about 1100", got)
	}
}

func TestTheBacklogForADeafPeerIsBounded(t *testing.T) {
	config := threeRegions(t, "limit: 10/s")
	config.Membership.Forget = time.Hour
	f := start(t, config)
	f.Partition(f.Nodes[:2], true)
	var key limiter.Key
	heapAfter := func(minutes int) int64 {
		for range minutes * 60 * 1000 {
			key++
			if !f.Nodes[key%2].Decide(key, 1).Admitted() {
				t.Fatalf("new key %d was not admitted at once", key)
			}
			f.Run(time.Millisecond)
		}
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	// Keeping so much as the hash of each new key would take 1.9 MB.
	if before, after := heapAfter(3), heapAfter(4); after-before > 1<<20 {
		t.Errorf("the heap grew from %d to %d bytes", before, after)
	}
	runtime.KeepAlive(f)
}

func TestEachRequestIsCountedOnce(t *testing.T) {
	f := start(t, threeRegions(t, "limit: 30/hour, algorithm: fixed-window"))
	for i := range 30 {
		if got := f.Nodes[i%3].Decide(client, 1); !got.Admitted() || got.Remaining != int64(29-i) {
			t.Fatalf("request %d: %+v, want %d remaining", i+1, got, 29-i)
		}
		f.Run(syncTime)
	}
	wantPassed(t, "the 31st", send(f, 1, 0, f.Nodes[0]), 0)
}

func TestNothingIsRefusedUnderTheLimit(t *testing.T) {
	f := start(t, threeRegions(t, "limit: 50/s"))
	wantPassed(t, "spread evenly", send(f, 450, time.Second/45, f.Nodes...), 450)
	wantPassed(t, "at one node", send(f, 450, time.Second/45, f.Nodes[2]), 450)
}

func TestSmallSharesCount(t *testing.T) {
	f := start(t, threeRegions(t, "limit: 100/hour, algorithm: fixed-window"))
	send(f, 10, 0, f.Nodes[:2]...)
	f.Run(syncTime)
	wantPassed(t, "in the third region", send(f, 100, 0, f.Nodes[2]), 90)
}

func TestOldWindowsAreNotChargedAfterAHeal(t *testing.T) {
	f := start(t, threeRegions(t, "limit: 20/5s, algorithm: fixed-window"))
	heal := f.Partition(f.Nodes[:1], false)
	for range 3 {
		wantPassed(t, "while cut off", send(f, 15, 300*time.Millisecond, f.Nodes[0]), 15)
		f.Run(500 * time.Millisecond)
	}
	heal()
	wantPassed(t, "after the heal", send(f, 15, 300*time.Millisecond, f.Nodes...), 15)
}

func TestAForgottenNodeRejoins(t *testing.T) {
	config := threeRegions(t, "limit: 10/hour, algorithm: fixed-window")
	config.Membership.Rejoin = time.Minute // counts do not wait for gossip
	f := start(t, config)
	lost := f.Nodes[0]
	heal := f.Partition([]*Node{lost}, false)
	f.Run(10 * time.Minute)
	if lost.knows(f.Nodes[1]) || f.Nodes[1].knows(lost) {
		t.Fatal("the two sides have not given each other up")
	}
	heal()
	wantPassed(t, "elsewhere", send(f, 10, 0, f.Nodes[1]), 10)
	f.Run(2 * time.Second)
	wantPassed(t, "at the node that was cut off", send(f, 1, 0, lost), 0)
}

func TestARollingRestartKeepsIdleCounts(t *testing.T) {
	f := start(t, threeRegions(t, "limit: 10/hour, algorithm: fixed-window"))
	send(f, 4, syncTime, f.Nodes...)
	for _, node := range f.Nodes {
		node.Crash()
		f.Run(time.Second)
		node.Start()
		for deadline := f.Now() + int64(10*time.Second); !node.Ready(); f.Run(time.Millisecond) {
			if f.Now() > deadline {
				t.Fatalf("%s is not ready", node.Name)
			}
		}
	}
	wantPassed(t, "after all were replaced", send(f, 10, 0, f.Nodes[0]), 6)
}
