//go:build external

package proxy

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func run(t *testing.T, program string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Stderr = t.Output()
	out, err := cmd.Output()
	must(t, err)
	return string(out)
}

func bodyFile(t *testing.T, s sample) string {
	file := filepath.Join(t.TempDir(), "body")
	must(t, os.WriteFile(file, s.body(), 0o600))
	return file
}

func TestExternalCurlCannotTellTheProxyFromTheUpstream(t *testing.T) {
	t.Parallel()
	compareWithDirect(t, func(s sample, origin string) string {
		args := []string{"--disable", "--silent", "--show-error", "--noproxy", "*", "--include", "--path-as-is", "--request", s.method, origin + s.target}
		if s.method == "HEAD" {
			args = append(args, "--head")
		}
		if s.size > 0 {
			args = append(args, "--data-binary", "@"+bodyFile(t, s))
		}
		for _, header := range s.headers {
			args = append(args, "--header", header)
		}
		return run(t, "curl", args...)
	})
}

func TestExternalNodeCannotTellTheProxyFromTheUpstream(t *testing.T) {
	t.Parallel()
	compareWithDirect(t, func(s sample, origin string) string {
		return run(t, "node", append([]string{"testdata/client.mjs", s.method, origin + s.target, bodyFile(t, s)}, s.headers...)...)
	})
}

func TestExternalTenThousandConnections(t *testing.T) {
	const count = 10_000
	r := start(t, setup{upstream: newApp(t, says("ok")).URL, config: Config{MaxConnections: count + 1}})
	_, port, _ := net.SplitHostPort(r.addr)
	crowd := exec.CommandContext(t.Context(), "node", "testdata/crowd.mjs", port, fmt.Sprint(count))
	crowd.Stderr = t.Output()
	orders, err := crowd.StdinPipe()
	must(t, err)
	reports, err := crowd.StdoutPipe()
	must(t, err)
	before := inUse()
	must(t, crowd.Start())
	for range 2 {
		var served int
		fmt.Fprintln(orders)
		fmt.Fscanln(reports, &served)
		equal(t, "served", served, count)
		equal(t, "open", r.Stats().Connections, count)
	}
	t.Logf("%d KiB of heap and stack for each connection; %s", (inUse()-before)/count>>10, resident())
	equal(t, "one more client", r.get("/").status, 200)
	orders.Close()
	must(t, crowd.Wait())
	eventually(t, "they are all let go", func() bool { return r.Stats().Connections == 1 })
}

func inUse() uint64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc + stats.StackInuse
}

func resident() string {
	status, _ := os.ReadFile("/proc/self/status")
	_, rest, _ := strings.Cut(string(status), "VmRSS:")
	size, _, _ := strings.Cut(rest, "\n")
	return "the process has " + strings.TrimSpace(size) + " resident"
}
