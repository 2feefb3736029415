package e2e

import (
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
)

const (
	repository    = "../../../../"
	meteredRules  = "rules: [{name: api, key: consumer, limit: 10/hour, plans: {pro: {limit: 1000/hour}}}]"
	everyFeature  = "routes: [{name: app, upstreams: [%s], max_in_flight: 10, breaker: {failures: 5}, cache: {size: 1MiB}}]"
	apiKeyHeader  = "X-API-Key"
	usageHeadline = "from,to,consumer,plan,rule,region,requests,refused,cost\n"
)

func scrape(t *testing.T, n *Node) string {
	t.Helper()
	answer, err := Send(http.MethodGet, n.AdminURL()+"/metrics", "")
	if err := answer.want(http.StatusOK, err); err != nil {
		t.Fatal(err)
	}
	return answer.Body
}

func wantAll(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("%q is not in:\n%s", want, text)
		}
	}
}

func submatches(pattern, text string) (all []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		all = append(all, match[1])
	}
	return all
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestMetricsAreThoseThatTheManualAndDeployName(t *testing.T) {
	t.Parallel()
	f := StartFleet(t, FleetConfig{Rules: meteredRules, Regions: []string{"us"}})
	n := f.Newcomer("eu-2", "eu")
	n.Args = append(n.Args, "--config", WriteFile(t, t.TempDir(), "config.yaml", fmt.Sprintf(everyFeature, f.Upstream.URL)))
	n.Start()
	n.AwaitReady()
	n.Admits(13, "/private-path")

	metrics := scrape(t, n)
	wantAll(t, metrics,
		`tidegate_decisions_total{outcome="admitted",plan="",region="eu",rule="api"} 10`+"\n",
		`tidegate_decisions_total{outcome="refused",plan="",region="eu",rule="api"} 3`+"\n",
		`tidegate_limit_used_ratio_bucket{region="eu",rule="api",le="0.5"} 5`+"\n",
		`tidegate_limit_used_ratio_bucket{region="eu",rule="api",le="0.9"} 9`+"\n",
		`tidegate_responses_total{class="2xx",region="eu",route="app"} 10`+"\n",
		`tidegate_upstream_latency_seconds_count{region="eu",route="app"} 10`+"\n",
		`tidegate_peer_up{peer="us-1",peer_region="us",region="eu"} `,
		`tidegate_members{region="eu",state="alive"} 2`+"\n",
		`tidegate_keys{region="eu"} 1`+"\n",
	)
	if problems, err := promlint.New(strings.NewReader(metrics)).Lint(); err != nil || len(problems) > 0 {
		t.Errorf("promlint: %v, %v", problems, err)
	}
	if strings.Contains(metrics, "private-path") {
		t.Error("the metrics name a path")
	}

	served, manual := submatches(`(?m)^# TYPE (tidegate_\w+)`, metrics), readFile(t, repository+"docs/observability.md")
	for _, name := range served {
		if !strings.Contains(manual, "`"+name+"`") {
			t.Errorf("docs/observability.md lacks %s", name)
		}
	}
	names, labels := append(served, submatches(`(?m)^(tidegate_\w+)`, metrics)...), submatches(`[{,](\w+)="`, metrics)
	for path, text := range filesUnder(t, repository+"deploy", repository+"docs") {
		for _, name := range submatches(`\b(tidegate_[a-z]\w*)`, text) {
			if !slices.Contains(names, name) && (strings.Contains(path, "deploy") || text == manual) {
				t.Errorf("%s names %s, which no node serves", path, name)
			}
		}
		for _, list := range submatches(`(?:sum|max|avg) by \(([^)]*)\)`, text) {
			for label := range strings.SplitSeq(list, ", ") {
				if !slices.Contains(labels, label) {
					t.Errorf("%s groups by %s, which no metric has", path, label)
				}
			}
		}
	}
	for _, alert := range submatches(`alert: (\w+)`, readFile(t, repository+"deploy/prometheus/alerts.yaml")) {
		if !strings.Contains(manual, "`"+alert+"`") {
			t.Errorf("docs/observability.md lacks %s", alert)
		}
	}
}

