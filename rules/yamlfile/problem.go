package yamlfile

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const longestQuote = 80

// A Problem is an error or a warning about a line of a file.
type Problem struct {
	File    string `json:"file"`
	Line    int    `json:"line"`
	Message string `json:"message"`
}

func (p Problem) String() string { return fmt.Sprintf("%s:%d: %s", p.File, p.Line, p.Message) }

// Errors is every fault of a file, in order of line.
type Errors []Problem

func (e Errors) Error() string {
	lines := make([]string, len(e))
	for i, problem := range e {
		lines[i] = problem.String()
	}
	return strings.Join(lines, "\n")
}

// Quote quotes a user's text for a message, cut short if it is long.
func Quote(text string) string {
	if len(text) > longestQuote {
		return strconv.Quote(text[:longestQuote]) + "..."
	}
	return strconv.Quote(text)
}

// Unknown describes a name that is none of the known ones, with the nearest of them if any is near.
func Unknown(what, name string, known []string) error {
	if near := Nearest(name, known); near != "" {
		return fmt.Errorf("unknown %s %s; did you mean %q?", what, Quote(name), near)
	}
	return fmt.Errorf("unknown %s %s; use one of %s", what, Quote(name), strings.Join(slices.Sorted(slices.Values(known)), ", "))
}

// Nearest returns the known name that name may be a slip for, or "".
func Nearest(name string, known []string) (near string) {
	if len(name) > longestQuote {
		return ""
	}
	name = strings.ToLower(name)
	least := len(name)/3 + 1
	for _, candidate := range known {
		d := editDistance(name, strings.ToLower(candidate))
		if len(candidate) > 2 && len(name) > 2 && (strings.Contains(name, candidate) || strings.HasPrefix(candidate, name)) {
			d = min(d, 2)
		}
		if d < least || d == least && (near == "" || candidate < near) {
			near, least = candidate, d
		}
	}
	return near
}

// editDistance is the Levenshtein distance.
func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
