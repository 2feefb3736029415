package check

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/tidegate/tidegate/rules"
)

// FuzzQuestion holds the parser to encoding/json.
func FuzzQuestion(f *testing.F) {
	f.Add(`{"rule": "api", "key": "al\u00efce", "cost": 1e2, "force": true, "plan": "pro"}`)
	f.Add(`{"checks": [{"key": 7, "limit": "3/s"}, {"path": "/a?b", "ip": "::1", "headers": {"a": ["b", 1]}, "attrs": {"c": null}}]}`)
	f.Add("{\"rule\": \"\x10\\b\"}")
	var q question
	f.Fuzz(func(t *testing.T, body string) {
		if q.parse([]byte(body), false) != nil {
			return
		}
		var want struct {
			Key  any
			Cost float64
		}
		decoder := json.NewDecoder(strings.NewReader(strings.TrimPrefix(body, "\ufeff")))
		if decoder.UseNumber(); decoder.Decode(&want) != nil {
			t.Fatal("it is not JSON")
		}
		got := q.items[0]
		if got.Cost < 0 || got.Cost > rules.MaxCount || !q.batch && float64(got.Cost) != want.Cost {
			t.Errorf("the cost is %d, want %v", got.Cost, want.Cost)
		}
		if key, ok := want.Key.(string); ok && !strings.ContainsRune(key, utf8.RuneError) && got.Key != key {
			t.Errorf("the key is %q, want %q", got.Key, key)
		}
	})
}
