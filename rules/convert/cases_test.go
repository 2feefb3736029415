package convert_test

import (
	"cmp"
	"fmt"
	"io/fs"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/tidegate/tidegate/cluster/store"
	"github.com/tidegate/tidegate/node"
	"github.com/tidegate/tidegate/rules/convert"
)

// TestCases runs testdata/GATEWAY.txtar. Each paragraph of its script is a case, named by a comment:
//
//	import FILE...          import files of the archive, and start a node with the rules
//	fails FILE TEXT         the import of the file fails with TEXT
//	gap|note FILE:LINE TEXT there is such a finding; a case must name all its gaps
//	writes TEXT             the rules file holds TEXT
//	consumer NAME [PLAN]    add a consumer, whose API key is key-NAME
//	at TIME, after DURATION set the clock
//	upstream STATUS|hangs   how the upstream answers from now on
//	GET /path PART... -> 2*200 200+1s 429
//	                        send a request for each answer: a status and its delay
//	retry-after SECONDS, body TEXT
//	                        check the last answer
func TestCases(t *testing.T) {
	for _, g := range convert.Gateways() {
		script, files := readCases(t, g)
		for paragraph := range strings.SplitSeq(strings.TrimSpace(script), "\n\n") {
			lines := strings.Split(paragraph, "\n")
			t.Run(g.Name+"/"+strings.TrimPrefix(lines[0], "# "), func(t *testing.T) {
				c := &testCase{T: t, gateway: g, files: files}
				for _, c.line = range lines {
					c.step()
				}
				if len(c.unnamedGaps) > 0 {
					t.Errorf("unexpected gaps: %q", c.unnamedGaps)
				}
				if t.Failed() && c.result != nil {
					t.Logf("the rules:\n%s", c.result.Source)
				}
			})
		}
	}
}

func readCases(t testing.TB, g convert.Gateway) (script string, files fstest.MapFS) {
	t.Helper()
	archive, err := txtar.ParseFile("testdata/" + g.Name + ".txtar")
	if err != nil {
		t.Fatal(err)
	}
	files = fstest.MapFS{}
	for _, f := range archive.Files {
		files[f.Name] = &fstest.MapFile{Data: f.Data}
	}
	return string(archive.Comment), files
}

type testCase struct {
	*testing.T
	gateway convert.Gateway
	files   fs.FS
	line    string

	result      *convert.Result
	unnamedGaps []convert.Finding
	gate        *gate
	upstream    string
	last        *node.Decision
}

func (c *testCase) step() {
	command, rest, _ := strings.Cut(c.line, " ")
	first, text, _ := strings.Cut(rest, " ")
	switch command {
	case "#":
	case "import":
		c.start(strings.Fields(rest))
	case "fails":
		_, err := c.gateway.Import(convert.Input{FS: c.files, Names: []string{first}})
		c.holds(fmt.Sprint(err), text)
	case "gap", "note":
		c.finding(command == "gap", first, text)
	case "writes":
		c.holds(string(c.result.Source), rest)
	case "consumer":
		consumer := store.Consumer{Name: first, Plan: text}.WithKeys(store.Key{Hash: store.HashAPIKey([]byte("key-" + first))})
		_, err := c.gate.Propose(c.Context(), "test", store.AddConsumer{Consumer: consumer})
		c.must(err)
	case "at":
		at, err := time.Parse(time.RFC3339, rest)
		c.must(err)
		c.gate.now.Store(at.UnixNano())
	case "after":
		wait, err := time.ParseDuration(rest)
		c.must(err)
		c.gate.now.Add(int64(wait))
	case "upstream":
		c.upstream = rest
	case "retry-after":
		c.equal(fmt.Sprint(c.last.RetryAfter().Seconds()), rest)
	case "body":
		c.equal(string(c.last.Body()), rest)
	default:
		c.send()
	}
}

func (c *testCase) start(names []string) {
	var err error
	c.result, err = c.gateway.Import(convert.Input{FS: c.files, Names: names})
	c.must(err)
	c.gate = startGate(c, c.result)
	for _, f := range c.result.Findings {
		if f.Gap {
			c.unnamedGaps = append(c.unnamedGaps, f)
		}
	}
}

func (c *testCase) finding(gap bool, at, text string) {
	fits := func(f convert.Finding) bool {
		return f.Gap == gap && fmt.Sprintf("%s:%d", f.File, f.Line) == at && strings.Contains(f.Message, text)
	}
	if !slices.ContainsFunc(c.result.Findings, fits) {
		c.Errorf("%s: not among %q", c.line, c.result.Findings)
	}
	c.unnamedGaps = slices.DeleteFunc(c.unnamedGaps, fits)
}

func (c *testCase) send() {
	sent, answers, ok := strings.Cut(c.line, " -> ")
	if !ok {
		c.Fatalf("%s: unknown command", c.line)
	}
	var got, want []string
	for answer := range strings.FieldsSeq(answers) {
		times := 1
		if count, each, repeated := strings.Cut(answer, "*"); repeated {
			var err error
			times, err = strconv.Atoi(count)
			c.must(err)
			answer = each
		}
		for range times {
			got, want = append(got, c.answer(strings.Fields(sent))), append(want, answer)
		}
	}
	c.equal(strings.Join(got, " "), strings.Join(want, " "))
}

func (c *testCase) answer(parts []string) string {
	d := new(node.Decision)
	c.gate.Decide(request(parts[0], parts[1], parts[2:]...), d)
	c.last = d
	switch {
	case d.Delay() > 0:
		return fmt.Sprintf("%d+%s", http.StatusOK, d.Delay().Round(time.Millisecond))
	case d.Allowed() && c.upstream != "hangs":
		status, err := strconv.Atoi(cmp.Or(c.upstream, "200"))
		c.must(err)
		d.Answered(status, nil)
		d.Done()
		return strconv.Itoa(status)
	}
	return strconv.Itoa(d.Status())
}

func (c *testCase) must(err error) {
	if err != nil {
		c.Fatalf("%s: %v", c.line, err)
	}
}

func (c *testCase) equal(got, want string) {
	if got != want {
		c.Errorf("%s: got %s", c.line, got)
	}
}

func (c *testCase) holds(got, want string) {
	if !strings.Contains(got, want) {
		c.Errorf("%s: got %s", c.line, got)
	}
}
