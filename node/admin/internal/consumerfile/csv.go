package consumerfile

import (
	"bytes"
	"encoding/csv"
	"errors"
	"io"
	"slices"
	"strings"
)

const (
	separators    = ",;\t|"
	maxTitleLines = 20 // above the header
)

type header struct {
	line, offset int
	separator    rune
	known        int // columns
}

func newCSVReader(text []byte, separator rune) *csv.Reader {
	in := csv.NewReader(bytes.NewReader(text))
	in.Comma, in.FieldsPerRecord, in.ReuseRecord = separator, -1, true
	in.TrimLeadingSpace = separator != '\t' // which would swallow empty cells
	return in
}

// findHeader picks the line and the separator that give a name and the most known columns.
func findHeader(text []byte) (best header) {
	at := header{line: 1}
	for line := range bytes.Lines(text) {
		for _, at.separator = range separators {
			cells, _ := newCSVReader(line, at.separator).Read()
			columns, _ := parseTitles(cells)
			at.known = len(slices.DeleteFunc(columns, func(c column) bool { return parseTitle(c.title).field == ignoredField }))
			if at.known > best.known {
				best = at
			}
		}
		if at.line, at.offset = at.line+1, at.offset+len(line); at.line > maxTitleLines+1 {
			break
		}
	}
	return best
}

// checkLines refuses a line so long that its cells would take far more memory than the file.
func (r *reader) checkLines(text []byte) bool {
	number := 0
	for line := range bytes.Lines(text) {
		if number++; len(line) > maxRowSize {
			r.failf(number, "the line is longer than %d KiB", maxRowSize>>10)
			return false
		}
	}
	return true
}

func (r *reader) readCSV(text []byte) {
	if bytes.HasPrefix(text, []byte("PK\x03\x04")) {
		r.failf(1, "this is a workbook or a zip file; save the sheet as CSV")
		return
	}
	if !bytes.Contains(text, []byte("\n")) {
		text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	}
	if !r.checkLines(text) {
		return
	}
	head := findHeader(text)
	if head.known == 0 {
		r.failf(1, "this is neither JSON nor CSV with a header such as name,plan,key: %v", errNoName)
		return
	}
	in := newCSVReader(text[head.offset:], head.separator)
	names, _ := in.Read()
	names = slices.Clone(names)
	columns, err := parseTitles(names)
	if err != nil {
		r.fail(head.line, err)
		return
	}
	r.noteIgnored(columns)
	for !r.givenUp() {
		cells, err := in.Read()
		if errors.Is(err, io.EOF) {
			return
		}
		if bad, ok := errors.AsType[*csv.ParseError](err); ok {
			r.fail(head.line-1+bad.StartLine, bad.Err)
		} else if line, _ := in.FieldPos(0); !slices.EqualFunc(cells, names, isTitle) {
			r.readCells(head.line-1+line, columns, cells)
		}
	}
}

// isTitle finds the header again where exports were joined end to end.
func isTitle(cell, title string) bool { return Plain(cell) == Plain(title) }

func (r *reader) readCells(line int, columns []column, cells []string) {
	filled := len(cells)
	for filled > 0 && strings.TrimSpace(cells[filled-1]) == "" {
		filled--
	}
	switch {
	case filled == 0:
		return
	case filled > len(columns) || len(cells) == 1 && len(columns) > 1:
		r.failf(line, "the header has %d cells and this row has %d", len(columns), filled)
		return
	}
	var w row
	for i, text := range cells[:filled] {
		if err := w.set(columns[i], text); err != nil {
			r.failf(line, "%s: %v", columns[i].title, err)
		}
	}
	r.take(line, &w)
}
