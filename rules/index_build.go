package rules

import (
	"math"
	"slices"

	"github.com/tidegate/tidegate/rules/internal/glob"
)

const (
	leafSize      = 2  // conditions that are quicker to try than to look up
	maxIndexDepth = 6  // also bounds the time to build
	maxCopies     = 64 // how far a condition's lists may multiply its place in the tree
	maxTests      = 8  // of one condition that the index looks at
	maxNamed      = 8  // names that a node asks for, before it goes by the names that the request has
)

// A clue is a literal that a value must be, start with or end with.
type clue struct {
	dimension
	shape
	text string
}

// A clause is clues in one dimension, one of which fits every request that fits a condition.
type clause []clue

// An entry is a condition on its way down the tree.
type entry struct {
	rule    int32
	clauses []clause // not yet used
	copies  int
}

func newIndex(rules []*Rule) *index {
	x := &index{}
	var entries []entry
	for _, r := range rules {
		x.all = append(x.all, int32(r.Index))
		if r.match == nil {
			entries = append(entries, entry{rule: int32(r.Index)})
		}
		for _, c := range r.match {
			for _, clauses := range c.alternatives() {
				entries = append(entries, entry{int32(r.Index), clauses, max(1, len(c.paths))})
			}
		}
	}
	x.add(entries, 0)
	return x
}

// add builds the node for entries, filing each under its rarest clause, and returns the node's position.
func (x *index) add(entries []entry, depth int) int32 {
	position := len(x.nodes)
	x.nodes = append(x.nodes, indexNode{})
	var n indexNode
	var order []clue
	below := map[clue][]entry{}
	frequency, byName := survey(entries)
	for _, e := range entries {
		i := e.rarest(frequency)
		if i < 0 || len(entries) <= leafSize || depth == maxIndexDepth {
			n.rules = append(n.rules, e.rule)
			continue
		}
		chosen := e.clauses[i]
		if f := chosen[0].field; byName && f.name != "" {
			chosen = clause{{dimension: dimension{field: field{source: f.source}}, text: f.name}}
		} else {
			e.clauses = slices.Concat(e.clauses[:i], e.clauses[i+1:])
		}
		e.copies *= len(chosen)
		for _, c := range chosen {
			if below[c] == nil {
				order = append(order, c)
			}
			below[c] = append(below[c], e)
		}
	}
	for _, c := range order {
		n.shelf(c)[c.text] = x.add(below[c], depth+1)
	}
	x.nodes[position] = n
	return int32(position)
}

// survey counts the clues, and reports whether they name too many headers, parameters and attributes to ask for each.
func survey(entries []entry) (frequency map[clue]int, byName bool) {
	frequency = map[clue]int{}
	named := map[field]bool{}
	for _, e := range entries {
		for _, cl := range e.clauses {
			if !e.affords(cl) {
				continue
			}
			for _, c := range cl {
				frequency[c]++
			}
			if cl[0].name != "" {
				named[cl[0].field] = true
			}
		}
	}
	return frequency, len(named) > maxNamed
}

func (e entry) affords(cl clause) bool {
	return e.copies == 1 || len(cl) == 1 || e.copies*len(cl) <= maxCopies
}

// rarest returns the position of the clause that the entry shares with the fewest others, or -1.
func (e entry) rarest(frequency map[clue]int) int {
	best, least := -1, math.MaxInt
	for i, cl := range e.clauses {
		if !e.affords(cl) {
			continue
		}
		shared := 0
		for _, c := range cl {
			shared = max(shared, frequency[c])
		}
		if shared < least {
			best, least = i, shared
		}
	}
	return best
}

// shelf returns the place for a clue, making it if need be.
func (n *indexNode) shelf(c clue) map[string]int32 {
	i := slices.IndexFunc(n.tables, func(t table) bool { return t.dimension == c.dimension })
	if i < 0 {
		i, n.tables = len(n.tables), append(n.tables, table{dimension: c.dimension})
	}
	t := &n.tables[i]
	j := slices.IndexFunc(t.shelves, func(s shelf) bool { return s.shape == c.shape })
	if j < 0 {
		j, t.shelves = len(t.shelves), append(t.shelves, shelf{c.shape, map[string]int32{}})
	}
	return t.shelves[j].children
}

// alternatives returns the condition's clauses, once for each of its paths.
func (c *condition) alternatives() (all [][]clause) {
	common := c.clauses()
	if c.paths == nil {
		return [][]clause{common}
	}
	for _, p := range c.paths {
		var clauses []clause
		for i := range p.Segments {
			if c := clueFor(dimension{field{source: fromPath}, i + 1}, &p.Segments[i]); c.text != "" {
				clauses = append(clauses, clause{c})
			}
		}
		all = append(all, append(clauses, common...))
	}
	return all
}

// clauses returns those of every field but path.
func (c *condition) clauses() []clause {
	var prefixes, networks clause
	for _, x := range c.regexps {
		prefixes = append(prefixes, startsWith(fromPath, x.Prefix))
	}
	for _, network := range c.networks {
		networks = append(networks, startsWith(fromIP, string(appendBits(nil, network.Addr())[:1+network.Bits()])))
	}
	all := []clause{prefixes, networks}
	for _, t := range c.tests[:min(len(c.tests), maxTests)] {
		var cl clause
		for i := range t.patterns.All {
			cl = append(cl, clueFor(dimension{field: t.field}, &t.patterns.All[i]))
		}
		all = append(all, cl)
	}
	return slices.DeleteFunc(all, func(cl clause) bool { return cl == nil })
}

func startsWith(s source, text string) clue {
	return clue{dimension{field: field{source: s}}, shape{atStart, len(text)}, text}
}

func clueFor(d dimension, g *glob.Glob) clue {
	switch prefix, suffix := string(g.Prefix()), string(g.Suffix()); {
	case g.Literal():
		return clue{dimension: d, text: prefix}
	case len(suffix) > len(prefix):
		return clue{d, shape{atEnd, len(suffix)}, suffix}
	default:
		return clue{d, shape{atStart, len(prefix)}, prefix}
	}
}
