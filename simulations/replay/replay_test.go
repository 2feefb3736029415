package replay

import (
	"fmt"
	"io"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"pgregory.net/rapid"

	"github.com/tidegate/tidegate/rules"
)

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func line(client int, at time.Duration, path string, status int) string {
	return fmt.Sprintf(`10.%d.%d.%d - - [%s] "GET %s HTTP/1.1" %d 5120 "https://example.com/articles/tides" "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0"`+"\n",
		client>>16, client>>8&255, client&255, noon.Add(at).Format("02/Jan/2006:15:04:05.999999 -0700"), path, status)
}

type failer interface {
	Helper()
	Fatal(...any)
}

func ruleSet(t failer, list string) *rules.Set {
	t.Helper()
	set, err := rules.Parse("rules.yaml", []byte("rules: ["+list+"]"))
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func replay(t *testing.T, list, log string) *Report {
	t.Helper()
	report, err := Run(t.Context(), strings.NewReader(log), ruleSet(t, list), Options{Region: "eu", Top: 2})
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func TestRulesApplyAsOnANode(t *testing.T) {
	ten := strings.Repeat(line(1, 0, "/login", 200), 10)
	for _, tc := range []struct {
		name, rules, log string
		overall          Counts
		refusedByRule    []int
	}{
		{"refill by the log's clock", "{name: a, limit: 6/minute}", ten + line(1, 9*time.Second, "/", 200) + line(1, 10*time.Second, "/", 200), Counts{12, 5, 0}, []int{5}},
		{"all or nothing", "{name: a, limit: 2/hour}, {name: site, key: none, limit: 4/hour}", ten + strings.Repeat(line(2, 0, "/", 200), 2), Counts{12, 8, 0}, []int{8, 0}},
		{"match", "{name: a, match: {path: /api/*}, limit: 1/hour}", ten + strings.Repeat(line(1, 0, "/api/x", 200), 3), Counts{13, 2, 0}, []int{2}},
		{"shadow", "{name: a, limit: 3/hour, action: shadow}", ten, Counts{10, 0, 0}, []int{7}},
		{"delay", "{name: a, limit: 1/s, burst: 4, algorithm: leaky-bucket}", ten, Counts{10, 5, 4}, []int{5}},
		{"region", "{name: a, limit: 9/hour, regions: {eu: {limit: 4/hour}}}", ten, Counts{10, 6, 0}, []int{6}},
		{"strict", "{name: a, limit: 4/hour, consistency: strict}", ten, Counts{10, 6, 0}, []int{6}},
		{"only failures count", "{name: a, limit: 2/hour, count: {status: [401]}}", ten + strings.Repeat(line(1, 0, "/login", 401), 3), Counts{13, 1, 0}, []int{1}},
		{"concurrency", "{name: a, concurrency: 1}", ten, Counts{10, 0, 0}, []int{0}},
		{
			"plan", "{name: a, key: consumer, limit: 1/hour, plans: {pro: {limit: 3/hour}}}",
			strings.Repeat(`{"time":1772366400,"ip":"192.0.2.1","consumer":"acme","plan":"pro"}`+"\n", 5), Counts{5, 2, 0}, []int{2},
		},
	} {
		report := replay(t, tc.rules, tc.log)
		var refused []int
		for _, rule := range report.Rules {
			refused = append(refused, rule.Refused)
		}
		if report.Counts != tc.overall || !slices.Equal(refused, tc.refusedByRule) {
			t.Errorf("%s: %+v and by rule %v, want %+v and %v", tc.name, report.Counts, refused, tc.overall, tc.refusedByRule)
		}
	}
}

func TestALogWithoutHosts(t *testing.T) {
	const forShop = "{name: a, match: {host: shop.example}, limit: 1/hour}"
	log := strings.Repeat(line(1, 0, "/", 200), 3) + "other.example:443 " + line(1, 0, "/", 200)
	for _, tc := range []struct {
		rules, host string
		refused     int
		noted       bool
	}{
		{forShop, "", 0, true},
		{forShop, "shop.example", 2, false},
		{"{name: a, except: {host: shop.example}, limit: 1/hour}", "", 3, true},
		{"{name: a, limit: 1/hour}", "", 3, false},
	} {
		report, err := Run(t.Context(), strings.NewReader(log), ruleSet(t, tc.rules), Options{Region: "eu", Host: tc.host})
		if err != nil {
			t.Fatal(err)
		}
		noted := strings.Contains(strings.Join(report.Notes, " "), "lacks for 3 requests. Give it with --host")
		if report.Refused != tc.refused || noted != tc.noted {
			t.Errorf("%+v: %d refused, with the notes %q", tc, report.Refused, report.Notes)
		}
	}
}

func TestTheMostAffectedAndTheLimitsThatSpareMost(t *testing.T) {
	var log strings.Builder
	for client := range 1000 {
		log.WriteString(strings.Repeat(line(client, 0, "/", 200), max(1, client-979)))
	}
	rule := replay(t, "{name: a, limit: 5/minute}", log.String()).Rules[0]
	wantSpare := []Spare{{Percent: 99, Limit: "10/minute"}, {Percent: 99.9, Limit: "19/minute"}}
	wantTop := []ClientReport{{"10.0.3.231", "", Counts{20, 15, 0}, "20/minute"}, {"10.0.3.230", "", Counts{19, 14, 0}, "19/minute"}}
	if rule.Clients != 1000 || rule.ClientsRefused != 15 || !slices.Equal(rule.Spare, wantSpare) || !slices.Equal(rule.Top, wantTop) {
		t.Errorf("got %+v", rule)
	}
}

// The limit is worked out, not searched for, so the engine has to confirm it.
func TestTheEngineAgreesOnTheLowestLimit(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		algorithm := rapid.SampledFrom([]string{
			"token-bucket", "token-bucket, action: delay, max_delay: 3s", "leaky-bucket", "leaky-bucket, max_delay: 4s",
			"leaky-bucket, action: reject", "fixed-window", "sliding-window", "sliding-log",
		}).Draw(r, "algorithm")
		var log string
		for _, at := range rapid.SliceOfN(rapid.IntRange(0, 400), 1, 120).Draw(r, "tenths") {
			log += line(1, time.Duration(at)*100*time.Millisecond, "/", 200)
		}
		under := func(count int64) RuleReport {
			return replay(t, fmt.Sprintf("{name: a, limit: %d/10s, algorithm: %s}", count, algorithm), log).Rules[0]
		}
		lowest, err := rules.ParseLimit(under(7).Spare[0].Limit)
		if err != nil || under(lowest.Count).Refused > 0 || under(lowest.Count-1).Refused == 0 {
			r.Fatalf("%v is not the lowest limit that refuses nothing (%v)", lowest, err)
		}
	})
}

