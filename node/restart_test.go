package node_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/cluster/store"
	"github.com/tidegate/tidegate/node"
)

const quota = `rules: [{name: r, key: "header:User", limit: 10/day}]`

func writeFile(t *testing.T, path, content string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func oneRule(limit string) string { return "rules: [{name: r, limit: " + limit + "}]" }

func (r *rig) expectLimit(want string) {
	r.t.Helper()
	state, err := r.Key("r", defaultClient, "")
	r.must(err)
	equal(r.t, "the limit in force", state.Limit, want)
}

func TestRulesFileAppliesOnlyWhenItHasChanged(t *testing.T) {
	file := filepath.Join(t.TempDir(), "rules.yaml")
	writeFile(t, file, oneRule("1/day"))
	r := startWith(t, node.Config{RulesFile: file, DataDir: t.TempDir()})
	r.expectLimit("1/day")

	r.apply(oneRule("2/day"))
	r.must(r.Reload(t.Context()))
	r.restart()
	r.expectLimit("2/day")
	contains(t, r.warnings(), "rules.yaml differs from the stored rules")

	writeFile(t, file, oneRule("3/day"))
	r.must(r.Reload(t.Context()))
	r.expectLimit("3/day")
	equal(t, "warnings", r.warnings(), "")

	writeFile(t, file, oneRule("4/day"))
	r.restart()
	r.expectLimit("4/day")

	writeFile(t, file, "rules:\n  - {name: r, limt: 5/day}")
	if err := r.Reload(t.Context()); err == nil || !strings.Contains(err.Error(), "rules.yaml:2") {
		t.Errorf("a bad file: %v", err)
	}
	r.expectLimit("4/day")

	r.cfg.RulesFile = ""
	r.restart()
	r.expectLimit("4/day")
	equal(t, "version", r.Status().RulesVersion, 4)
}

func TestUnreadableStoredRulesLeaveTheOldOnes(t *testing.T) {
	r := start(t, oneRule("1/day"))
	r.apply("rules: [{name: r, limit: 2/day, field_of_a_later_release: 1}]")
	r.expectLimit("1/day")
	contains(t, r.warnings(), "cannot read the stored rules")
	r.apply(oneRule("1/day"))
	equal(t, "warnings", r.warnings(), "")
}

func TestBadConfigs(t *testing.T) {
	huge := filepath.Join(t.TempDir(), "huge.yaml")
	writeFile(t, huge, strings.Repeat("#", store.MaxRulesSize+1))
	for want, cfg := range map[string]node.Config{
		"in one way":   {Limit: "1/s", Rules: quota},
		"often":        {Limit: "often"},
		"missing.yaml": {RulesFile: "missing.yaml"},
		"larger than":  {RulesFile: huge},
		"EU West":      {Region: "EU West"},
		"-1":           {MaxKeys: -1},
	} {
		if _, err := node.New(cfg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestCleanStopLosesNothing(t *testing.T) {
	r := startWith(t, node.Config{Rules: quota, DataDir: t.TempDir()})
	for round := range int64(3) {
		r.admitted(3, "User: alice")
		r.restart()
		equal(t, "used", r.used("r", "alice"), 3*round+3)
	}
	saved, err := os.ReadFile(filepath.Join(r.cfg.DataDir, "counters"))
	if err != nil || bytes.Contains(saved, []byte("alice")) {
		t.Errorf("the file names a client, or cannot be read: %v", err)
	}
}

func TestCrashKeepsWhatWasSaved(t *testing.T) {
	t.Parallel()
	r := startWith(t, node.Config{Rules: quota, DataDir: t.TempDir()})
	for round := range int64(2) {
		r.admitted(4, "User: alice")
		eventually(t, "a copy of the directory has the counts", func() bool {
			dir := t.TempDir()
			if os.CopyFS(dir, os.DirFS(r.cfg.DataDir)) != nil {
				return false // a file was renamed meanwhile
			}
			survivor := startWith(t, node.Config{Rules: quota, DataDir: dir})
			defer survivor.Close()
			return survivor.used("r", "alice") == 4*round+4
		})
	}
}

func TestDamagedCountersStopNoDecision(t *testing.T) {
	dir := t.TempDir()
	writeFile(t, filepath.Join(dir, "counters"), "garbage")
	r := startWith(t, node.Config{Rules: quota, DataDir: dir})
	contains(t, r.warnings(), "kept as counters.damaged")
	equal(t, "admitted", r.admitted(11, "User: alice"), 10)
	r.restart()
	equal(t, "warnings", r.warnings(), "")
	r.expect("429", "User: alice")
}

func TestUnwritableCountersStopNoDecision(t *testing.T) {
	dir := t.TempDir()
	obstacle := filepath.Join(dir, "counters.new")
	if err := os.Mkdir(obstacle, 0o700); err != nil {
		t.Fatal(err)
	}
	r := startWith(t, node.Config{Rules: quota, DataDir: dir})
	eventually(t, "the node warns", func() bool { return strings.Contains(r.warnings(), "cannot save the counts") })
	equal(t, "admitted", r.admitted(11, "User: alice"), 10)
	r.must(os.Remove(obstacle))
	r.restart()
	r.expect("429", "User: alice")
}

func TestNewerCountersAreLeftAlone(t *testing.T) {
	const newer = "tidegate counters 2\nwho knows"
	dir := t.TempDir()
	writeFile(t, filepath.Join(dir, "counters"), newer)
	if _, err := node.New(node.Config{DataDir: dir, Logger: quiet}); err == nil || !strings.Contains(err.Error(), "counters format 2") {
		t.Errorf("got %v", err)
	}
	content, _ := os.ReadFile(filepath.Join(dir, "counters"))
	equal(t, "the file", string(content), newer)
}

func TestDrainingNodeStillDecides(t *testing.T) {
	r := start(t, oneRule("1/day"))
	r.must(r.WaitReady(t.Context()))
	r.Drain()
	equal(t, "ready", r.Ready(), false)
	equal(t, "waiting", r.WaitReady(t.Context()), node.ErrClosed)
	r.expect("200 429")
}
