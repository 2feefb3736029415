package rules

import (
	"github.com/tidegate/tidegate/rules/internal/glob"
	"github.com/tidegate/tidegate/rules/yamlfile"
)

type (
	condition struct{ paths []glob.Glob }
	index     struct{}
	workspace struct{}
)

func (c *condition) readsIdentity() bool { return false }

func (d *decoder) validate(*Rule) {}

func (d *decoder) conditions(n *node) (all []*condition) {
	d.Each(n, func(n *node) {
		c := &condition{}
		if path := n.Get("path"); path != nil {
			yamlfile.ListInto(d.Decoder, &c.paths, func(s string) (glob.Glob, error) { return glob.Compile(s), nil })(path)
		}
		all = append(all, c)
	})
	return all
}

func anyGlob(globs []glob.Glob, text []byte) bool {
	for _, g := range globs {
		if g.Match(text) {
			return true
		}
	}
	return false
}
