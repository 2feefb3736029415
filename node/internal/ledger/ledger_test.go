package ledger

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

var now = time.Date(2030, time.March, 15, 12, 0, 0, 0, time.UTC)

func open(t testing.TB, dir, region string) *Ledger {
	t.Helper()
	l, err := Open(dir, region)
	must(t, err)
	return l
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func use(l *Ledger, consumer string, at time.Time) {
	l.Add(rand.Uint32(), Entry{Account: Account{Consumer: consumer, Rule: "api"}, Day: dayAt(at)}, Counts{Requests: 1})
}

// asPeer holds messages to the size that a fleet carries.
func asPeer(l *Ledger) Peer {
	return Peer{l.region, func(_ context.Context, question []byte) ([]byte, error) {
		answer, err := l.Answer(now, question)
		if max(len(question), len(answer)) > 4<<20 {
			return nil, errors.New("too large")
		}
		return answer, err
	}}
}

func pull(t testing.TB, l, from *Ledger) Pulled {
	t.Helper()
	pulled, err := l.Pull(t.Context(), asPeer(from), Want{Span: Kept(now), Report: true})
	must(t, err)
	return pulled
}

func report(t testing.TB, l *Ledger, q Query) []Line {
	t.Helper()
	must(t, l.Save(now))
	span, err := q.Span(now)
	must(t, err)
	lines, err := l.Report(t.Context(), span, q)
	must(t, err)
	return lines
}

func wantRequests(t testing.TB, l *Ledger, want int) {
	t.Helper()
	var got int64
	for _, line := range report(t, l, Query{From: Kept(now).From.String()}) {
		got += line.Requests
	}
	if got != int64(want) {
		t.Errorf("the ledger in %s has %d requests, want %d", l.region, got, want)
	}
}

func TestEachRequestCountsOnceHoweverNodesComeAndGo(t *testing.T) {
	for seed := range uint64(5) {
		random := rand.New(rand.NewPCG(seed, 0))
		dirs := []string{t.TempDir(), "", ""}
		fleet := []*Ledger{open(t, dirs[0], "us"), open(t, "", "eu"), open(t, "", "eu")}
		requests := 0
		for range 100 {
			i := random.IntN(len(fleet))
			l, other := fleet[i], fleet[(i+1+random.IntN(2))%len(fleet)]
			switch step := random.IntN(10); {
			case step < 6:
				use(l, fmt.Sprint("c", random.IntN(3)), now.AddDate(0, 0, -random.IntN(3)))
				requests++
			case step < 9:
				pull(t, l, other)
			case dirs[i] != "": // a restart
				must(t, l.Save(now))
				fleet[i] = open(t, dirs[i], l.region)
			default: // a replacement
				pull(t, other, l)
				fleet[i] = open(t, "", l.region)
			}
		}
		for _, l := range fleet {
			for _, other := range fleet {
				pull(t, l, other)
			}
			wantRequests(t, l, requests)
		}
		if again := pull(t, fleet[0], fleet[1]); again.Bytes > 0 {
			t.Errorf("seed %d: ledgers that agree exchanged %d bytes of sheets", seed, again.Bytes)
		}
	}
}

func TestLargeDaysTravelInParts(t *testing.T) {
	const consumers = 4 * sheetRows
	l := open(t, "", "us")
	name, random := make([]byte, maxName), rand.NewChaCha8([32]byte{})
	for range consumers {
		random.Read(name)
		use(l, string(name), now)
	}
	heir, puller := open(t, "", "eu"), open(t, "", "ap")
	must(t, l.Bequest()(t.Context(), asPeer(heir)))
	wantRequests(t, heir, consumers)
	pull(t, puller, heir)
	wantRequests(t, puller, consumers)
}

func TestRegionalUsageStaysInItsRegion(t *testing.T) {
	eu1, eu2, us := open(t, "", "eu"), open(t, "", "eu"), open(t, "", "us")
	use(eu1, "acme", now)
	eu1.Add(0, Entry{Account: Account{Consumer: "private", Rule: "local"}, Day: dayAt(now), Regional: true}, Counts{Requests: 10})
	must(t, eu1.Bequest()(t.Context(), asPeer(us)))
	if pull(t, eu2, eu1).Withheld || !pull(t, us, eu1).Withheld || !pull(t, us, eu2).Withheld {
		t.Error("only another region is to be told that usage is withheld")
	}
	for rule, want := range map[string]bool{"api": false, "local": true} {
		pulled, err := us.Pull(t.Context(), asPeer(eu1), Want{Span: Kept(now), Report: true, Rule: rule})
		if err != nil || pulled.Withheld != want {
			t.Errorf("for a report of rule %s, withheld is %v (%v)", rule, pulled.Withheld, err)
		}
	}
	wantRequests(t, eu2, 11)
	wantRequests(t, us, 1)
}

func TestADamagedSheetIsReportedUntilAPeerReplacesIt(t *testing.T) {
	dir := t.TempDir()
	l, peer := open(t, dir, "us"), open(t, "", "eu")
	use(l, "acme", now)
	pull(t, peer, l)
	files, _ := filepath.Glob(dir + "/2030-03-15/us.global.*.csv.gz")
	must(t, os.Truncate(files[0], 30))

	l = open(t, dir, "us")
	for range 2 {
		if _, err := l.Report(t.Context(), Kept(now), Query{}); !errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), files[0]) {
			t.Fatalf("the report's error is %v", err)
		}
	}
	pull(t, peer, l)
	pull(t, l, peer)
	wantRequests(t, l, 1)
}

