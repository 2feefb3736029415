package draft

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

const pageWidth = 110

// A page is YAML being written. Text from the original reaches it only through scalar and comment.
type page struct {
	text  []byte
	lines int
}

func (p *page) line(text string) {
	p.text = append(append(p.text, text...), '\n')
	p.lines++
}

// field writes a field of a rule, unless it has no value.
func (p *page) field(name, value string) {
	if value != "" {
		p.line("    " + name + ": " + value)
	}
}

func (p *page) comment(indent, text string) {
	line := indent + "#"
	for i, word := range strings.Fields(printable(text)) {
		if i > 0 && len(line)+1+len(word) > pageWidth {
			p.line(line)
			line = indent + "#  "
		}
		line += " " + word
	}
	p.line(line)
}

// printable keeps text on one line, and from steering a terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return ' '
		}
		return r
	}, text)
}

var (
	plainScalar = regexp.MustCompile(`^[A-Za-z0-9/_][\w./*-]*(?::[\w./-]+)?$`)
	yamlWord    = regexp.MustCompile(`^(?i:null|true|false|yes|no|on|off)$`)
)

// scalar writes text so that YAML reads it back as that text, in a block or between brackets.
func scalar(text string) string {
	switch {
	case plainScalar.MatchString(text) && !yamlWord.MatchString(text):
		return text
	case strings.ContainsAny(text, `\"`) && printable(text) == text:
		return "'" + strings.ReplaceAll(text, "'", "''") + "'"
	}
	return strconv.Quote(text) // YAML has all of Go's escapes
}

func optional(text string) string {
	if text == "" {
		return ""
	}
	return scalar(text)
}

func number(n int64) string {
	if n == 0 {
		return ""
	}
	return strconv.FormatInt(n, 10)
}

func list(texts []string) string {
	items := make([]string, len(texts))
	for i, text := range texts {
		items[i] = scalar(text)
	}
	if len(items) <= 1 {
		return strings.Join(items, "")
	}
	return "[" + strings.Join(items, ", ") + "]"
}

// flowMap writes, from names and values in turn, the entries that have a value.
func flowMap(pairs ...string) string {
	var entries []string
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			entries = append(entries, scalar(pairs[i])+": "+pairs[i+1])
		}
	}
	if entries == nil {
		return ""
	}
	return "{" + strings.Join(entries, ", ") + "}"
}
