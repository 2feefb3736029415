package scenario

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidegate/tidegate/rules/yamlfile"
)

// A choice is one value of a swept name, and what stands in the file for $name.
type choice struct {
	Setting
	node *node
}

// readSweep returns the choices for each swept name: a list of plain values, or a map from labels to any values.
func readSweep(d *yamlfile.Decoder, root *node) (axes [][]choice) {
	cases := 1
	field(d, root, "sweep", func(sweep *node) {
		d.Entries(sweep, func(name, values *node) {
			var axis []choice
			add := func(label, value *node) {
				if yamlfile.Parsed(d, name, oneLine) != nil && yamlfile.Parsed(d, label, oneLine) != nil {
					axis = append(axis, choice{Setting{name.Text, label.Text}, value})
				}
			}
			if len(values.Pairs) > 0 {
				d.Entries(values, add)
			} else {
				d.Each(values, func(item *node) { add(item, item) })
			}
			if len(axes) == MaxItems {
				d.Fail(name, "it has more than %d names", MaxItems)
			} else if len(axes) < MaxItems && !mentions(root, "$"+name.Text) {
				d.Fail(name, "nothing in the file says $%.40s", name.Text)
			}
			axes, cases = append(axes, axis), min(cases*len(axis), MaxCases+1)
		})
		if cases > MaxCases {
			d.Fail(sweep, "it makes more than %d cases", MaxCases)
		}
	})
	if d.Err() != nil {
		return nil
	}
	return axes
}

func mentions(n *node, text string) bool {
	return n.Text == text ||
		slices.ContainsFunc(n.Items, func(item *node) bool { return mentions(item, text) }) ||
		slices.ContainsFunc(n.Pairs, func(p yamlfile.Pair) bool { return mentions(p.Value, text) })
}

func size(n *node) int {
	total := 1
	for _, item := range n.Items {
		total += size(item)
	}
	for _, pair := range n.Pairs {
		total += size(pair.Value)
	}
	return total
}

func combinations(axes [][]choice) [][]choice {
	if len(axes) == 0 {
		return [][]choice{nil}
	}
	var all [][]choice
	rests := combinations(axes[1:])
	for _, first := range axes[0] {
		for _, rest := range rests {
			all = append(all, append([]choice{first}, rest...))
		}
	}
	return all
}

// substitute returns a copy of n in which each value $name is replaced by its choice.
func substitute(n *node, choices []choice) *node {
	if name, ok := strings.CutPrefix(n.Text, "$"); ok {
		if i := slices.IndexFunc(choices, func(c choice) bool { return c.Name == name }); i >= 0 {
			return choices[i].node
		}
	}
	out := &node{Kind: n.Kind, Line: n.Line, Text: n.Text}
	for _, item := range n.Items {
		out.Items = append(out.Items, substitute(item, choices))
	}
	for _, pair := range n.Pairs {
		out.Pairs = append(out.Pairs, yamlfile.Pair{Key: pair.Key, Value: substitute(pair.Value, choices)})
	}
	return out
}

// Narrow keeps the cases that fit settings such as "limit=100/s", and the scenarios that have any.
// Values for one name are alternatives, and a name that a scenario does not sweep fits all its cases.
func Narrow(scenarios []*Scenario, settings []string) (kept []*Scenario, err error) {
	var known []string
	for _, s := range scenarios {
		for _, c := range s.Cases {
			for _, setting := range c.Settings {
				if !slices.Contains(known, setting.String()) {
					known = append(known, setting.String())
				}
			}
		}
	}
	for _, setting := range settings {
		if !slices.Contains(known, setting) {
			return nil, fmt.Errorf("no case has %q; there are: %s", setting, strings.Join(known, ", "))
		}
	}
	unwanted := func(has Setting) bool {
		named := slices.ContainsFunc(settings, func(s string) bool { return strings.HasPrefix(s, has.Name+"=") })
		return named && !slices.Contains(settings, has.String())
	}
	for _, s := range scenarios {
		cases := slices.DeleteFunc(slices.Clone(s.Cases), func(c *Case) bool { return slices.ContainsFunc(c.Settings, unwanted) })
		if len(cases) > 0 {
			kept = append(kept, &Scenario{Name: s.Name, About: s.About, Cases: cases})
		}
	}
	if kept == nil {
		return nil, fmt.Errorf("no case has all of %s", strings.Join(settings, ", "))
	}
	return kept, nil
}
