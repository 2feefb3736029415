package scenario

import (
	"io/fs"
	"slices"
	"strings"
	"testing"
	"time"
)

const minimal = `rules: [{name: api, limit: 10/s}]
duration: 10s
traffic: [{rate: 3x}]
`

func mustParse(t *testing.T, src string) *Scenario {
	t.Helper()
	s, err := Parse("s.yaml", []byte(src))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestEveryBuiltinIsListedAndReads(t *testing.T) {
	files, _ := fs.Glob(builtin, "builtin/*.yaml")
	if names := Members(Everything); len(names) != len(files) {
		t.Errorf("%d are listed, and there are %d files", len(names), len(files))
	}
	for _, name := range Members(Everything) {
		if s, err := Builtin(name); err != nil || s.About == "" {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestAFullScenario(t *testing.T) {
	c := mustParse(t, `
regions: {eu-west: 2, eu-north: 1, us: 1}
latency: {eu: {eu: 15ms, us: 45ms}, inside: 1ms}
clocks: {us: -2s}
rule: second
plan: pro
rules:
  - {name: first, limit: 1/s}
  - {name: second, limit: 60/minute, plans: {pro: {limit: 120/minute}}}
duration: 10 windows
warm_up: 1 window
traffic:
  - {rate: 3x, keys: 10, cost: 4, at: {eu: 75, us-1: 25}}
  - {name: bots, rate: 60/minute, from: 1m, for: 5s, every: 0.5 windows}
events: [{mute: [eu-north, us], from: 2m, for: 10s}]
measure: [{figure: use, traffic: bots}]
`).Cases[0]
	latencies := []time.Duration{c.Fleet.Latency("eu-west", "eu-north"), c.Fleet.Latency("us", "eu-west"), c.Fleet.Latency("eu-west", "eu-west")}
	start, end := c.Events[0].Turn(0)
	for what, ok := range map[string]bool{
		"latency":  slices.Equal(latencies, []time.Duration{15 * time.Millisecond, 45 * time.Millisecond, time.Millisecond}),
		"clocks":   c.Fleet.Skews[3] == -2*time.Second,
		"duration": c.Duration == 10*time.Minute,
		"rate":     c.Traffic[0].Rate == 3*2*10/4 && c.Traffic[1].Rate == 1,
		"weights":  slices.Equal(c.Traffic[0].Weights, []float64{25, 25, 25, 25}),
		"turns":    c.Traffic[1].Times() == 18,
		"event":    c.Events[0].Fault == Mute && slices.Equal(c.Events[0].Nodes, []int{2, 3}) && start == 2*time.Minute && end == 130*time.Second,
		"measure":  c.Measures[0].From == time.Minute && c.Measures[0].Clients == 1,
	} {
		if !ok {
			t.Errorf("wrong %s in %+v", what, c)
		}
	}
}

func TestSweepsAndNarrowing(t *testing.T) {
	swept := mustParse(t, `
sweep:
  limit: [10/s, 20/s, 30/s]
  where: {near: us, far: [eu, ap]}
rules: [{name: api, limit: $limit}]
duration: 10s
traffic: [{rate: 2x, at: $where}]
`)
	if last := swept.Cases[len(swept.Cases)-1]; len(swept.Cases) != 6 || last.Label() != "limit=30/s where=far" || last.Traffic[0].Rate != 60 || last.Traffic[0].Weights[0] != 0 {
		t.Errorf("%d cases, the last being %+v", len(swept.Cases), last)
	}
	both := []*Scenario{swept, mustParse(t, minimal)}
	kept, err := Narrow(both, []string{"limit=10/s", "limit=30/s", "where=near"})
	if err != nil || len(kept) != 2 || len(kept[0].Cases) != 2 || kept[0].Cases[1].Label() != "limit=30/s where=near" {
		t.Errorf("narrowed to %+v, %v", kept, err)
	}
	if _, err := Narrow(both, []string{"limit=40/s"}); err == nil || !strings.Contains(err.Error(), "limit=30/s") {
		t.Errorf("an unknown setting gave %v", err)
	}
}

func TestErrorsNameTheLineAndTheCause(t *testing.T) {
	ten := "[1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11]"
	for _, tc := range []struct{ src, want string }{
		{"", `s.yaml:1: expected a scenario`},
		{"rules: []\n", `s.yaml:1: "duration" is missing`},
		{minimal + "version: 2", `s.yaml:4: the file is of version "2"`},
		{minimal + "mesure: []", `s.yaml:4: unknown field "mesure"; did you mean "measure"?`},
		{"duration: 1s\ntraffic: [{rate: 1/s}]\nrules:\n  - name: a\n    limit: lots", `s.yaml:5: limit:`},
		{strings.Replace(minimal, "10/s", "unlimited", 1), `s.yaml:1: rule "api" has no rate`},
		{strings.Replace(minimal, "10s", "10", 1), `s.yaml:2: duration: "10" is not a time`},
		{strings.Replace(minimal, "3x", "fast", 1), `s.yaml:3: rate: "fast" is neither`},
		{strings.Replace(minimal, "3x", "1e9x", 1), `s.yaml:3: the traffic comes to 1e+11 requests`},
		{strings.Replace(minimal, "3x", "3x, at: {us: 0}", 1), `s.yaml:3: at: no place has a share`},
		{strings.Replace(minimal, "3x", "3x, every: 1s", 1), `"every" needs a "for"`},
		{minimal + "rule: apy", `s.yaml:4: rule: unknown rule "apy"; did you mean "api"?`},
		{minimal + "warm_up: 10s", `s.yaml:4: warm_up:`},
		{minimal + "regions: {us: 150, eu: 150}", `s.yaml:4: regions: a fleet has from 1 to 200 nodes`},
		{minimal + "latency: {us: {mars: 1s}}", `s.yaml:4: latency: unknown region "mars"`},
		{minimal + "network: {loss: 5}", `s.yaml:4: loss: "5" is not a chance`},
		{minimal + "events:\n  - {crash: us-4}", `s.yaml:5: crash: unknown region or node "us-4"`},
		{minimal + "events: [{crash: us, mute: eu}]", `exactly one of`},
		{minimal + "events: [{clock: us}]", `"clock" and "by" go together`},
		{minimal + "events: [{crash: us, from: 5s, until: 4s}]", `"until" must be later`},
		{minimal + "measure: [{figure: accurate}]", `did you mean "accuracy"?`},
		{minimal + "measure: [{figure: use}, {figure: use}]", `another measure is named "use"`},
		{minimal + "measure: [{figure: use, min: 2, max: 1}]", `"min" is above "max"`},
		{minimal + "measure: [{figure: use, max: .nan}]", `is not a number`},
		{minimal + "sweep: {n: [1]}", `s.yaml:4: sweep: nothing in the file says $n`},
		{minimal + "seeds: $n\nsweep:\n  n:\n    - 1\n    - none", `s.yaml:8: seeds:`},
		{minimal + "about: [$a, $b, $c]\nsweep: {a: " + ten + ", b: " + ten + ", c: " + ten + "}", `more than 1000 cases`},
		{minimal + `about: "\e[2J"`, `control character`},
		{minimal + strings.Repeat("#", MaxSize), `larger than 256 KiB`},
	} {
		if _, err := Parse("s.yaml", []byte(tc.src)); err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%.200q gave %v, want %s", tc.src, err, tc.want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(minimal))
	for _, name := range []string{"tour-shift", "quota", "gossip", "links"} {
		src, _ := Source(name)
		f.Add(src)
	}
	f.Fuzz(func(t *testing.T, src []byte) {
		s, err := Parse("s.yaml", src)
		if err != nil {
			if !strings.HasPrefix(err.Error(), "s.yaml:") {
				t.Fatalf("the error names no file: %v", err)
			}
			return
		}
		for _, c := range s.Cases {
			if !(c.Requests() <= MaxRequests) || len(c.Fleet.Members) == 0 || len(c.Fleet.Members) > MaxNodes || len(c.Measures) == 0 {
				t.Fatalf("beyond the limits: %+v", c)
			}
		}
	})
}
