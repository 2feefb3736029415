package rules

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A Problem is an error or a warning about a line of a rules file.
type Problem struct {
	File    string `json:"file"`
	Line    int    `json:"line"`
	Message string `json:"message"`
}

func (p Problem) String() string { return fmt.Sprintf("%s:%d: %s", p.File, p.Line, p.Message) }

// Errors is the error that Parse returns: every fault of the file, in order of line.
type Errors []Problem

func (e Errors) Error() string {
	lines := make([]string, len(e))
	for i, problem := range e {
		lines[i] = problem.String()
	}
	return strings.Join(lines, "\n")
}

// quote quotes a user's text for a message, cut short if it is long.
func quote(text string) string {
	const longest = 80
	if len(text) > longest {
		return strconv.Quote(text[:longest]) + "..."
	}
	return strconv.Quote(text)
}

// unknown describes a name that is none of the known ones, with the nearest of them if any is near.
func unknown(what, name string, known []string) error {
	if near := nearest(name, known); near != "" {
		return fmt.Errorf("unknown %s %s; did you mean %q?", what, quote(name), near)
	}
	return fmt.Errorf("unknown %s %s; use one of %s", what, quote(name), strings.Join(slices.Sorted(slices.Values(known)), ", "))
}

// nearest returns the known name that name may be a slip for, or "".
func nearest(name string, known []string) (near string) {
	if len(name) > MaxName {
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
