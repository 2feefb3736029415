//go:build external

// Package deploy_test checks each file for deployment with the program that will read it.
package deploy_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// try runs a program in the repository's root, and skips the test if it is not installed.
func try(t *testing.T, program string, args ...string) (string, error) {
	t.Helper()
	if _, err := exec.LookPath(program); err != nil {
		t.Skipf("%s is not installed", program)
	}
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir = ".."
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func run(t *testing.T, program string, args ...string) string {
	t.Helper()
	out, err := try(t, program, args...)
	if err != nil {
		t.Fatalf("%s %s: %v\n%s", program, strings.Join(args, " "), err, out)
	}
	return out
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}

func write(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestExternalPrometheusTakesTheAlerts(t *testing.T) {
	run(t, "promtool", "check", "config", "--lint-fatal", "deploy/prometheus/prometheus.yaml")
	run(t, "promtool", "test", "rules", "deploy/prometheus/alerts_test.yaml")
}

func TestExternalPrometheusTakesTheDashboardsQueries(t *testing.T) {
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	must(t, json.Unmarshal([]byte(read(t, "grafana/tidegate.json")), &dashboard))
	var rules []map[string]string
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			rules = append(rules, map[string]string{"record": "panel", "expr": strings.ReplaceAll(target.Expr, "$__rate_interval", "1m")})
		}
	}
	if len(rules) == 0 {
		t.Fatal("the dashboard has no queries")
	}
	file, err := json.Marshal(map[string]any{"groups": []any{map[string]any{"name": "dashboard", "rules": rules}}})
	must(t, err)
	run(t, "promtool", "check", "rules", "--lint=none", write(t, "rules.yaml", string(file)))
}

func TestExternalSystemdTakesTheUnit(t *testing.T) {
	self, err := os.Executable()
	must(t, err)
	unit := write(t, "tidegate.service", strings.ReplaceAll(read(t, "systemd/tidegate.service"), "/usr/local/bin/tidegate", self))
	if out := run(t, "systemd-analyze", "verify", unit); strings.Contains(out, "tidegate.service") {
		t.Errorf("systemd has remarks:\n%s", out)
	}
	run(t, "systemd-analyze", "security", "--offline=true", "--threshold=25", unit)
}

func TestExternalGitHubTakesTheWorkflow(t *testing.T) {
	run(t, "actionlint", ".github/workflows/ci.yaml")
}

func TestExternalGoReleaserTakesItsFile(t *testing.T) {
	// It wants a repository with a remote, to name the release after.
	dir := t.TempDir()
	run(t, "git", "init", "-q", dir)
	run(t, "git", "-C", dir, "remote", "add", "origin", "https://example.com/owner/tidegate")
	t.Setenv("GIT_DIR", filepath.Join(dir, ".git"))
	run(t, "goreleaser", "check")
}
