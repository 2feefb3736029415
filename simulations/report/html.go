package report

import (
	"bytes"
	_ "embed"
	"encoding/base64"
	"html/template"
	"io"

	"github.com/tidegate/tidegate/simulations/sim"
)

// maxTimelines is how many cases of a scenario have their course plotted. A scenario with more gets
// a plot of each measure across its cases.
const maxTimelines = 4

//go:embed page.html
var pageSource string

type section struct {
	Name, About, Extent string
	Table               table
	Images              []image
}

type image struct {
	Alt    string
	Source template.URL
}

// HTML writes one page that needs no other file, network or script.
func HTML(w io.Writer, r *sim.Report) error {
	page, err := template.New("page").Parse(pageSource)
	if err != nil {
		return err
	}
	sections := make([]section, len(r.Scenarios))
	for i, s := range r.Scenarios {
		sections[i] = section{Name: s.Name, About: s.About, Extent: extent(s), Table: tabulate(s)}
		if err := sections[i].illustrate(s); err != nil {
			return err
		}
	}
	return page.Execute(w, map[string]any{"Seed": r.Seed, "Verdict": verdict(r), "Breaches": breaches(r), "Sections": sections})
}

func (s *section) illustrate(result sim.ScenarioResult) error {
	cases := result.Cases
	if len(cases) > maxTimelines {
		for _, reading := range cases[0].Limiters[0].Readings {
			if err := s.add(reading.Name+" in each case", func(w io.Writer) error { return plotSweep(w, result, reading.Name) }); err != nil {
				return err
			}
		}
		cases = cases[:1]
	}
	for _, c := range cases {
		if err := s.add("Admitted per second "+c.Label, func(w io.Writer) error { return Plot(w, c) }); err != nil {
			return err
		}
	}
	return nil
}

// add embeds a drawing as an image, in which no text of a scenario can run as a script.
func (s *section) add(alt string, draw func(io.Writer) error) error {
	var svg bytes.Buffer
	if err := draw(&svg); err != nil {
		return err
	}
	s.Images = append(s.Images, image{alt, template.URL("data:image/svg+xml;base64," + base64.StdEncoding.EncodeToString(svg.Bytes()))})
	return nil
}
