package e2e

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"
)

// These benchmarks report a node's own CPU time and memory, which other work on the machine
// disturbs less than it does the clock. Each needs -benchtime 1x.

func cpuSeconds(n *Node) float64 { return n.Metric("process_cpu_seconds_total") }
func residentMB(n *Node) float64 { return n.Metric("process_resident_memory_bytes") / 1e6 }

// reportStep reports what the node spends on step, and its memory afterwards.
func reportStep(b *testing.B, n *Node, name string, step func()) {
	before := cpuSeconds(n)
	step()
	report(b, n, name, cpuSeconds(n)-before)
}

func report(b *testing.B, n *Node, name string, seconds float64) {
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(seconds, name+"-cpu-s")
	b.ReportMetric(residentMB(n), name+"-MB")
}

// reportCall reports what one GET of the admin port costs the node.
func reportCall(b *testing.B, n *Node, name, path string) {
	const calls = 10
	before := cpuSeconds(n)
	for range calls {
		answer, err := n.Admin(http.MethodGet, path, "")
		if err = answer.want(http.StatusOK, err); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric((cpuSeconds(n)-before)*1000/calls, name+"-cpu-ms")
}

func restart(b *testing.B, n *Node) {
	n.Stop()
	n.Start()
	n.AwaitReady()
	report(b, n, "restart", cpuSeconds(n))
}

func sizes(b *testing.B, usual int, run func(b *testing.B, size int)) {
	for _, size := range []int{usual, 10 * usual} {
		b.Run(strconv.Itoa(size), func(b *testing.B) { run(b, size) })
	}
}

// BenchmarkManyRules applies rules, uses each, and watches them as the dashboard and Prometheus do.
func BenchmarkManyRules(b *testing.B) {
	sizes(b, 1000, func(b *testing.B, size int) {
		n := StartNode(b, "--upstream", startQuickApp(b))
		file := func(limit int) string {
			return lines("rules:\n", size, func(i int) string {
				return fmt.Sprintf("  - name: r%d\n    match: {path: /api/%d/*}\n    limit: %d/hour\n", i, i, limit)
			})
		}
		reportStep(b, n, "apply", func() { n.Apply(file(100)) })
		reportStep(b, n, "change-all", func() { n.Apply(file(200)) })
		inParallel(b, size, func(i int) error {
			answer, err := Send(http.MethodGet, fmt.Sprintf("%s/api/%d/a", n.ProxyURL(), i), "")
			return answer.want(http.StatusOK, err)
		})
		reportCall(b, n, "dashboard", "/v1/fleet")
		reportCall(b, n, "metrics", "/metrics")
		reportStep(b, n, "first-history", func() { n.Do("rules", "history") })
		reportCall(b, n, "history", "/v1/rules/history")
		restart(b, n)
	})
}

// BenchmarkManyConsumers imports consumers, lists some, and restarts.
func BenchmarkManyConsumers(b *testing.B) {
	sizes(b, 100_000, func(b *testing.B, size int) {
		n := StartNode(b, "--limit", "10/s")
		file := WriteFile(b, b.TempDir(), "consumers.csv", consumersCSV(size))
		reportStep(b, n, "import", func() { n.Do("consumers", "import", file) })
		reportCall(b, n, "list", "/v1/consumers")
		reportCall(b, n, "dashboard", "/v1/fleet")
		restart(b, n)
		n.Do("consumers", "get", fmt.Sprint("u", size-1))
	})
}

// BenchmarkManyKeys fills a node with the keys of a quota, restarts it, and lets another join.
func BenchmarkManyKeys(b *testing.B) {
	sizes(b, 1_000_000, func(b *testing.B, size int) {
		dir := b.TempDir()
		args := []string{"--max-keys", "12000000", "--cluster", "127.0.0.1:0", "--check", "127.0.0.1:0",
			"--secret-file", WriteFile(b, dir, "secret", Secret),
			"--rules", WriteFile(b, dir, "rules.yaml", byClient("limit: 10/year"))}
		n := StartNode(b, append(args, "--expect", "1")...)
		reportStep(b, n, "fill", func() { fill(b, n, 0, size) })
		reportCall(b, n, "dashboard", "/v1/fleet")
		reportStep(b, n, "trickle-10s", func() {
			for i := range 40 {
				fill(b, n, size+i*batch, batch)
				time.Sleep(time.Second / 4)
			}
		})
		restart(b, n)
		n.AwaitRemaining("api", "u0", 9)

		newcomer := NewNode(b, append(args, "--join", clusterAddr(n))...)
		newcomer.Name = "newcomer"
		reportStep(b, n, "give", func() {
			newcomer.Start()
			awaitKeys(b, newcomer, size)
		})
		report(b, newcomer, "join", cpuSeconds(newcomer))
	})
}

const batch = 250

// fill spends once from each of so many keys.
func fill(b *testing.B, n *Node, first, keys int) {
	url, _ := doorsOf(n)
	inParallel(b, keys/batch, func(i int) error {
		body := []byte(`{"checks":[`)
		for key := i * batch; key < (i+1)*batch; key++ {
			body = append(strconv.AppendInt(append(body, `{"rule":"api","key":"u`...), int64(first+key), 10), `"},`...)
		}
		answer, err := Send(http.MethodPost, url+"/v1/check", string(body[:len(body)-1])+"]}")
		return answer.want(http.StatusOK, err)
	})
}

// awaitKeys waits until the node holds so many keys, for as long as more keep coming.
func awaitKeys(b *testing.B, n *Node, want int) {
	for have := 0; have < want; time.Sleep(time.Second) {
		Eventually(b, func() error {
			status, err := n.Status()
			if err != nil {
				return err
			}
			if status.Keys == have {
				return fmt.Errorf("%s stays at %d of %d keys", n.Name, have, want)
			}
			have = status.Keys
			return nil
		})
	}
}

func apiKey(consumer int) string { return fmt.Sprintf("key-%028d", consumer) }

func consumersCSV(count int) string {
	return lines("name,plan,key\n", count, func(i int) string { return fmt.Sprintf("u%d,pro,%s\n", i, apiKey(i)) })
}

func lines(first string, count int, line func(i int) string) string {
	var text strings.Builder
	text.WriteString(first)
	for i := range count {
		text.WriteString(line(i))
	}
	return text.String()
}
