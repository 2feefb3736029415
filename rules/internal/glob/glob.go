// Package glob matches text against patterns in which * stands for any run of bytes and ? for one.
package glob

import (
	"bytes"
	"strings"
)

// A Glob is a compiled pattern.
type Glob struct {
	text []byte
	wild []bool // for each byte of text; nil if none is

	prefix, suffix int // lengths of the literal ends
}

// Compile reads a pattern, in which a backslash takes the meaning from a *, a ? or a backslash.
func Compile(pattern string) Glob {
	var g Glob
	for i := 0; i < len(pattern); i++ {
		wild := pattern[i] == '*' || pattern[i] == '?'
		if pattern[i] == '\\' && i+1 < len(pattern) && strings.IndexByte(`*?\`, pattern[i+1]) >= 0 {
			i++
		}
		g.text, g.wild = append(g.text, pattern[i]), append(g.wild, wild)
		g.suffix++
		if wild {
			g.suffix = 0
		} else if g.suffix == len(g.text) {
			g.prefix++
		}
	}
	if g.prefix == len(g.text) {
		g.wild = nil
	}
	return g
}

var escaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`)

// Escape returns the pattern that only text fits.
func Escape(text string) string { return escaper.Replace(text) }

// Literal reports whether the pattern has no wildcard.
func (g *Glob) Literal() bool { return g.wild == nil }

// Prefix returns the text before the first wildcard.
func (g *Glob) Prefix() []byte { return g.text[:g.prefix] }

// Suffix returns the text after the last wildcard.
func (g *Glob) Suffix() []byte { return g.text[len(g.text)-g.suffix:] }

// Match reports whether the whole of text fits. Only the latest star is ever retried,
// so the time is at worst the product of the two lengths.
func (g *Glob) Match(text []byte) bool {
	if g.Literal() {
		return bytes.Equal(text, g.text)
	}
	p, t, star, resume := 0, 0, -1, 0
	for t < len(text) {
		switch {
		case g.isStar(p) && p == len(g.text)-1:
			return true
		case g.isStar(p):
			star, resume = p, t
			p++
		case p < len(g.text) && (g.wild[p] || g.text[p] == text[t]):
			p, t = p+1, t+1
		case star < 0:
			return false
		default:
			resume++
			p, t = star+1, resume
		}
	}
	for g.isStar(p) {
		p++
	}
	return p == len(g.text)
}

func (g *Glob) isStar(i int) bool { return i < len(g.wild) && g.wild[i] && g.text[i] == '*' }

// Covers reports whether all that fits narrow fits wide. It tries the two extremes,
// with bytes in place of the wildcards that no literal is likely to hold.
func Covers(wide, narrow Glob) bool {
	return wide.Match(narrow.example(0)) && wide.Match(narrow.example(16))
}

// example returns text that fits, with starLength bytes for each star.
func (g *Glob) example(starLength int) []byte {
	if g.Literal() {
		return g.text
	}
	var text []byte
	for i, c := range g.text {
		switch {
		case g.isStar(i):
			text = append(text, make([]byte, starLength)...)
		case g.wild[i]:
			text = append(text, 0)
		default:
			text = append(text, c)
		}
	}
	return text
}

// A Set is patterns of which any may fit. Long lists of literals cost one lookup.
type Set struct {
	All []Glob

	literals map[string]struct{}
	others   []Glob
}

// NewSet compiles patterns.
func NewSet(patterns []string) Set {
	const worthAMap = 5
	var s Set
	if len(patterns) >= worthAMap {
		s.literals = map[string]struct{}{}
	}
	for _, pattern := range patterns {
		g := Compile(pattern)
		s.All = append(s.All, g)
		if g.Literal() && s.literals != nil {
			s.literals[string(g.text)] = struct{}{}
		} else {
			s.others = append(s.others, g)
		}
	}
	return s
}

// Match reports whether text fits any of the patterns.
func (s *Set) Match(text []byte) bool {
	for i := range s.others {
		if s.others[i].Match(text) {
			return true
		}
	}
	_, ok := s.literals[string(text)]
	return ok
}
