package node

import (
	"slices"

	"github.com/tidegate/tidegate/cluster/store"
	"github.com/tidegate/tidegate/rules"
)

// dateStrictRules finds when each strict rule of a version became so, since a crash before then
// took nothing from it. A rule that is strict as far back as can be read keeps no date.
func (b *rulebook) dateStrictRules(history []store.Revision, version uint64) {
	undated := slices.DeleteFunc(slices.Clone(b.rules), func(r *rule) bool { return !r.Strict() })
	i := slices.IndexFunc(history, func(r store.Revision) bool { return r.Version == version })
	for ; i > 0 && len(undated) > 0; i-- {
		before, err := rules.Parse("history", history[i-1].Source)
		if err != nil {
			return
		}
		undated = slices.DeleteFunc(undated, func(r *rule) bool {
			if slices.ContainsFunc(before.Rules, func(was *rules.Rule) bool { return was.Name == r.Name && was.Strict() }) {
				return false
			}
			r.strictSince = history[i].At.UnixNano()
			return true
		})
	}
}
