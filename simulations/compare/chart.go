//go:build linux

package main

import (
	"image/color"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"
)

var panels = []struct{ study, title string }{
	{"forward", "Forward a request: µs of CPU"},
	{"refuse", "Refuse a request: µs of CPU"},
	{"grpc", "A decision over gRPC: µs of CPU"},
	{"check", "A decision over HTTP: µs of CPU"},
	{"memory", "A million keys: bytes per key"},
}

// measured finds a row's name and its first figure.
var measured = regexp.MustCompile(`(?m)^\| ([^|]+) \| \*\*([0-9.]+)\*\*`)

// chart draws from the page, so that it agrees with the tables whichever studies were run.
func chart(path, page string) error {
	const width, rowHeight, gap = 620, 17, 16
	var plots []*plot.Plot
	var heights []vg.Length
	top := vg.Length(gap)
	for _, p := range panels {
		rows := measured.FindAllStringSubmatch(tableOf(p.study).FindString(page), -1)
		if len(rows) == 0 {
			continue
		}
		drawn, err := bars(p.title, rows)
		if err != nil {
			return err
		}
		height := rowHeight * vg.Length(len(rows)+1)
		plots, heights, top = append(plots, drawn), append(heights, height), top+height+gap
	}

	svg := vgsvg.New(width, top)
	whole := draw.New(svg)
	whole.SetColor(color.White)
	whole.Fill(whole.Path())
	for i, p := range plots {
		top -= gap
		p.Draw(draw.Canvas{Canvas: svg, Rectangle: vg.Rectangle{Min: vg.Point{X: gap, Y: top - heights[i]}, Max: vg.Point{X: width - gap, Y: top}}})
		top -= heights[i]
	}
	var text strings.Builder
	if _, err := svg.WriteTo(&text); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(text.String()), 0o644)
}

func bars(title string, rows [][]string) (*plot.Plot, error) {
	p := plot.New()
	p.Title.Text, p.Title.TextStyle.Font.Variant, p.Title.Padding = title, "Sans", 3
	p.HideAxes()
	var labels plotter.XYLabels
	for _, row := range slices.Backward(rows) {
		name, figure := row[1], row[2]
		value, _ := strconv.ParseFloat(figure, 64) // digits, as a table has them
		bar, err := plotter.NewBarChart(plotter.Values{value}, 12)
		if err != nil {
			return nil, err
		}
		y := float64(len(labels.Labels))
		bar.Horizontal, bar.XMin, bar.LineStyle.Width, bar.Color = true, y, 0, color.Gray{Y: 190}
		if strings.HasPrefix(name, "tidegate") {
			bar.Color = color.RGBA{R: 13, G: 125, B: 140, A: 255}
		}
		p.Add(bar)
		labels.XYs, labels.Labels = append(labels.XYs, plotter.XY{X: value, Y: y}), append(labels.Labels, figure+" "+name)
	}
	text, err := plotter.NewLabels(labels)
	if err != nil {
		return nil, err
	}
	text.Offset = vg.Point{X: 5, Y: -3}
	for i := range text.TextStyle {
		text.TextStyle[i].Font.Variant = "Sans"
	}
	p.Add(text)
	return p, nil
}
