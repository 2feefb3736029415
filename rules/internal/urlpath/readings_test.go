package urlpath

import (
	"bytes"
	"net/url"
	"path"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/tidegate/tidegate/rules/internal/scan"
)

// checkReadings compares the readings that are worked out with those of every set of quirks,
// and with what the standard library makes of the path.
func checkReadings(t rapid.TB, raw string) {
	var r Readings
	if r.Read([]byte(raw)); r.Obscure {
		return
	}
	has := func(who any, reading string) {
		if !slices.ContainsFunc(r.All, func(got []byte) bool { return string(got) == reading }) {
			t.Fatalf("%q has the readings %q, but not %q of %v", raw, r.All, reading, who)
		}
	}
	for q := range quirk(1 << 7) {
		has(q, string(appendReading(nil, []byte(raw), q)))
	}
	if decoded, err := url.PathUnescape(raw); err == nil {
		has("path.Clean", scan.Fold(path.Clean(decoded)))
	}
	if normal := AppendNormal(nil, []byte(raw)); !bytes.Equal(r.All[0], normal) {
		t.Fatalf("the first reading of %q is %q, not %q", raw, r.All[0], normal)
	}
}

func TestNoReadingIsMissed(t *testing.T) {
	pieces := rapid.SliceOfN(rapid.SampledFrom(strings.Fields(`a B / / / . .. .. %2e %2F %5c \ ; %3b # % %41`)), 0, 9)
	rapid.Check(t, func(t *rapid.T) {
		for range 30 {
			checkReadings(t, "/"+strings.Join(pieces.Draw(t, "path"), ""))
		}
	})
}

func FuzzReadings(f *testing.F) {
	for _, seed := range []string{"a/b.c", "a//../%2e%2E/b", `a;x/..\b%2f#`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, raw string) { checkReadings(t, "/"+raw) })
}
