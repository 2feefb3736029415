package urlpath

import (
	"errors"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"

	"github.com/tidegate/tidegate/rules/internal/scan"
)

// A Regexp is a regular expression for paths.
type Regexp struct {
	Prefix string // what every reading that fits starts with
	Size   int    // instructions, a measure of its memory

	exact, anyCase *regexp.Regexp
	endsInSlash    bool
}

// CompileRegexp reads an expression in RE2 syntax.
func CompileRegexp(text string) (*Regexp, error) {
	const maxText, maxSize = 4096, 10_000
	tooLarge := errors.New("the expression is too large")
	if len(text) > maxText {
		return nil, tooLarge
	}
	tree, err := syntax.Parse(text, syntax.Perl)
	if err != nil {
		return nil, err
	}
	x := &Regexp{Prefix: anchoredPrefix(tree), Size: size(tree), endsInSlash: len(text) > 3 && strings.HasSuffix(text, "/$")}
	if x.Size > maxSize {
		return nil, tooLarge
	}
	if x.exact, err = regexp.Compile(text); err != nil {
		return nil, err
	}
	if x.anyCase, err = regexp.Compile("(?i)" + text); err != nil {
		return nil, err
	}
	return x, nil
}

func size(tree *syntax.Regexp) int {
	n := 1 + len(tree.Rune)
	for _, sub := range tree.Sub {
		n += size(sub) * max(1, tree.Min, tree.Max)
	}
	return n
}

func anchoredPrefix(tree *syntax.Regexp) string {
	if tree.Op != syntax.OpConcat || len(tree.Sub) < 2 || tree.Sub[0].Op != syntax.OpBeginText || tree.Sub[1].Op != syntax.OpLiteral {
		return ""
	}
	return strings.TrimSuffix(scan.Fold(string(tree.Sub[1].Rune)), "/")
}

func (x *Regexp) String() string { return x.exact.String() }

// MayFit is as for a Pattern.
func (x *Regexp) MayFit(r *Readings) bool {
	return r.Obscure || len(r.All) > 0 && string(r.Raw) != string(r.All[0]) && x.anyCase.Match(r.Raw) ||
		slices.ContainsFunc(r.All, func(reading []byte) bool {
			return x.anyCase.Match(reading) || x.endsInSlash && x.anyCase.Match(r.withSlash(reading))
		})
}

// MustFit is as for a Pattern.
func (x *Regexp) MustFit(r *Readings) bool {
	for _, reading := range r.All {
		if !x.anyCase.Match(reading) && !x.anyCase.Match(r.withSlash(reading)) {
			return false
		}
	}
	return !r.Obscure && len(r.All) > 0 && x.exact.Match(r.Raw)
}

// withSlash returns a reading with a trailing slash, in memory that the next call reuses.
func (r *Readings) withSlash(reading []byte) []byte {
	start := len(r.buf)
	grown := append(append(r.buf, reading...), '/')
	r.buf = grown[:start]
	return grown[start:]
}
