// Package report presents the outcome of simulations: as tables, as a web page and as plots.
package report

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/tidegate/tidegate/simulations/sim"
)

// A table is a scenario's results: a row for each case and limiter, and a column for each measure.
type table struct {
	Head []string
	Rows []row
}

type row struct {
	Cells   []cell
	Product bool // tidegate's row, as against a model's
}

type cell struct {
	Text   string
	Broken bool
}

func tabulate(s sim.ScenarioResult) table {
	first := s.Cases[0]
	var t table
	for _, setting := range first.Case.Settings {
		t.Head = append(t.Head, setting.Name)
	}
	compared := slices.ContainsFunc(s.Cases, func(c sim.CaseResult) bool { return len(c.Limiters) > 1 })
	if compared {
		t.Head = append(t.Head, "limiter")
	}
	var columns []string
	for _, c := range s.Cases {
		for _, reading := range c.Limiters[0].Readings {
			if !slices.Contains(columns, heading(reading)) {
				columns = append(columns, heading(reading))
			}
		}
	}
	t.Head = append(t.Head, columns...)

	for _, c := range s.Cases {
		for who, limiter := range c.Limiters {
			r := row{Product: compared && who == 0}
			for _, setting := range c.Case.Settings {
				r.Cells = append(r.Cells, cell{Text: setting.Value})
			}
			if compared {
				r.Cells = append(r.Cells, cell{Text: limiter.Name})
			}
			r.Cells = append(r.Cells, figureCells(columns, c.Limiters[0].Readings, limiter.Readings)...)
			t.Rows = append(t.Rows, r)
		}
	}
	return t
}

// figureCells puts each reading in the column of the bounded reading of the same name.
func figureCells(columns []string, bounded, readings []sim.Reading) []cell {
	cells := make([]cell, len(columns))
	for _, reading := range readings {
		same := slices.IndexFunc(bounded, func(b sim.Reading) bool { return b.Name == reading.Name })
		cells[slices.Index(columns, heading(bounded[same]))] = cell{valueText(reading), reading.Broken}
	}
	return cells
}

func heading(r sim.Reading) string {
	if bound := boundText(r); bound != "" {
		return r.Name + " (" + bound + ")"
	}
	return r.Name
}

func boundText(r sim.Reading) string {
	plain := func(x *float64) string { return strconv.FormatFloat(*x, 'f', -1, 64) }
	switch {
	case r.Min != nil && r.Max != nil:
		return plain(r.Min) + " to " + plain(r.Max)
	case r.Min != nil:
		return "min " + plain(r.Min)
	case r.Max != nil:
		return "max " + plain(r.Max)
	}
	return ""
}

func valueText(r sim.Reading) string {
	if math.IsNaN(float64(r.Low)) {
		return "no data"
	}
	low, high := fmt.Sprintf("%.*f", r.Decimals, r.Low), fmt.Sprintf("%.*f", r.Decimals, r.High)
	if low == high {
		return low
	}
	return low + " to " + high
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

func extent(s sim.ScenarioResult) string {
	requests := 0
	for _, c := range s.Cases {
		requests += c.Requests
	}
	return count(s.Cases[0].Seeds, "seed") + ", " + count(requests, "request")
}

func verdict(r *sim.Report) string {
	if r.Broken > 0 {
		return fmt.Sprintf("Broken: %d of %s.", r.Broken, count(r.Bounds, "bound"))
	}
	return fmt.Sprintf("Held: %d of %s.", r.Bounds, count(r.Bounds, "bound"))
}

// Text writes a table for each scenario, and then the command that repeats each broken bound.
func Text(w io.Writer, r *sim.Report) error {
	out := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	for _, s := range r.Scenarios {
		fmt.Fprintf(out, "%s (%s)\n", s.Name, extent(s))
		if s.About != "" {
			fmt.Fprintln(out, s.About)
		}
		t := tabulate(s)
		fmt.Fprintf(out, "\n  %s\n", strings.Join(t.Head, "\t"))
		for _, row := range t.Rows {
			texts := make([]string, len(row.Cells))
			for i, c := range row.Cells {
				if texts[i] = c.Text; c.Broken {
					texts[i] += " BROKEN"
				}
			}
			fmt.Fprintf(out, "  %s\n", strings.Join(texts, "\t"))
		}
		fmt.Fprintln(out)
	}
	fmt.Fprintln(out, verdict(r))
	for _, b := range breaches(r) {
		fmt.Fprintf(out, "  %s:\t%s\n", b.What, b.Command)
	}
	return out.Flush()
}

// A breach is a broken bound and the command that shows it again.
type breach struct{ What, Command string }

func breaches(r *sim.Report) (all []breach) {
	for _, s := range r.Scenarios {
		for _, c := range s.Cases {
			for _, reading := range c.Limiters[0].Readings {
				if reading.Broken {
					all = append(all, breach{heading(reading) + " was " + valueText(reading), command(r, s, c, reading)})
				}
			}
		}
	}
	return all
}

func command(r *sim.Report, s sim.ScenarioResult, c sim.CaseResult, reading sim.Reading) string {
	words := []string{"tidegate", "sim", shellWord(s.Name)}
	for _, setting := range c.Case.Settings {
		words = append(words, "--case", shellWord(setting.String()))
	}
	seed, seeds := r.Seed, c.Seeds
	if reading.WorstSeed != nil {
		seed, seeds = *reading.WorstSeed, 1
	}
	return fmt.Sprintf("%s --seed %d --seeds %d", strings.Join(words, " "), seed, seeds)
}

func shellWord(text string) string {
	if strings.Trim(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-=%./") == "" {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
