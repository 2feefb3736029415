package fleet

import (
	"cmp"
	"math"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/tidegate/tidegate/crdt"
	"github.com/tidegate/tidegate/node/limiter"
	"github.com/tidegate/tidegate/rules"
)

func TestEventsComeByTimeAndThenInOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var q queue
		var want []event
		for i, at := range rapid.SliceOf(rapid.Int64Range(0, 20)).Draw(t, "times") {
			q.push(event{at: at})
			want = append(want, event{at: at, order: uint64(i + 1)})
		}
		slices.SortStableFunc(want, func(a, b event) int { return cmp.Compare(a.at, b.at) })
		for _, w := range want {
			if got := q.pop(); got.at != w.at || got.order != w.order {
				t.Fatalf("got %+v, want %+v", got, w)
			}
		}
	})
}

func TestTheNetworkDoesAsItIsTold(t *testing.T) {
	const sent = 10_000
	for _, tc := range []struct {
		name          string
		network       Network
		arrived, late float64
		slowest       time.Duration
	}{
		{"perfect", Network{}, 1, 0, flight},
		{"lossy", Network{Loss: 0.2}, 0.8, 0, flight},
		{"duplicating", Network{Duplicate: 0.3}, 1.3, 0.3, 2 * flight},
		{"reordering", Network{Reorder: 0.1}, 1, 0.1, 2 * flight},
		{"jittery", Network{Jitter: 20 * time.Millisecond}, 1, 1, flight + 20*time.Millisecond},
	} {
		t.Run(tc.name, func(t *testing.T) {
			config := threeRegions(t, "limit: 1/s")
			config.Network = tc.network
			f := New(config, 1)
			var arrived, late float64
			f.Delivered = func(p *Packet) {
				if string(p.Payload) != "marked" {
					return
				}
				took := time.Duration(f.Now() - Epoch)
				if arrived++; took > flight {
					late++
				}
				if took < flight || took > tc.slowest {
					t.Fatalf("a packet took %v", took)
				}
			}
			for range sent {
				f.Nodes[0].Send("eu-1", []byte("marked"))
			}
			f.Run(time.Second)
			if math.Abs(arrived/sent-tc.arrived) > 0.02 || math.Abs(late/sent-tc.late) > 0.02 {
				t.Errorf("of %d, %v arrived and %v were late", sent, arrived, late)
			}
			if f.Err() == nil {
				t.Error("the limiter's refusal of the packets was not reported")
			}
		})
	}
}

func TestAOneWayPartitionCutsOneWay(t *testing.T) {
	f := start(t, threeRegions(t, "limit: 1/s"))
	muted := f.Nodes[0]
	var heard, hears bool
	f.Delivered = func(p *Packet) { heard, hears = heard || p.From == muted, hears || p.To == muted }
	heal := f.Partition([]*Node{muted}, true)
	if f.Run(3 * time.Second); heard || !hears {
		t.Errorf("while muted: heard %v, hears %v", heard, hears)
	}
	heal()
	if f.Run(3 * time.Second); !heard {
		t.Error("not heard after the heal")
	}
}

func TestOnlyASavedCountOutlivesTheWholeFleet(t *testing.T) {
	for save, want := range map[bool]int{true: 6, false: 10} {
		f := start(t, threeRegions(t, "limit: 10/day"))
		send(f, 4, syncTime, f.Nodes...)
		for _, node := range f.Nodes {
			if save {
				node.Save()
			}
			node.Crash()
		}
		for _, node := range f.Nodes {
			node.Start()
		}
		f.Run(syncTime)
		wantPassed(t, "after the restart", send(f, 10, 0, f.Nodes[0]), want)
	}
}

// The two rules share a key and so, often, a flush. Loss, a partition and a restart bring in repair.
func TestARegionalCountStaysHomeBesideAGlobalOne(t *testing.T) {
	config := threeRegions(t, "limit: 50/minute, scope: region")
	config.Members = append(config.Members, limiter.Peer{Name: "eu-2", Region: "eu"}, limiter.Peer{Name: "us-2", Region: "us"})
	config.Network.Loss = 0.2
	global := threeRegions(t, "limit: 70/minute").Rule
	f := start(t, config)

	type route struct {
		scope    rules.Scope
		overseas bool
	}
	records := make(map[route]int)
	var decoder crdt.Decoder
	f.Delivered = func(p *Packet) {
		msg, err := decoder.Decode(p.Payload)
		if err != nil {
			t.Fatal(err)
		}
		for _, record := range msg.Records {
			terms, err := crdt.DecodeTerms(record.Terms)
			if err != nil {
				t.Fatal(err)
			}
			records[route{rules.Scope(terms.Scope), p.From.Region != p.To.Region}]++
		}
	}
	f.After(2*time.Second, func() { f.After(15*time.Second, f.Partition(f.Nodes[1:2], false)) })
	f.After(20*time.Second, f.Nodes[0].Crash)
	f.After(22*time.Second, f.Nodes[0].Start)
	for i := range 3000 {
		if node, key := f.Nodes[i%5], limiter.Key(i%31); node.Ready() {
			node.Decide(key, 1)
			NewDoor(node.Limiter, global, limiter.Holder{}).Decide(node.Now(), key, 1)
		}
		f.Run(10 * time.Millisecond)
	}
	if records[route{rules.ScopeRegion, true}] > 0 || records[route{rules.ScopeRegion, false}] == 0 || records[route{rules.ScopeGlobal, true}] == 0 {
		t.Errorf("records by scope and whether they left their region: %v", records)
	}
}
