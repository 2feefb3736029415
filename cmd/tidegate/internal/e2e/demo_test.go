package e2e

import (
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestDemoDoesWhatItPrints(t *testing.T) {
	realProcesses(t)
	scratch := t.TempDir()
	env := []string{"TMPDIR=" + scratch, "HOME=" + scratch}
	demo := Spawn(t, env, "demo")
	demo.AwaitOutput("(limit 100/s", 1)

	urls := regexp.MustCompile(`curl -i (\S+)`).FindAllStringSubmatch(demo.Output(), -1)
	if len(urls) != 3 {
		t.Fatalf("the demo offers %d curl lines, want one for each region", len(urls))
	}
	for _, url := range urls {
		answer, err := Send(http.MethodGet, url[1], "")
		if err = answer.want(http.StatusOK, err); err != nil {
			t.Fatalf("%s: %v", url[0], err)
		}
		demo.AwaitOutput("world", strings.Count(demo.Output(), "world")+2) // as long as a person takes
	}
	answer, err := Send(http.MethodGet, urls[0][1], "")
	if err = answer.want(http.StatusTooManyRequests, err); err != nil {
		t.Errorf("the fourth request: %v", err)
	}

	script := regexp.MustCompile(`(?s)export .* rules apply -`).FindString(demo.Output())
	out, err := Command(t.Context(), "sh", env, "-ec", script).CombinedOutput()
	if err != nil || !strings.Contains(string(out), "ap-2") {
		t.Fatalf("%s\ngave %v:\n%s", script, err, out)
	}
	demo.AwaitOutput("(limit 200/s", 1)

	demo.Signal(os.Interrupt)
	if status := demo.Wait(); status != 0 || strings.Contains(demo.Output(), "\x1b") {
		t.Errorf("status %d, want 0 and plain lines", status)
	}
	if left, _ := os.ReadDir(scratch); len(left) > 0 {
		t.Errorf("the demo left %v behind", left)
	}
}
