//go:build linux

package e2e

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
)

// impatient gives up on a frozen node soon enough for the load on the others to go on.
var impatient = &http.Client{Timeout: 10 * time.Second, Transport: client.Transport}

// A ledger records edits of the rules. Each edit reads the file from any node and writes it back
// through any node, with a new comment in place of the last, on condition that the version is still
// the same. So every edit that was acknowledged must be among the ancestors of the last file.
type ledger struct {
	fleet *Fleet
	began time.Time

	mu      sync.Mutex
	history []porcupine.Operation // of edits with a definite outcome
	parents map[string]string     // of each comment, the one that it was to replace
	written []string              // comments that were acknowledged
	refused []string              // comments that met a conflict
	unknown int
}

// An outcome is the version in force just after an edit, and whether that edit made it.
type outcome struct {
	version int
	written bool
}

// register is the specification: versions never go back, and each is succeeded once. A version may
// be skipped, as the work of an edit whose outcome is unknown; audit accounts for each.
var register = porcupine.Model{
	Init: func() any { return 1 },
	Step: func(state, input, output any) (bool, any) {
		current, base, result := state.(int), input.(int), output.(outcome)
		if result.written {
			return base >= current && result.version == base+1, result.version
		}
		return result.version >= current && result.version != base, result.version
	},
}

var versionInAnswer = regexp.MustCompile(`(?:"version": ?|at version )(\d+)`)

func newLedger(f *Fleet) *ledger {
	return &ledger{fleet: f, began: time.Now(), parents: map[string]string{}}
}

func (l *ledger) call(method, body string, header ...string) (Answer, error) {
	n := l.fleet.Nodes[rand.IntN(len(l.fleet.Nodes))]
	return send(impatient, method, n.AdminURL()+"/v1/rules", body, append(header, "Authorization", "Bearer "+Token)...)
}

func (l *ledger) edit() {
	time.Sleep(rand.N(time.Second))
	file, err := l.call(http.MethodGet, "")
	if file.want(http.StatusOK, err) != nil {
		return
	}
	base, _ := strconv.Atoi(strings.Trim(file.Header.Get("ETag"), `"`))
	rules, parent, _ := strings.Cut(file.Body, "#")
	comment := fmt.Sprintf("%016x", rand.Uint64())
	called := time.Since(l.began)
	answer, err := l.call(http.MethodPut, rules+"#"+comment, "If-Match", file.Header.Get("ETag"))
	returned := time.Since(l.began)

	l.mu.Lock()
	defer l.mu.Unlock()
	l.parents[comment] = parent
	switch {
	case err == nil && answer.Status == http.StatusOK:
		l.written = append(l.written, comment)
	case err == nil && answer.Status == http.StatusPreconditionFailed:
		l.refused = append(l.refused, comment)
	default:
		l.unknown++
		return
	}
	result := outcome{written: answer.Status == http.StatusOK}
	if match := versionInAnswer.FindStringSubmatch(answer.Body); match != nil {
		result.version, _ = strconv.Atoi(match[1])
	}
	l.history = append(l.history, porcupine.Operation{Input: base, Call: int64(called), Output: result, Return: int64(returned)})
}

func (l *ledger) writes() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.written)
}

// awaitWrite waits until the rules can be changed again.
func (l *ledger) awaitWrite(t *testing.T) {
	t.Helper()
	before := l.writes()
	Eventually(t, func() error {
		if l.writes() == before {
			return fmt.Errorf("no edit has succeeded since number %d", before)
		}
		return nil
	})
}

// audit checks the record against the fleet, once the editors have stopped.
func (l *ledger) audit(t *testing.T) {
	t.Logf("edits: %d acknowledged, %d conflicts, %d of unknown outcome", len(l.written), len(l.refused), l.unknown)
	if verdict := porcupine.CheckOperationsTimeout(register, l.history, Patience); verdict != porcupine.Ok {
		t.Errorf("the edits are not linearizable: %s", verdict)
	}
	for _, n := range l.fleet.Nodes {
		applied := map[string]bool{}
		for _, comment, _ := strings.Cut(n.Do("rules", "get"), "#"); comment != ""; comment = l.parents[comment] {
			applied[comment] = true
		}
		for _, comment := range l.written {
			if !applied[comment] {
				t.Errorf("%s has lost the acknowledged edit %q", n.Name, comment)
			}
		}
		for _, comment := range l.refused {
			if applied[comment] {
				t.Errorf("%s has the refused edit %q", n.Name, comment)
			}
		}
		if status, err := n.Status(); err != nil || status.RulesVersion != uint64(1+len(applied)) {
			t.Errorf("%s is at version %d after %d edits (%v)", n.Name, status.RulesVersion, len(applied), err)
		}
	}
}

func TestRegisterRejectsBrokenHistories(t *testing.T) {
	inTurn := func(base int, result outcome, turn int64) porcupine.Operation {
		return porcupine.Operation{Input: base, Output: result, Call: 2 * turn, Return: 2*turn + 1}
	}
	first := inTurn(1, outcome{2, true}, 0)
	for name, c := range map[string]struct {
		second porcupine.Operation
		sound  bool
	}{
		"a later write":           {inTurn(2, outcome{3, true}, 1), true},
		"a conflict":              {inTurn(1, outcome{2, false}, 1), true},
		"a version written twice": {inTurn(1, outcome{2, true}, 1), false},
		"a write forgotten":       {inTurn(2, outcome{1, false}, 1), false},
	} {
		if got := porcupine.CheckOperations(register, []porcupine.Operation{first, c.second}); got != c.sound {
			t.Errorf("%s: linearizable is %v", name, got)
		}
	}
}
