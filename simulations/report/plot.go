package report

import (
	"fmt"
	"image/color"
	"io"
	"math"
	"strconv"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"

	"github.com/tidegate/tidegate/simulations/sim"
)

const (
	plotWidth   = 640
	legendWidth = 135
)

var (
	blue = color.RGBA{0x00, 0x72, 0xb2, 0xff}
	red  = color.RGBA{0xd5, 0x5e, 0x00, 0xff}
	pale = color.RGBA{0xe3, 0xe7, 0xeb, 0xff}

	// pens are for tidegate, the ideal and then the models. The colours suit colour-blind readers.
	pens = []draw.LineStyle{
		{Color: blue, Width: 2.2},
		{Color: color.Black, Width: 0.8, Dashes: []vg.Length{3, 3}},
		{Color: red, Width: 1.2},
		{Color: color.RGBA{0x00, 0x9e, 0x73, 0xff}, Width: 1.2},
		{Color: color.Gray{0x99}, Width: 1.2},
		{Color: color.RGBA{0xe6, 0x9f, 0x00, 0xff}, Width: 1.2},
	}
)

func newPlot(title, x, y string) *plot.Plot {
	p := plot.New()
	p.Title.Text, p.X.Label.Text, p.Y.Label.Text = title, x, y
	for _, style := range []*draw.TextStyle{
		&p.Title.TextStyle, &p.Legend.TextStyle, &p.X.Label.TextStyle, &p.Y.Label.TextStyle, &p.X.Tick.Label, &p.Y.Tick.Label,
	} {
		style.Font.Variant, style.Font.Size = "Sans", 10
	}
	p.X.Tick.Marker, p.Y.Tick.Marker = plot.TickerFunc(plainTicks), plot.TickerFunc(plainTicks)
	grid := plotter.NewGrid()
	grid.Vertical.Color, grid.Horizontal.Color = nil, pale
	p.Add(grid)
	return p
}

// plainTicks are the default ticks without their trailing zeros.
func plainTicks(low, high float64) []plot.Tick {
	ticks := plot.DefaultTicks{}.Ticks(low, high)
	for i, tick := range ticks {
		if !tick.IsMinor() {
			ticks[i].Label = strconv.FormatFloat(tick.Value, 'g', 6, 64)
		}
	}
	return ticks
}

// render writes the plot as SVG, with the legend beside it so that it hides no line.
func render(w io.Writer, p *plot.Plot, height vg.Length) error {
	svg := vgsvg.New(plotWidth, height)
	canvas := draw.New(svg)
	canvas.SetColor(color.White)
	canvas.Fill(canvas.Path())
	legend := p.Legend
	legend.Top, legend.Left, legend.Padding = true, true, 4
	p.Legend = plot.NewLegend()
	p.Draw(draw.Crop(canvas, 8, -legendWidth-12, 8, -8))
	legend.Draw(draw.Crop(canvas, plotWidth-legendWidth, 0, 0, -28))
	var text strings.Builder
	if _, err := svg.WriteTo(&text); err != nil {
		return err
	}
	// The text is laid out for a font that few machines have. These two have its measures.
	_, err := strings.NewReplacer("font-family:Liberation Sans", "font-family:Liberation Sans,Arial,Helvetica,sans-serif").WriteString(w, text.String())
	return err
}

// Plot draws, as SVG, what each limiter admitted over time with a case's first seed.
func Plot(w io.Writer, c sim.CaseResult) error {
	title := fmt.Sprintf("Limit %s; %s in %s", c.Case.Policy().Limit,
		count(len(c.Case.Fleet.Members), "node"), count(len(c.Case.Regions), "region"))
	if c.Label != "" {
		title += "; " + c.Label
	}
	p := newPlot(title, "seconds", "admitted per second")
	lines := make([]*plotter.Line, len(c.Limiters))
	for i, limiter := range c.Limiters {
		lines[i] = &plotter.Line{XYs: rates(limiter.Timeline), LineStyle: pens[i]}
		p.Legend.Add(limiter.Name, lines[i])
	}
	for i := range lines {
		p.Add(lines[len(lines)-1-i]) // tidegate goes on top.
	}
	p.X.Min, p.X.Max, p.Y.Min, p.Y.Max = 0, c.Case.Duration.Seconds(), 0, max(p.Y.Max*1.05, 1)
	return render(w, p, 270)
}

func rates(t sim.Timeline) plotter.XYs {
	points := make(plotter.XYs, len(t.Steps))
	for i, step := range t.Steps {
		points[i] = plotter.XY{X: (float64(i) + 0.5) * t.StepSeconds, Y: float64(step.Admitted) / t.StepSeconds}
	}
	return points
}

// plotSweep draws one measure's lowest and highest value in each case, between its bounds.
func plotSweep(w io.Writer, s sim.ScenarioResult, name string) error {
	p := newPlot(name+" in each case, over its seeds", "row of the table", name)
	held := &plotter.Scatter{GlyphStyle: draw.GlyphStyle{Color: blue, Radius: 2, Shape: draw.CircleGlyph{}}}
	broken := &plotter.Scatter{GlyphStyle: draw.GlyphStyle{Color: red, Radius: 3, Shape: draw.CrossGlyph{}}}
	bounds := [2]*plotter.Line{{LineStyle: pens[1]}, {LineStyle: pens[1]}}
	for i, c := range s.Cases {
		x := float64(i + 1)
		for _, reading := range c.Limiters[0].Readings {
			if reading.Name != name || math.IsNaN(float64(reading.Low)) {
				continue
			}
			points := held
			if reading.Broken {
				points = broken
			}
			points.XYs = append(points.XYs, plotter.XY{X: x, Y: float64(reading.Low)}, plotter.XY{X: x, Y: float64(reading.High)})
			for side, bound := range []*float64{reading.Min, reading.Max} {
				if bound != nil {
					bounds[side].XYs = append(bounds[side].XYs, plotter.XY{X: x, Y: *bound})
				}
			}
		}
	}
	p.Add(bounds[0], bounds[1], held, broken)
	p.Legend.Add("within bounds", held)
	p.Legend.Add("broken", broken)
	p.Legend.Add("bound", bounds[0])
	return render(w, p, 200)
}