func TestUsageWaitsForADiskThatFails(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "usage")
	l := open(t, dir, "us")
	must(t, os.WriteFile(dir, nil, 0o600))
	use(l, "acme", now.AddDate(0, 0, -3))
	if l.Save(now) == nil {
		t.Fatal("saving into a file succeeded")
	}
	must(t, errors.Join(os.Remove(dir), l.Save(now)))
	wantRequests(t, open(t, dir, "us"), 1)
	if len(l.books) > 0 {
		t.Error("a day that is over and saved is still in memory")
	}
}

func TestThirteenWholeMonthsAreKept(t *testing.T) {
	dir := t.TempDir()
	l := open(t, dir, "us")
	first := time.Date(2029, time.February, 1, 0, 0, 0, 0, time.UTC)
	for _, days := range []int{-2, -1, 0} {
		use(l, "acme", first.AddDate(0, 0, days))
	}
	must(t, l.Save(now))
	for _, want := range []int{2, 1, 1} {
		must(t, l.Expire(now))
		if days, _ := os.ReadDir(dir); len(days) != want {
			t.Errorf("%d days are left, want %d", len(days), want)
		}
	}
	wantRequests(t, l, 1)
}

func TestAccountsPastTheMostCountUnderNoConsumer(t *testing.T) {
	l := open(t, "", "us")
	l.maxAccounts = 2
	for _, consumer := range []string{"a", "b", "c", "a", "d"} {
		use(l, consumer, now)
		l.Collect()
	}
	lines := report(t, l, Query{})
	if !l.Collect() || len(lines) != 3 || lines[0].Consumer != "" || lines[0].Requests != 2 {
		t.Errorf("got %v", lines)
	}
}

func TestAddingWhileSaving(t *testing.T) {
	l := open(t, "", "us")
	var work sync.WaitGroup
	for range 4 {
		work.Go(func() {
			for i := range 1000 {
				if use(l, "acme", now); i%100 == 0 {
					l.Save(now)
				}
			}
		})
	}
	work.Wait()
	wantRequests(t, l, 4000)
	if allocations := testing.AllocsPerRun(1000, func() { use(l, "acme", now) }); allocations > 0 {
		t.Errorf("Add allocates %v times", allocations)
	}
}

