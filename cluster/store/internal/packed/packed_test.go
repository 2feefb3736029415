package packed

import (
	"maps"
	"strconv"
	"testing"

	"pgregory.net/rapid"
)

// crowdedKeys share a few leaves, so that entries have neighbours to damage.
func crowdedKeys() []string {
	keys := []string{""}
	for i := 0; len(keys) < 12; i++ {
		if hi, lo := locate(strconv.Itoa(i)); hi == 0 && lo < 2 {
			keys = append(keys, strconv.Itoa(i))
		}
	}
	return keys
}

func TestEveryVersionKeepsItsEntries(t *testing.T) {
	keys := crowdedKeys()
	rapid.Check(t, func(t *rapid.T) {
		versions, models := []Map{{}}, []map[string]string{{}}
		for range rapid.IntRange(1, 8).Draw(t, "versions") {
			base := rapid.IntRange(0, len(versions)-1).Draw(t, "base")
			d, model := versions[base].Edit(), maps.Clone(models[base])
			for _, key := range rapid.SliceOf(rapid.SampledFrom(keys)).Draw(t, "keys") {
				if rapid.Bool().Draw(t, "delete") {
					d.Delete(key)
					delete(model, key)
					continue
				}
				model[key] = string(make([]byte, rapid.IntRange(0, 1<<16-1).Draw(t, "size")))
				d.Put(key, model[key])
			}
			versions, models = append(versions, d.Map), append(models, model)
		}
		for i, model := range models {
			m := &versions[i]
			if m.Len() != len(model) || !maps.Equal(maps.Collect(m.All()), model) {
				t.Fatalf("version %d has %d entries that differ from the %d put there", i, m.Len(), len(model))
			}
			for _, key := range keys {
				want, present := model[key]
				if _, got, ok := m.Get(key); got != want || ok != present {
					t.Fatalf("version %d: Get(%q) = %d bytes, %v; want %d, %v", i, key, len(got), ok, len(want), present)
				}
			}
		}
	})
}
