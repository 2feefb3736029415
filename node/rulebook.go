package node

import (
	"errors"
	"fmt"
	"hash/maphash"
	"reflect"
	"sync"
	"sync/atomic"

	"github.com/maypok86/otter/v2"

	"github.com/tidegate/tidegate/node/internal/token"
	"github.com/tidegate/tidegate/rules"
)

// ErrUnknownRule is wrapped by the error for a rule that is not in force.
var ErrUnknownRule = errors.New("unknown rule")

// builtinRules count what no rule of the file does.
const builtinRules = `rules:
  - {name: cors-preflight, limit: %s}
  - {name: ad-hoc, key: "attr:key", limit: 1/s, algorithm: fixed-window}
`

// A rulebook is a set of rules, prepared for this node's decisions.
type rulebook struct {
	node      *Node
	set       *rules.Set
	rules     []*rule // as in set
	byName    map[string]*rule
	preflight *rule
	adHoc     *rule
	verifier  *token.Verifier // nil unless the set accepts JWTs
	needsBody bool
	contracts *otter.Cache[contract, *tier]
}

// A rule keeps its tiers, which are made on first use.
type rule struct {
	*rules.Rule
	id            uint64 // sets its keys apart from other rules' among the top clients
	byAddress     bool
	perConsumer   bool
	namesConsumer bool // its key's text is a consumer's name
	keyless       bool
	strictSince   int64 // in Unix nanoseconds; 0 if it is not strict, or always was

	anonymous atomic.Pointer[tier]
	tiers     atomic.Pointer[map[customer]*tier]
	adding    sync.Mutex

	explained atomic.Bool // the log has said what a door that sees no answer does with it
}

var ruleSeed = maphash.MakeSeed()

func (n *Node) newRulebook(set *rules.Set, old *rulebook) *rulebook {
	b := &rulebook{
		node:      n,
		set:       set,
		byName:    make(map[string]*rule, len(set.Rules)),
		contracts: otter.Must(&otter.Options[contract, *tier]{MaximumSize: maxContracts}),
	}
	for _, r := range set.Rules {
		b.byName[r.Name] = newRule(r, set.Identity.JWT)
		b.rules = append(b.rules, b.byName[r.Name])
		b.needsBody = b.needsBody || r.NeedsBody
	}
	preflights := rules.DefaultPreflight
	if set.CORS != nil {
		preflights = set.CORS.Preflight
	}
	builtin, err := rules.Parse("built-in rules", fmt.Appendf(nil, builtinRules, preflights))
	if err != nil {
		panic(err) // a Limit reads back as it prints
	}
	b.preflight, b.adHoc = newRule(builtin.Rules[0], nil), newRule(builtin.Rules[1], nil)

	switch jwt := set.Identity.JWT; {
	case old != nil && reflect.DeepEqual(jwt, old.set.Identity.JWT):
		b.verifier = old.verifier // with its keys, in case their server is down
	case jwt != nil:
		b.verifier = token.New(jwt, n.log())
	}
	return b
}

func newRule(r *rules.Rule, jwt *rules.JWT) *rule {
	key := r.Key.String()
	prepared := &rule{
		Rule:          r,
		id:            maphash.String(ruleSeed, r.Name),
		byAddress:     r.Key.IsAddress(),
		perConsumer:   r.Key.PerConsumer(),
		namesConsumer: r.Key.IsConsumer() || jwt != nil && key == "jwt:"+jwt.ConsumerClaim,
		keyless:       key == "none",
	}
	prepared.tiers.Store(&map[customer]*tier{})
	return prepared
}

// retire stops what the next rulebook has not taken over. Either may be nil.
func (b *rulebook) retire(next *rulebook) {
	if b != nil && b.verifier != nil && (next == nil || next.verifier != b.verifier) {
		b.verifier.Close()
	}
}

func (b *rulebook) find(name string) (*rule, error) {
	if r := b.byName[name]; r != nil {
		return r, nil
	}
	return nil, fmt.Errorf("%w %.200q", ErrUnknownRule, name)
}
