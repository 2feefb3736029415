//go:build linux

package main

import (
	"fmt"
	"image/color"
	"os"
	"regexp"
	"slices"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"
)

// A table is the result of a study. One with a unit is also a panel of the chart.
type table struct {
	title, unit string
	head        []string
	rows        []row
}

type row struct {
	name  string
	bar   float64
	cells []string
}

func (t *table) add(name string, runs int, bar float64, cells ...string) {
	if runs == 0 {
		cells = append([]string{"not measured"}, make([]string, len(cells)-1)...)
	}
	t.rows = append(t.rows, row{name, bar, cells})
}

func (t table) markdown() string {
	line := func(cells ...string) string { return "| " + strings.Join(cells, " | ") + " |\n" }
	text := line(t.head...) + "|---|" + strings.Repeat("--:|", len(t.head)-1) + "\n"
	for _, r := range t.rows {
		text += line(append([]string{r.name}, r.cells...)...)
	}
	return text
}

// publish puts each table after its mark, <!-- name -->, in place of the table that is there. If all
// the studies ran, it draws the chart too.
func publish(path string, results map[string]table) error {
	page, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	for name, t := range results {
		mark := "<!-- " + name + " -->\n"
		old := regexp.MustCompile(mark + `(\|.*\n)*`)
		if !old.Match(page) {
			return fmt.Errorf("%s has no line %s", path, strings.TrimSpace(mark))
		}
		page = old.ReplaceAllLiteral(page, []byte(mark+t.markdown()))
	}
	if err := os.WriteFile(path, page, 0o644); err != nil {
		return err
	}
	var panels []table
	for _, name := range []string{"forward", "refuse", "grpc", "check", "memory"} {
		if _, ran := results[name]; !ran {
			return nil
		}
		panels = append(panels, results[name])
	}
	return chart(strings.TrimSuffix(path, ".md")+".svg", panels)
}

func chart(path string, tables []table) error {
	const width, rowHeight, margins = 620, 17, 3
	var heights []vg.Length
	var top vg.Length
	for _, t := range tables {
		heights = append(heights, rowHeight*vg.Length(len(t.rows)+margins))
		top += heights[len(heights)-1]
	}
	svg := vgsvg.New(width, top)
	for i, t := range tables {
		p, err := panel(t)
		if err != nil {
			return err
		}
		p.Draw(draw.Canvas{Canvas: svg, Rectangle: vg.Rectangle{Min: vg.Point{Y: top - heights[i]}, Max: vg.Point{X: width, Y: top}}})
		top -= heights[i]
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = svg.WriteTo(file)
	return err
}

func panel(t table) (*plot.Plot, error) {
	p := plot.New()
	p.Title.Text = t.title + ", in " + t.unit + " (less is better)"
	p.HideAxes()
	var labels plotter.XYLabels
	for _, r := range slices.Backward(t.rows) {
		bar, err := plotter.NewBarChart(plotter.Values{r.bar}, 12)
		if err != nil {
			return nil, err
		}
		y := float64(len(labels.Labels))
		bar.Horizontal, bar.XMin, bar.LineStyle.Width, bar.Color = true, y, 0, color.Gray{Y: 190}
		if strings.HasPrefix(r.name, "tidegate") {
			bar.Color = color.RGBA{R: 13, G: 125, B: 140, A: 255}
		}
		p.Add(bar)
		labels.XYs = append(labels.XYs, plotter.XY{X: r.bar, Y: y})
		labels.Labels = append(labels.Labels, strings.Trim(r.cells[0], "*")+"  "+r.name)
	}
	text, err := plotter.NewLabels(labels)
	if err != nil {
		return nil, err
	}
	text.Offset = vg.Point{X: 5, Y: -3}
	p.Title.TextStyle.Font.Variant = "Sans"
	for i := range text.TextStyle {
		text.TextStyle[i].Font.Variant = "Sans"
	}
	p.Add(text)
	return p, nil
}
