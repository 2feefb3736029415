package report

import (
	"encoding/base64"
	"encoding/xml"
	"html"
	"io"
	"regexp"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/simulations/scenario"
	"github.com/tidegate/tidegate/simulations/sim"
)

func written(t *testing.T, write func(io.Writer, *sim.Report) error) string {
	t.Helper()
	s, err := scenario.Parse("my file.yaml", []byte(`
about: <script>alert(1)</script>
compare: true
regions: {solo: 1}
sweep:
  load: {"<script>it's": 5/s, b: 6/s, c: 7/s, d: 8/s, e: 9/s}
rules: [{name: api, limit: 10/s}]
duration: 2s
traffic: [{rate: $load, until: 1s}]
measure:
  - {figure: admitted, min: 6}
  - {name: </svg>, figure: accuracy, from: 1s}
`))
	if err != nil {
		t.Fatal(err)
	}
	result, err := sim.Run(t.Context(), []*scenario.Scenario{s}, sim.Options{Seed: 3})
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	if err := write(&out, result); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestTextMarksABrokenBoundAndSaysHowToRepeatIt(t *testing.T) {
	text := regexp.MustCompile(` +`).ReplaceAllString(written(t, Text), " ")
	for _, want := range []string{
		"my file.yaml (1 seed, 35 requests)",
		"load limiter admitted (min 6) </svg>\n",
		"<script>it's tidegate 5 BROKEN no data\n",
		"b model: per node 6 no data\n",
		"Broken: 1 of 5 bounds.",
		`tidegate sim 'my file.yaml' --case 'load=<script>it'\''s' --seed 3 --seeds 1`,
	} {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in\n%s", want, text)
		}
	}
}

func TestThePageStandsAloneAndKeepsTextAsText(t *testing.T) {
	page := written(t, HTML)
	if page != written(t, HTML) {
		t.Error("the same run gave another page")
	}
	if bad := regexp.MustCompile(`<script|<link|</svg|https?:`).FindString(page); bad != "" {
		t.Errorf("the page holds %s", bad)
	}
	images := regexp.MustCompile(`src="([^"]*)"`).FindAllStringSubmatch(page, -1)
	if len(images) != 3 {
		t.Errorf("%d plots, want one for each measure and one over time", len(images))
	}
	for _, image := range images {
		svg, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(html.UnescapeString(image[1]), "data:image/svg+xml;base64,"))
		if err != nil || xml.Unmarshal(svg, new(struct{})) != nil || strings.Contains(string(svg), "<script") || strings.Contains(string(svg), "NaN") {
			t.Errorf("not a sound SVG (%v): %.300s", err, svg)
		}
	}
}
