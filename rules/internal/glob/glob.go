// Package glob matches text against patterns in which * stands for any run of bytes.
package glob

import (
	"bytes"
	"strings"
)

// A Glob is the literal pieces between a pattern's stars.
type Glob [][]byte

// Compile reads a pattern, in which \* is a literal star.
func Compile(pattern string) Glob {
	g := Glob{nil}
	for i := 0; i < len(pattern); i++ {
		if pattern[i] == '*' {
			g = append(g, nil)
			continue
		}
		if strings.HasPrefix(pattern[i:], `\*`) {
			i++
		}
		g[len(g)-1] = append(g[len(g)-1], pattern[i])
	}
	return g
}

// Literal reports whether the pattern has no star.
func (g Glob) Literal() bool { return len(g) == 1 }

// Prefix returns the text before the first star.
func (g Glob) Prefix() []byte { return g[0] }

// Suffix returns the text after the last star.
func (g Glob) Suffix() []byte { return g[len(g)-1] }

// Match reports whether the whole of text fits. It never backtracks.
func (g Glob) Match(text []byte) bool {
	text, ok := bytes.CutPrefix(text, g[0])
	if !ok || g.Literal() {
		return ok && len(text) == 0
	}
	for _, piece := range g[1 : len(g)-1] {
		if _, text, ok = bytes.Cut(text, piece); !ok {
			return false
		}
	}
	return bytes.HasSuffix(text, g.Suffix())
}
