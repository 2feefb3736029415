package e2e

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"
)

const ocean = 40 * time.Millisecond

func TestOneLimitInEveryRegion(t *testing.T) {
	realProcesses(t)
	f := StartFleet(t, FleetConfig{Delay: ocean, Rules: `
rules:
  - {name: thirty, match: {path: /thirty}, key: "header:X-Client", limit: 30/8760h}
  - {name: hundred, match: {path: /hundred}, key: "header:X-Client", limit: 100/8760h, regions: {eu: {limit: 50/8760h}}}
  - {name: fast, match: {path: /fast}, key: none, limit: 50/s}
`})
	us, eu, ap := f.Nodes[0], f.Nodes[1], f.Nodes[2]

	t.Run("each request is counted once", func(t *testing.T) {
		for i := range 30 {
			n := f.Nodes[i%3]
			n.AwaitRemaining("thirty", "ann", 30-i)
			if answer := n.Get("/thirty", as("ann")...); answer.Status != http.StatusOK || answer.Remaining() != 29-i {
				t.Fatalf("request %d: status %d with %d left, want 200 with %d", i+1, answer.Status, answer.Remaining(), 29-i)
			}
		}
		us.AwaitRemaining("thirty", "ann", 0)
		if us.Admits(1, "/thirty", as("ann")...) != 0 {
			t.Error("the 31st request passed")
		}
	})

	t.Run("small shares count", func(t *testing.T) {
		for _, n := range []*Node{us, eu} {
			n.Admits(5, "/thirty", as("bob")...)
		}
		ap.AwaitRemaining("thirty", "bob", 20)
		if got := ap.Admits(30, "/thirty", as("bob")...); got != 20 {
			t.Errorf("%d passed in the third region, want 20", got)
		}
	})

	t.Run("a regional override draws on the one allowance", func(t *testing.T) {
		if got := eu.Admits(60, "/hundred", as("cat")...); got != 50 {
			t.Errorf("%d passed in eu, want 50", got)
		}
		us.AwaitRemaining("hundred", "cat", 0)

		eu.Admits(25, "/hundred", as("dan")...)
		us.AwaitRemaining("hundred", "dan", 50)
		if got := us.Admits(60, "/hundred", as("dan")...); got != 50 {
			t.Errorf("after 25 in eu, %d passed in us, want 50", got)
		}
	})

	t.Run("nothing is refused under the limit", func(t *testing.T) {
		for _, nodes := range [][]*Node{f.Nodes, {ap}} {
			for i := range 200 {
				if nodes[i%len(nodes)].Admits(1, "/fast") != 1 {
					t.Fatalf("request %d, spread over %d nodes, was refused", i+1, len(nodes))
				}
				time.Sleep(time.Second / 45)
			}
		}
	})
}

func TestRacingRequestsAreAllCounted(t *testing.T) {
	realProcesses(t)
	f := StartFleet(t, FleetConfig{Delay: ocean, Rules: byClient("limit: 1000/8760h")})
	overload(t, f, 200, time.Second)
	f.AwaitRemaining("api", "ann", 400)
	wantAdmits(t, f.Nodes[0], "ann", 410, 400)
	f.AwaitRemaining("api", "ann", 0)
}

func TestRulesChangeThroughAnyNode(t *testing.T) {
	realProcesses(t)
	f := StartFleet(t, FleetConfig{Delay: ocean, Rules: tenAYear})
	var text string
	for i, via := range f.Nodes {
		text = byClient(fmt.Sprintf("limit: %d/minute", 20+i))
		via.Apply(text)
		for _, n := range f.Nodes {
			Eventually(t, func() error { return enforces(n, 20+i) })
			if got := n.Do("rules", "get"); got != text {
				t.Errorf("%s has the rules %q, want %q", n.Name, got, text)
			}
		}
	}

	bad := f.Nodes[1].Try("rules", "apply", WriteFile(t, t.TempDir(), "bad.yaml", "rules:\n  - name: api\n    limt: 1/s\n"))
	if bad.Status != 1 || !strings.Contains(bad.Stderr, "bad.yaml:3:") || !strings.Contains(bad.Stderr, `"limit"`) {
		t.Errorf("a bad file gave %+v, want status 1 with its line and the nearest name", bad)
	}

	// Its --rules file is now out of date, and must not undo the changes.
	stale := f.Nodes[2]
	stale.Stop()
	stale.Start()
	stale.Reload()
	f.AwaitSettled()
	for _, n := range f.Nodes {
		if got := n.Do("rules", "get"); got != text {
			t.Errorf("in the end %s has the rules %q, want %q", n.Name, got, text)
		}
	}
	if status := stale.Try("status").Stderr; !strings.Contains(status, "differ") {
		t.Errorf("the status does not mention the stale file:\n%s", status)
	}
}

