package glob

import (
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestMatchAgreesWithRegexp(t *testing.T) {
	meaning := map[string]string{"a": "a", "b": "b", "*": ".*", "?": ".", `\*`: `\*`, `\\`: `\\`}
	rapid.Check(t, func(t *rapid.T) {
		tokens := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "*", "*", "?", `\*`, `\\`}), 0, 6).Draw(t, "pattern")
		expression := ""
		for _, token := range tokens {
			expression += meaning[token]
		}
		g, want := Compile(strings.Join(tokens, "")), regexp.MustCompile("^"+expression+"$")
		for range 50 {
			text := rapid.StringOfN(rapid.RuneFrom([]rune(`ab*\`)), 0, 7, -1).Draw(t, "text")
			if g.Match([]byte(text)) != want.MatchString(text) {
				t.Fatalf("%q on %q: want %v", tokens, text, want.MatchString(text))
			}
		}
	})
}

func FuzzEscape(f *testing.F) {
	f.Add(`a*b?\*\`)
	f.Fuzz(func(t *testing.T, text string) {
		if g := Compile(Escape(text)); !g.Literal() || !g.Match([]byte(text)) {
			t.Errorf("%q does not fit its own escape", text)
		}
		if g := Compile(text); !Covers(g, g) {
			t.Errorf("%q does not cover itself", text)
		}
	})
}
