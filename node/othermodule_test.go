package node_test

import (
	"bufio"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// The example is built as a module of its own, where this one's internal packages are out of reach.
func TestFromAnotherModule(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds a program")
	}
	const module = "github.com/tidegate/tidegate"
	must := (&rig{t: t}).must
	root, err := filepath.Abs("..")
	must(err)
	dir := t.TempDir()
	for _, name := range []string{"examples/library/main.go", "go.mod", "go.sum"} {
		text, err := os.ReadFile(filepath.Join(root, name))
		must(err)
		must(os.WriteFile(filepath.Join(dir, filepath.Base(name)), text, 0o600))
	}
	for _, args := range [][]string{
		{"mod", "edit", "-module=example.com/shop", "-require=" + module + "@v0.0.0", "-replace=" + module + "=" + root},
		{"build", "-ldflags=-s", "-o", "shop"},
	} {
		cmd := exec.Command("go", args...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "GOWORK=off")
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("go %s: %v\n%s", args[0], err, output)
		}
	}

	shop := exec.Command(filepath.Join(dir, "shop"), "-listen", "127.0.0.1:0")
	stdout, err := shop.StdoutPipe()
	must(err)
	must(shop.Start())
	defer shop.Process.Kill()
	url, err := bufio.NewReader(stdout).ReadString('\n')
	must(err)

	var got []string
	for _, user := range []string{"alice", "alice", "alice", "bob", ""} {
		resp, err := http.Get(strings.TrimSpace(url) + "/export?user=" + user)
		must(err)
		resp.Body.Close()
		got = append(got, fmt.Sprint(resp.StatusCode, "/", resp.Header.Get("X-RateLimit-Limit")))
	}
	equal(t, "answers", strings.Join(got, " "), "200/100 200/100 429/100 200/100 400/100")
	must(shop.Process.Signal(os.Interrupt))
	must(shop.Wait())
}
