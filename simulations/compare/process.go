//go:build linux

package main

import (
	"embed"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"text/template"
	"time"

	"github.com/prometheus/procfs"
)

//go:embed config
var configFiles embed.FS

var configs = template.Must(template.ParseFS(configFiles, "config/*"))

// settings fill in a configuration.
type settings struct {
	Addr, Upstream string
	Quotas         []quota
	Key, Terms     string   // of tidegate's rules
	Peers          []string // of HAProxy, which is the one at Index
	Index          int
}

// configure writes a configuration into a new folder, and returns its path.
func (t *trial) configure(name string, s settings) string {
	s.Upstream, s.Quotas = t.upstream, t.quotas
	var text strings.Builder
	t.fail(configs.ExecuteTemplate(&text, name, s))
	path := filepath.Join(t.folder(), "config", name)
	t.fail(os.MkdirAll(filepath.Dir(path), 0o700))
	t.fail(os.WriteFile(path, []byte(text.String()), 0o600))
	return path
}

func (t *trial) folder() string {
	dir, err := os.MkdirTemp(t.dir, "")
	t.fail(err)
	t.cleanups = append(t.cleanups, func() { os.RemoveAll(dir) })
	return dir
}

// run starts a program on the trial's core, and waits until it listens at addr.
func (t *trial) run(addr string, env []string, program string, args ...string) {
	path, err := exec.LookPath(program)
	if t.fail(err); t.err != nil {
		return
	}
	path, err = filepath.Abs(path)
	t.fail(err)
	dir := t.folder()
	output, err := os.Create(filepath.Join(dir, "output"))
	if t.fail(err); t.err != nil {
		return
	}
	defer output.Close()
	cmd := exec.Command("taskset", append([]string{"-c", t.core, path}, args...)...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = dir, append(env, "HOME="+dir), output, output
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if t.fail(cmd.Start()); t.err != nil {
		return
	}
	t.cleanups = append(t.cleanups, func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	proc, err := procfs.NewProc(cmd.Process.Pid)
	t.fail(err)
	t.processes = append(t.processes, proc)
	t.await(func() error {
		conn, err := net.Dial("tcp", addr)
		if err != nil {
			said, _ := os.ReadFile(output.Name())
			return fmt.Errorf("%s does not listen: %w\n%s", program, err, said)
		}
		return conn.Close()
	})
}

// cpu is the time, in user and system mode, that the trial's servers have run.
func (t *trial) cpu() (total time.Duration) {
	for _, p := range t.processes {
		stat, err := p.Stat()
		t.fail(err)
		total += time.Duration(stat.CPUTime() * float64(time.Second))
	}
	return total
}

// resident is the memory of the server that was started first, which is the one that holds the keys.
func (t *trial) resident() int {
	stat, err := t.processes[0].Stat()
	t.fail(err)
	return stat.ResidentMemory()
}
