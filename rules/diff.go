package rules

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// A Change is a difference between two sets, in one rule or in the identity or cors section.
type Change struct {
	Kind    string   `json:"kind"`              // added, removed, renamed or changed
	Rule    string   `json:"rule,omitempty"`    // empty for a section
	Section string   `json:"section,omitempty"` // identity or cors
	Details []string `json:"details,omitempty"`

	// Resets is whether some clients' counts start afresh.
	Resets bool `json:"resets"`
}

func (c Change) String() string {
	text := c.Kind + " " + cmp.Or(c.Section, "rule "+c.Rule)
	if c.Resets {
		text += " (resets counts)"
	}
	return strings.Join(slices.Concat([]string{text}, c.Details), "\n    ")
}

// Diff returns what changes when next replaces old, which may be nil.
func Diff(old, next *Set) (changes []Change) {
	if old == nil {
		old = &Set{Identity: next.Identity}
	}
	if !reflect.DeepEqual(old.Identity, next.Identity) {
		changes = append(changes, Change{Kind: "changed", Section: "identity"})
	}
	if !reflect.DeepEqual(old.CORS, next.CORS) {
		changes = append(changes, Change{Kind: "changed", Section: "cors"})
	}
	formerly := renames(old, next)
	oldPlaces, nextPlaces := groupOrder(old, next), groupOrder(next, old)
	renamed := map[*Rule]bool{}
	for _, r := range next.Rules {
		switch before := cmp.Or(old.Rule(r.Name), formerly[r]); {
		case before == nil:
			changes = append(changes, Change{Kind: "added", Rule: r.Name, Details: []string{r.base.String() + ", by " + r.Key.String()}})
		case before.Name != r.Name:
			renamed[before] = true
			changes = append(changes, Change{Kind: "renamed", Rule: r.Name, Details: []string{"was " + before.Name}, Resets: before.base.Counter != r.base.Counter})
		default:
			c := diffRule(before, r)
			c.note("place in its group", oldPlaces[r.Name], nextPlaces[r.Name])
			if c.Details != nil {
				changes = append(changes, c)
			}
		}
	}
	for _, r := range old.Rules {
		if next.Rule(r.Name) == nil && !renamed[r] {
			changes = append(changes, Change{Kind: "removed", Rule: r.Name})
		}
	}
	return changes
}

// renames pairs each new rule with one that is gone and differed only in name.
func renames(old, next *Set) map[*Rule]*Rule {
	gone := map[string][]*Rule{}
	for _, r := range old.Rules {
		if next.Rule(r.Name) == nil {
			gone[r.summary()] = append(gone[r.summary()], r)
		}
	}
	formerly := map[*Rule]*Rule{}
	for _, r := range next.Rules {
		if len(gone) == 0 || old.Rule(r.Name) != nil {
			continue
		}
		if summary := r.summary(); len(gone[summary]) > 0 {
			formerly[r], gone[summary] = gone[summary][0], gone[summary][1:]
		}
	}
	return formerly
}

// groupOrder numbers the rules of each group that are in the same group of the other set.
func groupOrder(s, other *Set) map[string]string {
	places, sizes := map[string]string{}, map[string]int{}
	for _, r := range s.Rules {
		if twin := other.Rule(r.Name); r.Group != "" && twin != nil && twin.Group == r.Group {
			sizes[r.Group]++
			places[r.Name] = fmt.Sprint(sizes[r.Group])
		}
	}
	return places
}

func (c *Change) note(what, before, after string) {
	if before != after {
		c.Details = append(c.Details, fmt.Sprintf("%s: %s -> %s", what, cmp.Or(before, "(none)"), cmp.Or(after, "(none)")))
	}
}

func diffRule(old, next *Rule) Change {
	c := Change{Kind: "changed", Rule: next.Name}
	oldFields := old.fields()
	for i, f := range next.fields() {
		c.note(f[0], oldFields[i][1], f[1])
	}
	c.note("counter", old.counter, next.counter)
	type side struct{ terms, counter string }
	seen := map[[2]side]bool{}
	for _, r := range []*Rule{next, old} {
		for v := range r.variants {
			before, after := old.Policy(v.region, v.plan), next.Policy(v.region, v.plan)
			pair := [2]side{{before.inFull(), before.Counter}, {after.inFull(), after.Counter}}
			if !seen[pair] {
				seen[pair] = true
				c.note(strings.Replace(v.String(), "the rule", "limit", 1), pair[0].terms, pair[1].terms)
				c.Resets = c.Resets || before.Counter != after.Counter && !before.Limit.Unlimited && !after.Limit.Unlimited
			}
		}
	}
	if c.Resets && c.Details == nil {
		c.Details = []string{"regions: other regions share a count"}
	}
	return c
}

// fields describes all of a rule but its name, its counter and its policies, as names and values.
func (r *Rule) fields() [][2]string {
	return [][2]string{
		{"description", strings.Join(strings.Fields(r.Description), " ")},
		{"match", describe(r.match)},
		{"except", describe(r.except)},
		{"key", r.Key.String()},
		{"on_missing", r.OnMissing.String()},
		{"group", r.Group},
		{"count", strings.Trim(fmt.Sprint(r.CountStatus), "[]")},
	}
}

// summary describes all of a rule but its name and its counter.
func (r *Rule) summary() string {
	lines := []string{fmt.Sprint(r.fields())}
	for v := range r.variants {
		lines = append(lines, v.String(), v.policy.inFull())
	}
	return strings.Join(lines, "\n")
}

func (p Policy) inFull() string {
	if r := p.Response; r != nil {
		return fmt.Sprintf("%s, response %d %q %q %q", p, cmp.Or(r.Status, 429), r.ContentType, r.Body, r.Headers)
	}
	return p.String()
}