// enforces checks the limit that a node's proxy applies.
func enforces(n *Node, limit int) error {
	answer, err := Send(http.MethodGet, n.ProxyURL(), "", as("probe")...)
	if got := answer.Header.Get("X-RateLimit-Limit"); err == nil && got != strconv.Itoa(limit) {
		return fmt.Errorf("%s enforces a limit of %q, want %d", n.Name, got, limit)
	}
	return err
}

func TestHealedPartitionIsNotChargedToLaterWindows(t *testing.T) {
	realProcesses(t)
	const window = 3 * time.Second
	f := StartFleet(t, FleetConfig{Delay: ocean, Rules: `
rules:
  - {name: api, match: {path: /}, key: "header:X-Client", limit: 20/3s, algorithm: fixed-window}
  - {name: marker, match: {path: /marker}, key: "header:X-Client", limit: 10/8760h}
`})
	nextWindow := func() { time.Sleep(time.Until(time.Now().Truncate(window).Add(window + 50*time.Millisecond))) }
	island := f.Nodes[2]
	f.Cut(island)
	island.Admits(1, "/marker", as("ann")...)
	for range 3 {
		nextWindow()
		wantAdmits(t, island, "ann", 15, 15)
	}
	if left, err := f.Nodes[0].Remaining("marker", "ann"); left != 10 {
		t.Fatalf("a count crossed the partition: %d left (%v)", left, err)
	}
	nextWindow()
	f.Heal()
	f.AwaitRemaining("marker", "ann", 9)
	wantAdmits(t, f.Nodes[0], "ann", 15, 15)
}

func TestNodeRejoinsAfterBothSidesGaveUp(t *testing.T) {
	realProcesses(t)
	f := StartFleet(t, FleetConfig{Rules: tenAYear})
	mainland, island := f.Nodes[0], f.Nodes[2]
	f.Cut(island)
	awaitAlive(t, mainland, 2)
	awaitAlive(t, island, 1)

	wantAdmits(t, island, "bob", 1, 1)
	write := island.Try("rules", "apply", WriteFile(t, t.TempDir(), "rules.yaml", byClient("limit: 1/s")))
	if write.Status != 1 || !strings.Contains(write.Stderr, "quorum") {
		t.Errorf("a write on the small side gave %+v, want a failure that names the quorum", write)
	}

	f.Heal()
	wantAdmits(t, mainland, "ann", 10, 10)
	island.AwaitRemaining("api", "ann", 0)
	wantAdmits(t, island, "ann", 1, 0)
	f.AwaitSettled()
}

func awaitAlive(t testing.TB, n *Node, want int) {
	t.Helper()
	Eventually(t, func() error {
		status, err := n.Status()
		if alive, _ := status.count(); err == nil && alive != want {
			return fmt.Errorf("%s sees %d nodes alive, want %d", n.Name, alive, want)
		}
		return err
	})
}

func TestNameOfALiveNodeIsRefused(t *testing.T) {
	realProcesses(t)
	f := StartFleet(t, FleetConfig{Rules: tenAYear, Regions: []string{"us"}})
	twin := f.Newcomer(f.Nodes[0].Name, "eu")
	twin.Start()
	if status := twin.Wait(); status != 1 || !strings.Contains(twin.Output(), "name is taken") {
		t.Errorf("the twin ended with status %d, want 1 and the reason", status)
	}
	f.AwaitSettled()
}
