package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
)

// show makes a call and prints its answer: as JSON if that was asked for, or else with describe.
func show[T any](r *remote, c call, describe func(T)) error {
	result, err := fetch[T](r, c)
	if err != nil {
		return err
	}
	return r.print(result, func() { describe(result) })
}

func (r *remote) print(result any, describe func()) error {
	if r.json {
		out := json.NewEncoder(&r.out)
		out.SetIndent("", "  ")
		out.SetEscapeHTML(false)
		return out.Encode(result)
	}
	describe()
	return r.out.err
}

// output keeps the first error in writing a result, which may hold the only copy of a key.
type output struct {
	io.Writer
	err error
}

func (o *output) Write(p []byte) (n int, err error) {
	if o.err == nil {
		n, o.err = o.Writer.Write(p)
	}
	return n, o.err
}

func (r *remote) printf(format string, args ...any) { _, _ = fmt.Fprintf(&r.out, format, args...) }

func warn[T any](r *remote, warnings []T) {
	for _, w := range warnings {
		r.cmd.PrintErrln("warning:", printable(fmt.Sprint(w)))
	}
}

// table prints aligned columns. Clients choose some of the texts, so none is left to act on a terminal.
func (r *remote) table(rows [][]any) {
	buffer := bufio.NewWriter(&r.out)
	w := tabwriter.NewWriter(buffer, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			if cells[i] = printable(fmt.Sprint(cell)); cells[i] == "" {
				cells[i] = "-"
			}
		}
		_, _ = fmt.Fprintln(w, strings.Join(cells, "\t"))
	}
	_, _ = w.Flush(), buffer.Flush() // r.out has any error
}

func printable(text string) string {
	if strings.ContainsFunc(text, func(c rune) bool { return !unicode.IsGraphic(c) || c == unicode.ReplacementChar }) {
		return strconv.Quote(text)
	}
	return text
}

func timestamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// counted gives a number with its noun, as in "1 rule" and "2 rules".
func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// upload calls send with the named file, or with standard input for "-".
func (r *remote) upload(name string, send func(body io.Reader) error) error {
	if name == "-" {
		return send(io.NopCloser(r.cmd.InOrStdin()))
	}
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.IsDir() {
		return fmt.Errorf("%s is a folder, not a file", name)
	}
	return send(file)
}
