package node_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/tidegate/tidegate/node"
)

const strictQuota = `rules: [{name: r, key: "header:User", limit: 3/day, consistency: strict}]`

// crash restarts the node from its counters as they are on disk while it runs.
func (r *rig) crash() {
	r.t.Helper()
	path := filepath.Join(r.cfg.DataDir, "counters")
	saved, err := os.ReadFile(path)
	r.must(err)
	r.must(r.Close())
	r.must(os.WriteFile(path, saved, 0o600))
	r.boot()
}

func TestStrictRuleThroughRestartAndCrash(t *testing.T) {
	r := startWith(t, node.Config{Rules: strictQuota, DataDir: t.TempDir()})
	r.expect("200", "User: ann")
	r.restart()
	r.expect("200", "User: ann")
	r.crash()
	r.expect("429", "User: ann")
	r.restart()
	r.expect("429", "User: bob")
	r.pass(24 * time.Hour)
	r.expect("200 200 200 429", "User: ann")
}

func TestCrashTakesNothingFromARuleThatIsStrictOnlyLater(t *testing.T) {
	file := filepath.Join(t.TempDir(), "rules.yaml")
	writeFile(t, file, strictQuota)
	r := startWith(t, node.Config{RulesFile: file, DataDir: t.TempDir()})
	r.expect("200", "User: ann")
	r.restart()
	r.crash()
	r.expect("429", "User: ann")

	for _, source := range []string{quota, strictQuota} {
		r.pass(time.Minute)
		writeFile(t, file, source)
		r.must(r.Reload(t.Context()))
	}
	r.expect("200 200 429", "User: ann")
	r.restart()
	r.expect("200 200 200 429", "User: bob")
}
