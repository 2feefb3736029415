package scan

import (
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"testing"
)

// Whatever value Go's own decoder hands to a server must be among those that are found.
func FuzzJSON(f *testing.F) {
	for _, seed := range []string{
		`{"u":{"k":"a"}}`, `{"U":{"\u212a":"\ud83d\ude00\ud83d\n\/"},"u":{}}`, `{"x":["u",{"u":{"k":"b"}}],"u":{"k":"\\"}}`, "{\"u\":{\"k\":\"\xff\"}}", `{"u":{"k":"\`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		var v Values
		v.AddJSON(body, "u.k")
		var want struct{ U struct{ K string } }
		if json.Unmarshal(body, &want) == nil && want.U.K != "" &&
			!slices.ContainsFunc(v.All, func(got []byte) bool { return string(got) == want.U.K }) {
			t.Errorf("%s: got %q, want %q", body, v.All, want.U.K)
		}
	})
}

func FuzzQuery(f *testing.F) {
	for _, seed := range []string{"u=a+b&x=1&%75=%2B&u", "u=%zz", "u==&&"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, query string) {
		var v Values
		v.AddQuery([]byte(query), "u", Exact)
		if want, err := url.ParseQuery(query); err == nil && fmt.Sprintf("%q", v.All) != fmt.Sprintf("%q", want["u"]) {
			t.Errorf("%s: got %q, want %q", query, v.All, want["u"])
		}
	})
}