func TestPeriods(t *testing.T) {
	l := open(t, "", "us")
	for _, days := range []int{0, 0, -14, -15, -43} {
		use(l, "acme", now.AddDate(0, 0, days))
	}
	for q, want := range map[Query]string{
		{}:                                    "2030-03-01 2030-03-15 3",
		{To: "2030-02"}:                       "2030-02-01 2030-02-28 1",
		{By: "day"}:                           "2030-03-01 2030-03-01 1, 2030-03-15 2030-03-15 2",
		{From: "2030-01-31", To: "2030-02"}:   "2030-01-31 2030-01-31 1, 2030-02-01 2030-02-28 1",
		{From: "2030-02-28", By: "total"}:     "2030-02-28 2030-03-15 4",
		{From: "2030-01", Consumer: "nobody"}: "",
		{From: "2030-01", Region: "eu"}:       "",
	} {
		var got []string
		for _, line := range report(t, l, q) {
			got = append(got, fmt.Sprint(line.From, " ", line.To, " ", line.Requests))
		}
		if strings.Join(got, ", ") != want {
			t.Errorf("%+v: got %q, want %q", q, got, want)
		}
	}
	for _, q := range []Query{{From: "2029-01-31"}, {From: "2030-04"}, {To: "2030-02-30"}, {By: "week"}} {
		if _, err := q.Span(now); !errors.Is(err, ErrBadQuery) {
			t.Errorf("%+v: the error is %v", q, err)
		}
	}
}

func TestCellsStayText(t *testing.T) {
	for name, cell := range map[string]string{
		"acme": "acme", "=1+1": "'=1+1", "+1": "'+1", "-1": "'-1", "@a": "'@a", " =1": "' =1", "\t=1": "'\t=1", "'a": "''a", `a,"b`: `"a,""b"`,
	} {
		var text strings.Builder
		must(t, WriteCSV(&text, []Line{{Account: Account{name, name, "r"}, Counts: Counts{Cost: -1}}}))
		if want := "\n,," + cell + "," + cell + ",r,,0,0,-1\n"; !strings.HasSuffix(text.String(), want) {
			t.Errorf("%q: got %q, want %q", name, text.String(), want)
		}
	}
}

func TestPeersAreHeldToTheFormat(t *testing.T) {
	l := open(t, t.TempDir(), "us")
	if _, err := l.Answer(now, []byte(Prefix+"2\n{}")); err == nil || !strings.Contains(err.Error(), `"tidegate usage 2"`) {
		t.Errorf("a newer format: %v", err)
	}
	for _, sh := range []sheet{{label{Region: "../up"}, encode(nil)}, {label{Region: "eu"}, []byte("text")}} {
		if _, err := l.ask(t.Context(), asPeer(l), question{Keep: []sheet{sh}}); err == nil {
			t.Errorf("%+v was kept", sh.label)
		}
	}
}

func FuzzSheet(f *testing.F) {
	f.Add(encode([]row{{Account{"a,\"b", "", "api"}, Counts{1, 2, -3}}}), "eu-1.regional.ff.12.csv.gz")
	f.Fuzz(func(t *testing.T, data []byte, name string) {
		if l, ok := parseLabel(0, name); ok && !filepath.IsLocal(l.fileName()) {
			t.Errorf("%q leaves the folder", name)
		}
		if rows, err := decode(data); err == nil {
			again, err := decode(encode(rows))
			if err != nil || !slices.EqualFunc(rows, again, func(a, b row) bool { return a.Counts == b.Counts }) {
				t.Errorf("%v came back as %v, %v", rows, again, err)
			}
		}
	})
}

// BenchmarkReport adds up a month in which 10,000 consumers used three nodes every day.
func BenchmarkReport(b *testing.B) {
	dir := b.TempDir()
	for _, region := range []string{"us", "eu", "ap"} {
		l := open(b, dir, region)
		for i := range 30 * 10_000 {
			account := Account{fmt.Sprintf("customer-%05d", i/30), "pro", "api"}
			count := rand.Int64N(10_000)
			l.Add(0, Entry{Account: account, Day: dayAt(now) - Day(i%30)}, Counts{count, count % 7, count})
		}
		must(b, l.Save(now))
	}
	l, size := open(b, dir, "us"), 0
	for b.Loop() {
		report(b, l, Query{From: "2030-02", By: "total"})
	}
	for _, held := range l.shelf.list(Kept(now)) {
		sh, _, _ := l.shelf.get(held.label)
		size += len(sh.Data)
	}
	b.ReportMetric(float64(size)/900_000, "B/row")
}
