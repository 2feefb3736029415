package node

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/tidegate/tidegate/cluster/store"
	"github.com/tidegate/tidegate/rules"
)

// A node that stands alone marks which initial rules it applied last. Unchanged ones then never undo
// a change that was made through the admin API.
const (
	markFile   = "initial-rules"
	markFormat = "tidegate initial rules 1\nsha256 %x\n"
)

// initialRules are the rules that a node is started with.
type initialRules struct {
	origin string // for people; "" if there are none
	source []byte
	set    *rules.Set

	unstored bool   // they are in force although the store has not taken them,
	over     uint64 // for as long as it has this version
}

func (r *initialRules) outranks(stored store.Revision) bool {
	return r.unstored && r.over == stored.Version
}

func (r *initialRules) equals(stored store.Revision) bool {
	return r.origin != "" && bytes.Equal(r.source, stored.Source)
}

func (r *initialRules) op() store.SetRules {
	return store.SetRules{Source: r.source, Note: "from " + r.origin}
}

func (r *initialRules) mark() []byte { return fmt.Appendf(nil, markFormat, sha256.Sum256(r.source)) }

func readInitialRules(cfg *Config) (*initialRules, error) {
	var r initialRules
	var err error
	switch {
	case cfg.RulesFile != "":
		r.origin = cfg.RulesFile
		r.source, err = readAtMost(cfg.RulesFile, store.MaxRulesSize+1)
	case cfg.Limit != "":
		r.origin = "the limit " + cfg.Limit
		r.source, err = rules.SourceForLimit(cfg.Limit)
	case cfg.Rules != "":
		r.origin, r.source = "Config.Rules", []byte(cfg.Rules)
	default:
		r.source = []byte("rules: []")
	}
	if err != nil {
		return nil, err
	}
	if len(r.source) > store.MaxRulesSize {
		return nil, fmt.Errorf("%s is larger than the %d MiB that rules may take", r.origin, store.MaxRulesSize>>20)
	}
	r.set, err = rules.Parse(r.origin, r.source)
	return &r, err
}

func readAtMost(path string, size int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, size))
}

// Reload reads the rules file again. A node that stands alone applies it if it has changed; one in a
// fleet only compares it with the fleet's rules. A bad file changes nothing.
func (n *Node) Reload(ctx context.Context) error {
	initial, err := readInitialRules(&n.cfg)
	if err != nil {
		return err
	}
	return n.adopt(ctx, initial)
}

func (n *Node) adopt(ctx context.Context, initial *initialRules) error {
	n.reloading.Lock()
	defer n.reloading.Unlock()
	stored := n.cluster.Store().State().Rules
	if !n.cfg.standsAlone() || initial.origin == "" || stored.Version > 0 && n.appliedBefore(initial) {
		n.initial.Store(initial)
		n.refresh()
		return nil
	}

	unstored := *initial
	unstored.unstored, unstored.over = true, stored.Version
	n.initial.Store(&unstored)
	if _, err := n.Propose(ctx, n.cfg.Name, initial.op()); err != nil {
		n.warnings.set(rulesUnstored, fmt.Sprintf("the rules of %s are in force but not stored: %v", initial.origin, err))
		return err
	}
	n.warnings.clear(rulesUnstored)
	n.initial.Store(initial)
	n.refresh()
	if n.cfg.DataDir != "" {
		if err := os.WriteFile(filepath.Join(n.cfg.DataDir, markFile), initial.mark(), 0o600); err != nil {
			n.log().Warn("the next start will apply the initial rules again", "error", err)
		}
	}
	return nil
}

func (n *Node) appliedBefore(initial *initialRules) bool {
	if last := n.initial.Load(); last != nil {
		return !last.unstored && bytes.Equal(last.source, initial.source)
	}
	want := initial.mark()
	mark, _ := readAtMost(filepath.Join(n.cfg.DataDir, markFile), int64(len(want))) // no mark, never applied
	return bytes.Equal(mark, want)
}

// fillEmptyStore offers the initial rules to a fleet until it has some.
func (n *Node) fillEmptyStore() {
	const retryEvery = 200 * time.Millisecond
	for n.initial.Load().origin != "" && n.State().Rules.Version == 0 {
		op := n.initial.Load().op()
		op.IfEmpty = true
		if _, err := n.Propose(n.life, n.cfg.Name, op); err != nil && sleep(n.life, retryEvery) != nil {
			return
		}
	}
}

func (n *Node) compareInitialRules(stored store.Revision) {
	initial := n.initial.Load()
	if initial.origin == "" || stored.Version == 0 || initial.outranks(stored) || initial.equals(stored) {
		n.warnings.clear(rulesDiffer)
		return
	}
	n.warnings.set(rulesDiffer, fmt.Sprintf("%s differs from the stored rules, version %d, which stay in force; "+
		"`tidegate rules apply` changes them", initial.origin, stored.Version))
}
