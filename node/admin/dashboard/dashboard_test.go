//go:build external

package dashboard_test

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/tidegate/tidegate/cluster/store"
	"github.com/tidegate/tidegate/node"
	"github.com/tidegate/tidegate/node/admin"
)

const (
	source = `rules:
  - name: api
    key: header:X-Client
    limit: 10/hour
  - name: keyed
    key: header:X-API-Key
    limit: 1000/hour
`
	markup     = `<img src=x onerror=alert(1)>`
	credential = "sk-0123456789abcdefghij"
)

// A site is a node that stands alone, with its admin port below a prefix as behind a reverse proxy.
type site struct {
	*node.Node
	t    *testing.T
	url  string
	down atomic.Bool
}

func newSite(t *testing.T) *site {
	t.Helper()
	quiet := slog.New(slog.DiscardHandler)
	n, err := node.New(node.Config{Name: "eu-1", Region: "eu", Rules: source, Logger: quiet})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { n.Close() })
	s := &site{Node: n, t: t}
	api := http.StripPrefix("/tidegate", admin.New(admin.Config{Node: n, Tokens: admin.Tokens{Admin: "admin-token", Read: "read+token/%"}, Log: quiet}))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.down.Load() {
			panic(http.ErrAbortHandler)
		}
		api.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	s.url = server.URL + "/tidegate/"
	return s
}

func (s *site) send(rule, key string, requests int) {
	s.t.Helper()
	var d node.Decision
	for range requests {
		if err := s.Check([]node.Item{{Rule: rule, Key: key}}, &d); err != nil {
			s.t.Fatal(err)
		}
	}
}

func (s *site) apply(source string) {
	s.t.Helper()
	if _, err := s.Propose(s.t.Context(), markup, store.SetRules{Source: []byte(source), Note: markup}); err != nil {
		s.t.Fatal(err)
	}
}

func TestExternalWatching(t *testing.T) {
	s := newSite(t)
	s.send("api", markup, 14)
	s.send("api", "acme", 8)
	s.send("keyed", credential, 3)
	p := open(t, s.url+"#token=cut-short%E2%")

	p.shows("#sign-in-error", "That is no token")
	p.press("#sign-in input", "wrong"+kb.Enter)
	p.shows("#sign-in-error", "does not know that token")
	p.press("#sign-in input", "admin-token"+kb.Enter)
	p.shows("#health", "Serving")
	p.shows("#nodes", "eu-1", "leader")
	p.shows("#busiest", markup+"api144", "acmeapi80", "sk-0***")
	p.shows("#fullest", markup+"api100%", "acmeapi80%")
	p.shows("#charts .area")
	p.is(`document.querySelectorAll("main img, #demo *").length`, "0")
	p.is(`document.body.innerHTML.includes("`+credential+`")`, "false")

	p.press("#charts", kb.ArrowLeft)
	p.shows("#charts .legend", " at ")
	p.press(`#rule-list [data-rule="keyed"]`, kb.Enter)
	p.shows("#traffic-terms", "1000/hour")

	// Updates leave the focus where it is.
	p.press(`#busiest [data-key="acme"]`, "")
	s.send("api", "acme", 1)
	p.shows("#fullest", "acmeapi90%")
	p.do(chromedp.KeyEvent(kb.Enter))
	p.shows("#key-state", "acme", "Within its limit", "Used9", "Remaining1")

	s.down.Store(true)
	p.shows("#health", "No connection")
	s.down.Store(false)
	p.shows("#health", "Serving")

	p.do(chromedp.EmulateViewport(360, 740, chromedp.EmulateMobile))
	for _, name := range []string{"overview", "keys", "rules"} {
		p.press(`nav [href="#`+name+`"]`, kb.Enter)
		p.shows("#" + name + "-page")
		p.is("document.documentElement.scrollWidth", "360")
	}

	p.press("#theme", kb.Enter)
	p.do(chromedp.Reload())
	p.is("getComputedStyle(document.documentElement).colorScheme", "dark")
	p.press("#sign-out", kb.Enter)
	p.shows("#sign-in")
	p.is("sessionStorage.length", "0")
}

func TestExternalEditingRules(t *testing.T) {
	const text, apply = "#editor textarea", `#editor [name="apply"]`
	s := newSite(t)
	p := open(t, s.url+"#token=admin-token")
	p.click(`nav [href="#rules"]`)
	p.is(element(text)+".value", source)
	p.is(`location.href.includes("token")`, "false")

	p.press(text, "    brust: 5")
	p.shows("#review", "Line 8", "burst")
	p.is(element(apply)+".disabled", "true")
	p.press(text, strings.Repeat(kb.Backspace, len("brust: 5"))+"burst: 5")
	p.shows("#review", "keyed changed", "+    burst: 5")

	// Someone else's change neither wipes the edit nor is undone without a word.
	s.apply(strings.Replace(source, "10/hour", "20/hour", 1))
	p.shows("#review", "became version 2", "-    limit: 20/hour", "+    burst: 5")
	p.press(`#editor [name="note"]`, "smaller bursts")
	p.click(apply)
	p.shows("#review", "Version 3 is in force")
	p.shows("#history", "smaller bursts", markup)
	if got := string(s.State().Rules.Source); got != source+"    burst: 5" {
		t.Errorf("the rules are %q", got)
	}

	p.press("#history details:last-child summary", kb.Enter)
	p.press(`#history [data-version="1"]`, kb.Enter)
	p.shows("#review", "-    burst: 5")
	p.click(apply)
	p.shows("#history", "back to version 1")

	p.do(chromedp.Evaluate[chromedp.Void](`location.hash = "token=" + encodeURIComponent("read+token/%")`))
	p.click(`nav [href="#rules"]`)
	p.press(text, "    burst: 6")
	p.shows("#review", "read-only")
	p.is(element(apply)+".disabled", "true")
}