func filesUnder(t *testing.T, roots ...string) map[string]string {
	files := map[string]string{}
	for _, root := range roots {
		err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				files[path] = readFile(t, path)
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return files
}

func TestLogsAreSampledHoldNoKeyAndCanBeReplayed(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	rules := WriteFile(t, dir, "rules.yaml", `rules:
  - {name: by-key, match: {path: /a}, key: "header:X-API-Key", limit: 1/hour}
  - {name: by-consumer, match: {path: /b}, key: consumer, limit: 1/hour}`)
	accessLog := filepath.Join(dir, "access.log")
	n := StartNode(t, "--upstream", StartUpstream(t, "app").URL, "--rules", rules, "--access-log", accessLog, "--log-level", "debug")
	key := strings.TrimSpace(n.Do("consumers", "add", "acme"))
	n.Admits(2, "/b?api_key="+key, apiKeyHeader, key, "Authorization", "Bearer "+key)
	n.Get("/b", apiKeyHeader, key+"x")
	n.Admits(1000, "/a", apiKeyHeader, key)
	n.Stop()

	wantAll(t, n.Output(), `"rule":"by-key"`, `"reason":"the API key is unknown, revoked or expired"`,
		`"msg":"request refused","rule":"by-consumer","key":"acme","reason":"over the limit","region":"us","client":"127.0.0.1","consumer":"acme"`)
	if logged := strings.Count(n.Output(), "request refused"); logged > 200 {
		t.Errorf("%d of 1001 refusals were logged", logged)
	}
	written := filesUnder(t, dir, n.DataDir)
	written["the log"] = n.Output()
	for name, text := range written {
		if strings.Contains(text, key[8:len(key)-4]) || strings.Contains(text, Token) {
			t.Errorf("%s holds a credential", name)
		}
	}
	replayed := Run(t, nil, "replay", accessLog, "--rules", rules, "--json")
	if !regexp.MustCompile(`"requests": ?1003\b`).MatchString(replayed.Stdout) {
		t.Errorf("replay did not read 1003 requests: %+v", replayed)
	}
}

func TestAClientSeesItsLimitsOnlyWhereAskedFor(t *testing.T) {
	t.Parallel()
	app := StartUpstream(t, "app")
	n := StartNode(t, "--upstream", app.URL, "--rules", WriteFile(t, t.TempDir(), "rules.yaml", meteredRules), "--limits-path", "/limits")
	key := strings.TrimSpace(n.Do("consumers", "add", "acme"))
	n.Admits(3, "/limits/", apiKeyHeader, key)
	for range 2 {
		answer := n.Get("/limits", apiKeyHeader, key)
		wantAll(t, answer.Body, `{"consumer":"acme","region":"us","limits":[{"rule":"api","limit":10,"period_seconds":3600,"remaining":7,`)
		wantAll(t, answer.Header.Get("Cache-Control"), "no-store")
	}
	posted, err := Send(http.MethodPost, n.ProxyURL()+"/limits", "body")
	if wrong := n.Get("/limits", apiKeyHeader, "wrong"); wrong.Status != http.StatusUnauthorized || posted.want(http.StatusMethodNotAllowed, err) != nil {
		t.Errorf("a wrong key got %d, and a POST %d (%v)", wrong.Status, posted.Status, err)
	}
	if reached := app.Requests.Load(); reached != 3 {
		t.Errorf("%d requests reached the upstream, want 3", reached)
	}
}

func TestUsageOutlivesTheNodesThatCountedIt(t *testing.T) {
	t.Parallel()
	f := StartFleet(t, FleetConfig{Rules: meteredRules})
	us, eu, ap := f.Nodes[0], f.Nodes[1], f.Nodes[2]
	key := strings.TrimSpace(us.Do("consumers", "add", "acme", "--plan", "pro"))
	for i, n := range f.Nodes {
		Eventually(t, func() error { return n.Get("/", apiKeyHeader, key).want(http.StatusOK, nil) })
		n.Admits(10*(i+1)-1, "/", apiKeyHeader, key)
	}

	// One node leaves at once, and one crashes as soon as a peer has copied from it.
	eu.Stop()
	Eventually(t, func() error {
		if copies, _ := filepath.Glob(us.DataDir + "/usage/*/ap.*"); len(copies) == 0 {
			return fs.ErrNotExist
		}
		return nil
	})
	want := []string{usageHeadline, ",acme,pro,api,us,10,0,10\n", ",acme,pro,api,eu,20,0,20\n", ",acme,pro,api,ap,30,0,30\n"}
	query := []string{"usage", "--by", "total", "--from", lastMonth()}
	wantAll(t, us.Do(query...), want...)
	ap.Kill()
	partial := us.Try(query...)
	wantAll(t, partial.Stdout, want...)
	if wantAll(t, partial.Stderr, "ap-3 did not answer"); partial.Status != 1 {
		t.Errorf("a report that may lack usage ends with status %d", partial.Status)
	}
	refusal, err := us.Admin(http.MethodGet, "/v1/usage?format=csv", "")
	if err := refusal.want(http.StatusServiceUnavailable, err); err != nil {
		t.Error(err)
	}

	eu.Wipe()
	eu.Start()
	Eventually(t, func() error {
		if got := eu.Try(append(query, "--partial")...); got.Status != 0 || got.Stdout != partial.Stdout {
			return fmt.Errorf("the new node reports %+v", got)
		}
		return nil
	})
}

func lastMonth() string { return time.Now().AddDate(0, -1, 0).Format("2006-01") }
