package traffic

import (
	"regexp"
	"strings"
)

const (
	maxCondition = 4096 // bytes
	maxTerms     = 32
)

var (
	orOperator  = regexp.MustCompile(`^(?:\|\||(?i:\bor\b))`)
	andOperator = regexp.MustCompile(`^(?:&&|(?i:\band\b))`)
	notOperator = regexp.MustCompile(`^(?:!|(?i:not\b))`)
)

// Condition reads a boolean expression of and, or, not and parentheses, in words or in the symbols
// of C. It leaves each comparison to term, and fails if that does.
func Condition(expr string, term func(string) (Set, bool)) (Set, bool) {
	if len(expr) > maxCondition {
		return nil, false
	}
	c := condition{term: term}
	set := c.read(expr)
	return set, !c.failed
}

type condition struct {
	term   func(string) (Set, bool)
	terms  int
	failed bool
}

func (c *condition) read(expr string) Set {
	if c.terms++; c.failed || c.terms > 3*maxTerms {
		c.failed = true
		return nil
	}
	expr = strings.TrimSpace(expr)
	if left, right, ok := cutOutside(expr, orOperator); ok {
		return c.read(left).Or(c.read(right))
	}
	if left, right, ok := cutOutside(expr, andOperator); ok {
		return c.read(left).And(c.read(right))
	}
	if not := notOperator.FindString(expr); not != "" {
		return c.read(expr[len(not):]).Not()
	}
	if strings.HasPrefix(expr, "(") && Closing(expr) == len(expr)-1 {
		return c.read(expr[1 : len(expr)-1])
	}
	set, ok := c.term(expr)
	c.failed = c.failed || !ok
	return set
}

// cutOutside cuts at the first operator that is outside strings and parentheses.
func cutOutside(expr string, operator *regexp.Regexp) (left, right string, found bool) {
	for i := 0; i < len(expr); i++ {
		if expr[i] == '"' || expr[i] == '(' {
			end := Closing(expr[i:])
			if end < 0 {
				break
			}
			i += end
		} else if i > 0 && (strings.ContainsRune("&|", rune(expr[i])) || strings.ContainsRune(" \t\n)\"", rune(expr[i-1]))) {
			if op := operator.FindString(expr[i:]); op != "" {
				return expr[:i], expr[i+len(op):], true
			}
		}
	}
	return "", "", false
}

// Closing returns the index of what closes the bracket or double quote that begins code, or -1.
// Brackets in string and character literals do not count.
func Closing(code string) int {
	depth, quoted := 0, false
	for i := 0; i < len(code); i++ {
		switch c := code[i]; {
		case quoted && c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '\'' && i+2 < len(code) && code[i+2] == '\'':
			i += 2
		case c == '(' || c == '{':
			depth++
		case c == ')' || c == '}':
			depth--
		}
		if depth == 0 && !quoted {
			return i
		}
	}
	return -1
}
