package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/tidegate/tidegate/cmd/tidegate/internal/e2e"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"tidegate": main})
}

// TestScripts runs the scripts in testdata/script. Beside testscript's own commands they have:
//
//	serve [FLAG...]              start a node, wait until it is ready, and set $TIDEGATE_ADMIN and $PROXY to its URLs
//	get URL [NAME VALUE...]      send a request with headers; the status, headers and body go to stdout
//	status N COMMAND [ARG...]    like exec, for a command that must exit with status N
//
// $UPSTREAM is the URL of an app that answers "hello".
func TestScripts(t *testing.T) {
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "hello") }))
	t.Cleanup(app.Close)
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script",
		Setup: func(env *testscript.Env) error {
			env.Setenv("HOME", env.WorkDir)
			env.Setenv("UPSTREAM", app.URL)
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"serve": scriptServe, "get": scriptGet, "status": scriptStatus,
		},
	})
}

func scriptServe(ts *testscript.TestScript, _ bool, args []string) {
	cmd := exec.Command("tidegate", append([]string{"serve", "--admin=127.0.0.1:0", "--listen=127.0.0.1:0", "--log-format=json"}, args...)...)
	cmd.Dir = ts.MkAbs(".")
	for _, name := range []string{"HOME", "XDG_STATE_HOME", "TIDEGATE_TOKEN", "TIDEGATE_READ_TOKEN", "TIDEGATE_SECRET"} {
		cmd.Env = append(cmd.Env, name+"="+ts.Getenv(name))
	}
	log, err := cmd.StderrPipe()
	ts.Check(err)
	ts.Check(cmd.Start())
	var reading sync.WaitGroup
	var rest strings.Builder
	ts.Defer(func() {
		cmd.Process.Kill()
		reading.Wait()
		cmd.Wait()
		ts.Logf("the node's log went on:\n%s", &rest)
		if strings.Contains(rest.String(), "DATA RACE") {
			ts.Fatalf("the node has a data race")
		}
	})

	for lines := bufio.NewScanner(log); lines.Scan(); {
		fmt.Fprintln(ts.Stderr(), lines.Text())
		var record struct{ Msg, Admin, Proxy string }
		json.Unmarshal(lines.Bytes(), &record)
		switch record.Msg {
		case "started":
			ts.Setenv("TIDEGATE_ADMIN", record.Admin)
			ts.Setenv("PROXY", record.Proxy)
		case "ready":
			reading.Go(func() { io.Copy(&rest, log) })
			return
		}
	}
	ts.Fatalf("the node ended before it was ready")
}

func scriptGet(ts *testscript.TestScript, _ bool, args []string) {
	answer, err := e2e.Send(http.MethodGet, args[0], "", args[1:]...)
	ts.Check(err)
	fmt.Fprintln(ts.Stdout(), answer.Status, http.StatusText(answer.Status))
	for name, values := range answer.Header {
		fmt.Fprintf(ts.Stdout(), "%s: %s\n", name, strings.Join(values, ", "))
	}
	fmt.Fprint(ts.Stdout(), "\n", answer.Body)
}

func scriptStatus(ts *testscript.TestScript, _ bool, args []string) {
	if got := fmt.Sprint(ts.Exec(args[1], args[2:]...)); got != "exit status "+args[0] {
		ts.Fatalf("got %s, want exit status %s", got, args[0])
	}
}