func TestTheBurstScalesWithTheLimit(t *testing.T) {
	log := strings.Repeat(line(1, 0, "/", 200), 30)
	got := replay(t, "{name: a, limit: 100/minute, burst: 20}", log).Rules[0].Spare[0]
	if want := (Spare{Percent: 99, Limit: "150/minute", Burst: 30}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestLinesArePutInOrderOfTime(t *testing.T) {
	var lines []string
	for i := range 2000 {
		lines = append(lines, line(i%7, time.Duration(i)*50*time.Millisecond, "/", 200))
	}
	run := func() *Report {
		report, err := Run(t.Context(), strings.NewReader(strings.Join(lines, "")), ruleSet(t, "{name: a, limit: 2/s}"), Options{backlog: 200})
		if err != nil {
			t.Fatal(err)
		}
		return report
	}
	sorted := run()
	for chunk := range slices.Chunk(lines, 90) {
		rand.New(rand.NewPCG(1, 2)).Shuffle(len(chunk), reflect.Swapper(chunk))
	}
	if shuffled := run(); sorted.Refused == 0 || !reflect.DeepEqual(shuffled, sorted) {
		t.Errorf("shuffled: %+v\nsorted: %+v", shuffled, sorted)
	}
	lines = slices.Concat([]string{line(1, 9000*time.Hour, "/", 200)}, lines, lines[:3])
	if got := run(); got.Late != 3 || got.Refused != sorted.Refused {
		t.Errorf("with a line from the future and three from long ago: %+v", got)
	}
}

func TestUnreadableLinesAreCountedAndShownSafely(t *testing.T) {
	report := replay(t, "{name: a, key: 'header:X-Team', limit: 1/s}", line(1, 0, "/", 200)+"\n\x1b[2J GET /?k=hunter2 Authorization: Bearer hunter2\nmore\n")
	var text strings.Builder
	WriteText(&text, report)
	for _, want := range []string{"Skipped 2 of 3 lines", "line 3 is unreadable", `"\x1b[2J GET /?*** Authorization: Bearer ***"`, "lacks its key (header:x-team) for 1 requests"} {
		if !strings.Contains(text.String(), want) {
			t.Errorf("no %q in\n%s", want, &text)
		}
	}
}

func TestALogThatGivesNothingOrBreaksOff(t *testing.T) {
	set := ruleSet(t, "{name: a, limit: 1/s}")
	for log, want := range map[string]string{"": "the log is empty", "a,b,c": "no line could be read"} {
		if _, err := Run(t.Context(), strings.NewReader(log), set, Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v", log, err)
		}
	}
	broken := io.MultiReader(strings.NewReader(line(1, 0, "/", 200)), iotest.ErrReader(io.ErrUnexpectedEOF))
	if report, err := Run(t.Context(), broken, set, Options{}); err == nil || report.Requests != 1 {
		t.Errorf("got %+v, %v; want the report so far and the error", report, err)
	}
}

func BenchmarkReplay(b *testing.B) {
	const lines = 500_000
	set := ruleSet(b, "{name: all, limit: 100/minute}, {name: login, match: {path: /login}, limit: 5/15m, algorithm: sliding-log}")
	for format, write := range map[string]func(int, time.Duration, string, int) string{
		"combined": func(client int, at time.Duration, path string, status int) string {
			return line(client, at.Truncate(time.Second), path, status)
		},
		"json": func(client int, at time.Duration, path string, status int) string {
			return fmt.Sprintf(`{"time":%q,"client":"10.0.%d.%d","method":"GET","host":"example.com","path":%q,"status":%d,"bytes":5120,"duration_ms":1.5,"user_agent":"Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0"}`+"\n",
				noon.Add(at).Format(time.RFC3339Nano), client>>8, client&255, path, status)
		},
	} {
		b.Run(format, func(b *testing.B) {
			var log strings.Builder
			random := rand.New(rand.NewPCG(1, 2))
			clients := rand.NewZipf(random, 1.1, 10, 50_000)
			for i := range lines {
				at := time.Duration(i+random.IntN(500)) * time.Millisecond
				log.WriteString(write(int(clients.Uint64()), at, []string{"/login", "/a", "/api/items?page=2", "/img/logo.png"}[i%4], 200))
			}
			for b.Loop() {
				if report, err := Run(b.Context(), strings.NewReader(log.String()), set, Options{}); err != nil || report.Requests != lines {
					b.Fatal(report, err)
				}
			}
			b.ReportMetric(float64(b.N)*lines/b.Elapsed().Seconds(), "lines/s")
		})
	}
}
