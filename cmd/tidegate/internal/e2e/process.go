package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
)

// Process is the binary running in the background. It is killed when the test ends, and shows
// its output if the test failed.
type Process struct {
	t      testing.TB
	cmd    *exec.Cmd
	output syncBuffer
	exited chan struct{}
}

// Spawn starts the binary and does not wait for it.
func Spawn(t testing.TB, env []string, args ...string) *Process {
	t.Helper()
	p := &Process{t: t, cmd: Command(context.Background(), Binary(t), env, args...), exited: make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr = &p.output, &p.output
	if err := p.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		_ = p.cmd.Wait() // Wait reports the status
		close(p.exited)
	}()
	t.Cleanup(func() {
		p.Kill()
		if t.Failed() {
			t.Logf("tidegate %s\n%s", strings.Join(args, " "), lastLines(p.Output(), 40))
		}
	})
	return p
}

// Output is all that the process has written so far, on either stream.
func (p *Process) Output() string { return p.output.String() }

// Signal sends sig to the process.
func (p *Process) Signal(sig os.Signal) {
	p.t.Helper()
	if err := p.cmd.Process.Signal(sig); err != nil {
		p.t.Fatalf("sending %v: %v", sig, err)
	}
}

// Kill ends the process as kill -9 does.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // it may have ended already
	<-p.exited
}

// Running reports whether the process has yet to end.
func (p *Process) Running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// Wait returns the exit status once the process has ended.
func (p *Process) Wait() int {
	p.t.Helper()
	Eventually(p.t, func() error {
		if p.Running() {
			return fmt.Errorf("process %d is still running", p.cmd.Process.Pid)
		}
		return nil
	})
	return p.cmd.ProcessState.ExitCode()
}

// AwaitOutput waits until the process has written text so many times.
func (p *Process) AwaitOutput(text string, times int) {
	p.t.Helper()
	Eventually(p.t, func() error {
		p.t.Helper()
		running := p.Running()
		if strings.Count(p.Output(), text) >= times {
			return nil
		}
		if !running {
			p.t.Fatalf("the process ended without writing %q", text)
		}
		return fmt.Errorf("the process has not written %q %d times", text, times)
	})
}

// awaitRecord waits for the first JSON log record with the given message and decodes it.
func (p *Process) awaitRecord(message string, into any) {
	p.t.Helper()
	mark := fmt.Sprintf(`"msg":%q`, message)
	p.AwaitOutput(mark, 1)
	for line := range strings.Lines(p.Output()) {
		if strings.Contains(line, mark) && json.Unmarshal([]byte(line), into) == nil {
			return
		}
	}
	p.t.Fatalf("the record %q is not JSON", message)
}

func lastLines(text string, count int) string {
	lines := strings.SplitAfter(text, "\n")
	return strings.Join(lines[max(0, len(lines)-count):], "")
}

type syncBuffer struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (b *syncBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.Write(p)
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.String()
}
