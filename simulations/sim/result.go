package sim

import (
	"encoding/json"
	"math"
	"slices"
	"strconv"

	"github.com/tidegate/tidegate/simulations/internal/figure"
	"github.com/tidegate/tidegate/simulations/scenario"
)

// ReportVersion changes when a field of a Report's JSON goes or changes its meaning.
const ReportVersion = 1

// A Report is the outcome of a run.
type Report struct {
	Version   int              `json:"version"`
	Seed      uint64           `json:"seed"`
	Bounds    int              `json:"bounds"`
	Broken    int              `json:"broken"`
	Scenarios []ScenarioResult `json:"scenarios"`
}

// A ScenarioResult holds the cases of one scenario.
type ScenarioResult struct {
	Name  string       `json:"name"`
	About string       `json:"about,omitempty"`
	Cases []CaseResult `json:"cases"`
}

// A CaseResult says how each limiter did in one case. The first is tidegate.
type CaseResult struct {
	Case     *scenario.Case  `json:"-"`
	Label    string          `json:"case"`
	Seeds    int             `json:"seeds"`
	Requests int             `json:"requests"`
	Limiters []LimiterResult `json:"limiters"`
}

// A LimiterResult holds the figures of tidegate, the ideal or a model, and the course of its first seed.
type LimiterResult struct {
	Name     string    `json:"name"`
	Readings []Reading `json:"figures"`
	Timeline Timeline  `json:"-"`
}

// A Timeline counts requests in steps of equal length.
type Timeline struct {
	StepSeconds float64
	Steps       []figure.Counts
}

// A Reading is the range of a measure over the seeds. Only tidegate's have bounds.
type Reading struct {
	Name     string   `json:"name"`
	Figure   string   `json:"figure"`
	Decimals int      `json:"-"`
	Low      Number   `json:"low"`
	High     Number   `json:"high"`
	Min      *float64 `json:"min,omitempty"`
	Max      *float64 `json:"max,omitempty"`
	Broken   bool     `json:"broken"`

	// WorstSeed is the seed that is farthest out of bounds, unless the figure is pooled.
	WorstSeed *uint64 `json:"worst_seed,omitempty"`
}

// A Number is NaN, and null in JSON, when there was nothing to measure.
type Number float64

// MarshalJSON keeps six decimals.
func (n Number) MarshalJSON() ([]byte, error) {
	if math.IsNaN(float64(n)) {
		return json.Marshal(nil)
	}
	return strconv.AppendFloat(nil, math.Round(float64(n)*1e6)/1e6, 'f', -1, 64), nil
}

// A score is what is kept of a trial.
type score struct {
	requests int
	marks    [][]mark // by limiter, then measure
	timeline []Timeline
}

// A mark is one seed's value of a measure or, for a pooled one, its tally.
type mark struct {
	value float64
	tally *figure.Tally
}

func (t *trial) score(withTimeline bool) score {
	result, sheets := score{requests: t.requests}, []*sheet{t.sheet}
	for _, rival := range t.rivals {
		sheets = append(sheets, rival.sheet)
	}
	for _, s := range sheets {
		marks := make([]mark, len(s.entries))
		for i, e := range s.entries {
			marks[i].value = e.Value()
			if e.Per != nil {
				marks[i].value /= marks[*e.Per].value
			} else if e.Figure.Pooled {
				marks[i].tally = e.Tally
			}
			if math.IsInf(marks[i].value, 0) {
				marks[i].value = math.NaN()
			}
		}
		result.marks = append(result.marks, marks)
		if withTimeline {
			result.timeline = append(result.timeline, Timeline{s.step.Seconds(), s.timeline})
		}
	}
	return result
}

func newReport(scenarios []*scenario.Scenario, scores map[*scenario.Case][]score, seed uint64) *Report {
	report := &Report{Version: ReportVersion, Seed: seed}
	for _, s := range scenarios {
		result := ScenarioResult{Name: s.Name, About: s.About}
		for _, c := range s.Cases {
			result.Cases = append(result.Cases, report.judge(c, scores[c]))
		}
		report.Scenarios = append(report.Scenarios, result)
	}
	return report
}

func (r *Report) judge(c *scenario.Case, scores []score) CaseResult {
	result := CaseResult{Case: c, Label: c.Label(), Seeds: len(scores)}
	for _, s := range scores {
		result.Requests += s.requests
	}
	for who, timeline := range scores[0].timeline {
		limiter := LimiterResult{Name: "tidegate", Timeline: timeline}
		if who > 0 {
			limiter.Name = models[who-1].name
		}
		for i, m := range c.Measures {
			values := valuesOf(scores, who, i)
			reading := Reading{Name: m.Name, Figure: m.Figure.Name, Decimals: m.Figure.Decimals}
			reading.Low, reading.High = Number(slices.Min(values)), Number(slices.Max(values))
			if m.Per != nil {
				reading.Decimals = 2
			}
			if who == 0 {
				r.bound(&reading, m, values)
			} else if !m.Figure.OfDecisions() {
				continue
			}
			limiter.Readings = append(limiter.Readings, reading)
		}
		result.Limiters = append(result.Limiters, limiter)
	}
	return result
}

// valuesOf returns a measure's value for each seed, or the one value of a pooled measure.
func valuesOf(scores []score, who, measure int) []float64 {
	if pool := scores[0].marks[who][measure].tally; pool != nil {
		for _, s := range scores[1:] {
			pool.Pool(s.marks[who][measure].tally)
		}
		return []float64{pool.Value()}
	}
	values := make([]float64, len(scores))
	for i, s := range scores {
		values[i] = s.marks[who][measure].value
	}
	return values
}

// bound checks a reading. One that could not be measured breaks its bound.
func (r *Report) bound(reading *Reading, m scenario.Measure, values []float64) {
	if m.Min == nil && m.Max == nil {
		return
	}
	r.Bounds++
	reading.Min, reading.Max = m.Min, m.Max
	misses := make([]float64, len(values))
	for i, value := range values {
		if m.Min != nil {
			misses[i] = *m.Min - value
		}
		if m.Max != nil {
			misses[i] = max(misses[i], value-*m.Max)
		}
		if math.IsNaN(value) {
			misses[i] = math.Inf(1)
		}
	}
	if worst := slices.Max(misses); worst > 0 {
		r.Broken++
		reading.Broken = true
		if !m.Figure.Pooled {
			reading.WorstSeed = new(r.Seed + uint64(slices.Index(misses, worst)))
		}
	}
}
