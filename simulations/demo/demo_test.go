package demo

import (
	"context"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/valyala/fasthttp"
)

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain until %s", what)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// awaitAdmitted waits for a second in which the world admits between least and most.
func awaitAdmitted(t *testing.T, f *Fleet, least, most float64) {
	t.Helper()
	eventually(t, "the admitted rate was right", func() bool {
		before := f.Snapshot()
		time.Sleep(time.Second)
		all := rows(before, f.Snapshot())
		t.Log(all)
		world := all[len(all)-1]
		return world.admitted >= least && world.admitted <= most
	})
}

func TestControlsChangeWhatIsAdmitted(t *testing.T) {
	scratch := t.TempDir()
	t.Setenv("TMPDIR", scratch)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	f, err := Start(ctx, Config{})
	must(t, err)
	defer f.Close()
	awaitAdmitted(t, f, 90, 110)
	_, scraped, err := fasthttp.Get(nil, f.Snapshot().Regions[0].Nodes[0].AdminURL+"/metrics")
	if err != nil || !strings.Contains(string(scraped), "tidegate_decisions_total") {
		t.Errorf("the metrics are %.200q (%v)", scraped, err)
	}

	must(t, f.SetCut("us", true))
	awaitAdmitted(t, f, 180, 220) // each side may use the whole limit
	must(t, f.SetCut("us", false))
	must(t, f.SetExtraLatency(50*time.Millisecond))
	awaitAdmitted(t, f, 90, 110)

	must(t, f.SetTraffic("us", 0))
	must(t, f.SetTraffic("eu", 0))
	must(t, f.Kill("ap-1"))
	awaitAdmitted(t, f, 45, 55) // all of ap's, through ap-2
	must(t, f.Kill("ap-2"))
	awaitAdmitted(t, f, 0, 0)
	before := f.Snapshot().Regions[2].Nodes[0]
	must(t, f.Revive("ap-1"))
	awaitAdmitted(t, f, 45, 55)
	if after := f.Snapshot().Regions[2].Nodes[0]; before.Up || !after.Up || after.ProxyURL != before.ProxyURL {
		t.Errorf("the node was %+v and came back as %+v", before, after)
	}

	for i, err := range []error{f.SetTraffic("mars", 1), f.SetTraffic("us", MaxTraffic+1), f.SetExtraLatency(-1), f.SetCut("", true), f.Kill("us")} {
		if err == nil {
			t.Errorf("bad control %d was accepted", i)
		}
	}
	must(t, f.Close())
	if left, _ := os.ReadDir(scratch); len(left) > 0 || f.Revive("ap-2") == nil {
		t.Errorf("the closed demo left %v, or came back to life", left)
	}
}

func TestViews(t *testing.T) {
	before := Snapshot{Regions: make([]RegionState, 2)}
	after := Snapshot{Time: before.Time.Add(2 * time.Second), Limit: "100/s", PerSecond: 100, Regions: []RegionState{
		{Name: "us", Counts: Counts{Admitted: 100, Refused: 200}},
		{Name: "eu", Cut: true, Nodes: []NodeState{{Name: "eu-1"}}, Counts: Counts{Admitted: 180, Failed: 20}},
	}}
	const wantLine = "  2s admitted  us  50 of 150  eu  90 of 100 (cut off, eu-1 down)  world 140 of 250 (limit 100/s)\n"
	if got := line(before, before, after); got != wantLine {
		t.Errorf("got  %qwant %q", got, wantLine)
	}
	for _, want := range []string{
		"us          150          50  ███████████████···············",
		"world       250         140  ██████████████████████████████  limit 100/s",
	} {
		if got := table(before, after); !strings.Contains(got, want) {
			t.Errorf("the table lacks %q:\n%s", want, got)
		}
	}
}
