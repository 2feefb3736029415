package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestRollingRestartWithEmptyDisksKeepsCountsAndRules(t *testing.T) {
	realProcesses(t)
	f := StartFleet(t, FleetConfig{Delay: ocean, Rules: byClient("limit: 1/s")})
	f.Nodes[0].Apply(tenAYear)
	wantAdmits(t, f.Nodes[0], "ann", 4, 4)
	// As an orchestrator would, wait for each node's readiness and for nothing else.
	for _, n := range f.Nodes {
		n.Stop()
		n.Wipe()
		n.Start()
		n.AwaitReady()
	}
	wantAdmits(t, f.Nodes[2], "ann", 10, 6)
	f.Nodes[1].Apply(byClient("limit: 7/s"))
}

func TestKillingEveryNodeLosesNothing(t *testing.T) {
	realProcesses(t)
	f := StartFleet(t, FleetConfig{Rules: byClient("limit: 1/s")})
	f.Nodes[1].Apply(tenAYear)
	wantAdmits(t, f.Nodes[1], "ann", 4, 4)
	time.Sleep(2 * time.Second) // the second that a crash may lose, and a margin for a busy machine

	last := tenAYear + "  - {name: last, match: {path: /last}, limit: 0/s}\n"
	key := strings.TrimSpace(f.Nodes[2].Do("consumers", "add", "acme", "--plan", "pro"))
	f.Nodes[1].Apply(last)
	for _, n := range f.Nodes {
		n.Kill()
	}

	// Alone, with no leader, a node goes by what it last knew.
	f.Nodes[1].Start()
	wantAdmits(t, f.Nodes[1], "ann", 1, 1)
	if left, err := f.Nodes[1].Remaining("api", "ann"); left != 5 {
		t.Errorf("after the crash %d are left, want 5 (%v)", left, err)
	}
	if f.Nodes[1].Admits(1, "/last", as("bob")...) != 0 {
		t.Error("the node has forgotten the last rule that it acknowledged")
	}

	f.Nodes[0].Start()
	f.Nodes[2].Start()
	f.AwaitSettled()
	f.AwaitRemaining("api", "ann", 5)
	for _, n := range f.Nodes {
		if got := n.Do("rules", "get"); got != last {
			t.Errorf("%s has the rules %q, want %q", n.Name, got, last)
		}
		if got := n.Do("consumers", "list"); !strings.Contains(got, "acme") {
			t.Errorf("%s has lost the consumer:\n%s", n.Name, got)
		}
		wantUntold(t, n.Output(), key, Secret, Token)
	}
}

func wantUntold(t *testing.T, log string, secrets ...string) {
	t.Helper()
	for _, secret := range secrets {
		if strings.Contains(log, secret) {
			t.Errorf("the log holds the secret %q", secret)
		}
	}
}

func TestCleanStopLosesNoCount(t *testing.T) {
	realProcesses(t)
	n := NewNode(t, "--upstream", StartUpstream(t, "app").URL, "--rules", WriteFile(t, t.TempDir(), "rules.yaml", tenAYear))
	n.DataDir = filepath.Join(n.DataDir, "new")
	n.Start()
	wantAdmits(t, n, "ann", 4, 4)
	n.Stop()
	n.Start()
	wantAdmits(t, n, "ann", 10, 6)

	if info, err := os.Stat(n.DataDir); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("the data directory is not private: %v, %v", info, err)
	}
}

func TestSecretRotatesWithoutDowntime(t *testing.T) {
	realProcesses(t)
	const next = "second-secret-of-the-tests"
	f := StartFleet(t, FleetConfig{Rules: tenAYear})
	left := 10
	for _, secrets := range []string{Secret + "\n" + next, next + "\r\n" + Secret + "\r\n", next} {
		WriteFile(t, filepath.Dir(f.SecretFile), "secret", secrets)
		for _, n := range f.Nodes {
			n.Reload()
			wantAdmits(t, n, "ann", 1, 1)
			left--
			f.AwaitRemaining("api", "ann", left)
		}
	}

	outsider := f.Newcomer("outsider", "us")
	outsider.Args = append(outsider.Args, "--secret-file", WriteFile(t, t.TempDir(), "old", Secret))
	outsider.Start()

	newcomer := f.Newcomer("newcomer", "us")
	newcomer.Start()
	newcomer.AwaitReady()
	wantAdmits(t, newcomer, "ann", 3, left)
	newcomer.Apply(byClient("limit: 7/s"))

	for _, n := range f.Nodes {
		if status := n.Do("status"); strings.Contains(status, "outsider") {
			t.Errorf("the old secret still opens the fleet:\n%s", status)
		}
		wantUntold(t, n.Output(), Secret, next)
	}
}

func TestRecoveryFromALostQuorum(t *testing.T) {
	realProcesses(t)
	f := StartFleet(t, FleetConfig{Rules: tenAYear})
	survivor := f.Nodes[0]
	wantAdmits(t, survivor, "ann", 4, 4)
	if healthy := survivor.Try("recover", "--yes"); healthy.Status != 1 {
		t.Fatalf("recovering a healthy fleet gave %+v, want a refusal", healthy)
	}
	for _, n := range f.Nodes[1:] {
		n.Kill()
	}
	awaitAlive(t, survivor, 1)

	survivor.Do("recover", "--yes")
	survivor.Apply(byClient("limit: 20/8760h"))
	for _, n := range f.Nodes[1:] {
		n.Wipe()
		n.Start()
	}
	f.AwaitSettled()
	wantAdmits(t, f.Nodes[2], "ann", 20, 16)
}

func TestBackupMovesTheStoreToAnotherFleet(t *testing.T) {
	realProcesses(t)
	old := StartNode(t, "--upstream", StartUpstream(t, "app").URL)
	old.Apply("rules:\n  - {name: api, key: consumer, limit: 1/hour, plans: {pro: {limit: 30/hour}}}\n")
	key := strings.TrimSpace(old.Do("consumers", "add", "acme", "--plan", "pro"))
	old.Do("block", "add", "203.0.113.0/24", "--for", "1h")
	backup := filepath.Join(t.TempDir(), "backup")
	old.Do("backup", backup)

	f := StartFleet(t, FleetConfig{Rules: tenAYear})
	f.Nodes[1].Do("restore", backup)
	f.AwaitSettled()
	for _, n := range f.Nodes {
		if got := n.Get("/", "X-API-Key", key).Header.Get("X-RateLimit-Limit"); got != "30" {
			t.Errorf("%s gives the restored consumer a limit of %q, want 30", n.Name, got)
		}
		if got := n.Do("block", "list"); !strings.Contains(got, "203.0.113.0/24") {
			t.Errorf("%s lacks the block:\n%s", n.Name, got)
		}
	}
}
